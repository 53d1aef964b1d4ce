package email

import (
	"context"
	"errors"
	"fmt"
	"net/mail"

	"github.com/slackgate/slackgate/forward/sink"
)

// concurrency stays below the few connections that mail providers allow an account.
const concurrency = 2

type mailer struct {
	composer
	server server
}

func (m *mailer) Traits() sink.Traits {
	target := m.to[0].Address
	if len(m.to) > 1 {
		target += fmt.Sprintf(" and %d more", len(m.to)-1)
	}
	return sink.Traits{Target: target + " through " + m.server.address, Concurrency: concurrency, BatchSize: 1, ReadByPeople: true}
}

func (m *mailer) Send(ctx context.Context, batch []sink.Message, outcomes []sink.Outcome) {
	outcomes[0] = m.deliver(ctx, batch[0])
}

func (m *mailer) deliver(ctx context.Context, message sink.Message) sink.Outcome {
	s, err := m.server.open(ctx)
	if err != nil {
		return failure(connecting, err)
	}
	defer s.quit()
	if err := s.Mail(path(m.from)); err != nil {
		return failure(sender, err)
	}
	var refused []error
	for _, to := range m.to {
		if err := s.Rcpt(path(to)); err != nil {
			err = fmt.Errorf("%s: %w", to.Address, err)
			// Sending to the others now would repeat their mail with every retry.
			if outcome := failure(recipient, err); outcome.Status != sink.Rejected {
				return outcome
			}
			refused = append(refused, err)
		}
	}
	if len(refused) < len(m.to) {
		if err := m.transmit(s, message); err != nil {
			return failure(content, err)
		}
	}
	if len(refused) == 0 {
		return sink.Outcome{Status: sink.Delivered}
	}
	outcome := failure(recipient, errors.Join(refused...))
	if len(refused) < len(m.to) {
		outcome.Cause += "; the other recipients have the mail"
	}
	return outcome
}

func (m *mailer) transmit(s *session, message sink.Message) error {
	w, err := s.Data()
	if err != nil {
		return err
	}
	if _, err := m.compose(message).WriteTo(w); err != nil {
		s.hangUp() // Any further command would end the data, and send half a mail.
		return err
	}
	return w.Close()
}

// path is an address as SMTP's commands take it.
func path(address *mail.Address) string { return (&mail.Address{Address: address.Address}).String() }

// Check logs in and names the sender and recipients, but sends no mail.
func (m *mailer) Check(ctx context.Context) error {
	s, err := m.server.open(ctx)
	if err != nil {
		return faultOf(connecting, err).At(m.server.address)
	}
	defer s.quit()
	if err := s.Mail(path(m.from)); err != nil {
		return faultOf(sender, err).At(m.from.Address)
	}
	for _, to := range m.to {
		if err := s.Rcpt(path(to)); err != nil {
			return faultOf(recipient, err).At(to.Address)
		}
	}
	return nil
}

func (*mailer) Close() error { return nil }
