//go:build real

package harness

import (
	_ "embed"
	"encoding/json"
	"net"
	"strings"
	"testing"
)

// The account on a MailServer.
const (
	MailUser     = "gate"
	MailPassword = "mail-password"
)

//go:embed mail.py
var mailServerScript string

// MailServer is aiosmtpd, set to require STARTTLS and a login.
type MailServer struct {
	Host, Port string
	// Certificate's CertFile is the ca_file for a sink.
	Certificate Certificate

	t       testing.TB
	process *Process
}

// Mail is a message as Python's email package decodes it.
type Mail struct {
	// From and To are those of the envelope.
	From                string
	To                  []string
	Subject, Text, HTML string
	// Headers has the names in lower case.
	Headers map[string]string
}

// NewMailServer starts a server and waits until it listens.
func NewMailServer(t testing.TB) *MailServer {
	t.Helper()
	host, port, err := net.SplitHostPort(FreeAddr())
	Check(t, err)
	s := &MailServer{Host: host, Port: port, Certificate: NewCertificate(t, t.TempDir()), t: t}
	s.process = Spawn(t, Python(t, "-c", mailServerScript, host, port, s.Certificate.CertFile, s.Certificate.KeyFile, MailUser, MailPassword))
	s.process.AwaitOutput(t, "listening")
	return s
}

// Settings returns the keys that point an email sink at the server, for use inside YAML's { }.
func (s *MailServer) Settings() string {
	return "host: " + s.Host + ", port: " + s.Port + ", username: " + MailUser + ", password: " + MailPassword + `, ca_file: "` + s.Certificate.CertFile + `"`
}

// Mails returns what has arrived so far, in order.
func (s *MailServer) Mails() []Mail {
	s.t.Helper()
	var mails []Mail
	for line := range strings.Lines(s.process.Stdout()) {
		if strings.HasPrefix(line, "{") && strings.HasSuffix(line, "\n") {
			var mail Mail
			Check(s.t, json.Unmarshal([]byte(line), &mail))
			mails = append(mails, mail)
		}
	}
	return mails
}

// Await waits until at least n mails have arrived, and returns them all.
func (s *MailServer) Await(n int) []Mail {
	s.t.Helper()
	Eventually(s.t, "mail", func() bool { return len(s.Mails()) >= n })
	return s.Mails()
}
