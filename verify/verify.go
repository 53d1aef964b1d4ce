// Package verify checks and makes Slack's request signatures.
package verify

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"time"

	"github.com/slack-go/slack"

	"github.com/slackgate/slackgate/internal/secret"
)

// The headers of a signed request.
const (
	SignatureHeader = "X-Slack-Signature"
	TimestampHeader = "X-Slack-Request-Timestamp"
)

var (
	// ErrUnsigned means that the signature's headers are missing or garbled.
	ErrUnsigned = errors.New("no valid " + SignatureHeader + " and " + TimestampHeader +
		" headers: the request is not Slack's, or a proxy drops them")
	// ErrMismatch means that no secret gives the request's signature.
	ErrMismatch = errors.New("no signing secret matches: copy the Signing Secret from the app's " +
		"Basic Information page, and check that no proxy alters the body")
)

// StaleError means that a request was signed over five minutes from now.
type StaleError struct {
	// Skew is how far this machine's clock is ahead of the request's timestamp.
	Skew time.Duration
}

func (e *StaleError) Error() string {
	side := "ahead of"
	if e.Skew < 0 {
		side = "behind"
	}
	return fmt.Sprintf("the clock is %.0f s off (%s the request's timestamp): set this machine's time, "+
		"unless the request is an old one sent again", e.Skew.Abs().Seconds(), side)
}

// Secrets are the signing secrets of one app: several during a rotation.
type Secrets []secret.Text

// Check returns nil if the request was signed lately with one of the secrets.
// Otherwise its error is ErrUnsigned, ErrMismatch or a *StaleError.
func (secrets Secrets) Check(h http.Header, body []byte) error {
	for _, s := range secrets {
		verifier, err := slack.NewSecretsVerifier(h, s.Reveal())
		switch {
		case errors.Is(err, slack.ErrInvalidConfiguration):
			continue // Anyone can sign with an empty secret.
		case errors.Is(err, slack.ErrExpiredTimestamp):
			return secrets.explainExpired(h, body)
		case err != nil:
			return ErrUnsigned
		}
		if _, err := verifier.Write(body); err == nil && verifier.Ensure() == nil {
			return nil
		}
	}
	return ErrMismatch
}

// explainExpired blames the clock only if the signature is right, so that a
// stranger's request cannot send an operator after the wrong fault.
func (secrets Secrets) explainExpired(h http.Header, body []byte) error {
	timestamp := h.Get(TimestampHeader)
	seconds, err := strconv.ParseInt(timestamp, 10, 64)
	if err != nil {
		return ErrUnsigned
	}
	for _, s := range secrets {
		if s != "" && hmac.Equal([]byte(signature(s, timestamp, body)), []byte(h.Get(SignatureHeader))) {
			return &StaleError{Skew: time.Since(time.Unix(seconds, 0)).Truncate(time.Second)}
		}
	}
	return ErrMismatch
}

// Sign sets the headers with which Slack would send body at the time now.
func Sign(h http.Header, s secret.Text, body []byte, now time.Time) {
	timestamp := strconv.FormatInt(now.Unix(), 10)
	h.Set(TimestampHeader, timestamp)
	h.Set(SignatureHeader, signature(s, timestamp, body))
}

func signature(s secret.Text, timestamp string, body []byte) string {
	mac := hmac.New(sha256.New, []byte(s.Reveal()))
	mac.Write([]byte("v0:" + timestamp + ":"))
	mac.Write(body)
	return "v0=" + hex.EncodeToString(mac.Sum(nil))
}
