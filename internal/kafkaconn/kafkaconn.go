// Package kafkaconn holds what the Kafka sink and source have in common: how to
// reach a cluster, and the headers of a record. It knows neither client library.
package kafkaconn

import (
	"crypto/tls"
	"net"
	"strconv"
	"strings"

	"github.com/slackgate/slackgate/internal/secret"
	"github.com/slackgate/slackgate/internal/setting"
	"github.com/slackgate/slackgate/internal/tlsconfig"
)

// ClientID is how slackgate appears in a broker's logs and quotas.
const ClientID = "slackgate"

const defaultPort = "9092"

// The SASL mechanisms, as Connection holds them.
const (
	Plain       = "plain"
	ScramSHA256 = "scram-sha-256"
	ScramSHA512 = "scram-sha-512"
)

// Settings say how to reach a cluster.
type Settings struct {
	// Brokers are host:port addresses to find the cluster by. Required. The port defaults to 9092.
	Brokers []string `yaml:"brokers"`
	// TLS encrypts the connections. It is off by default, and on if ca_file or cert_file is set.
	TLS bool `yaml:"tls"`
	// SASL is the login, if the cluster wants one.
	SASL SASL `yaml:"sasl"`

	tlsconfig.Settings `yaml:",inline"`
}

// SASL is a login to a cluster.
type SASL struct {
	// Mechanism is plain, scram-sha-256 or scram-sha-512. Required with a username.
	Mechanism string `yaml:"mechanism"`
	// Username is the account's name, or an API key.
	Username string `yaml:"username"`
	// Password is the account's password, or an API secret.
	Password secret.Text `yaml:"password"`
}

// Connection is Settings, checked.
type Connection struct {
	// Brokers all have a port.
	Brokers []string
	// TLS is nil for plain text.
	TLS *tls.Config
	// SASL's Mechanism is empty, Plain, ScramSHA256 or ScramSHA512.
	SASL SASL
}

// Connection checks the settings and reads the certificates.
func (s Settings) Connection() (Connection, setting.Problems) {
	var (
		conn     Connection
		problems setting.Problems
	)
	if s.TLS || s.IsSet() {
		conn.TLS, problems = s.Build()
	}
	conn.Brokers = brokers(s.Brokers, &problems)
	conn.SASL = s.SASL.checked(&problems)
	return conn, problems
}

// brokers also takes the comma-separated lists that Kafka's own tools use.
func brokers(entries []string, problems *setting.Problems) []string {
	var addresses []string
	for i, entry := range entries {
		for address := range strings.FieldsSeq(strings.ReplaceAll(entry, ",", " ")) {
			if !strings.Contains(address, ":") {
				address = net.JoinHostPort(address, defaultPort)
			}
			if !isHostPort(address) {
				// The entry is not quoted: a URL may hold a password.
				problems.Add("brokers."+strconv.Itoa(i), "write a broker as host:port, such as localhost:9092, with no scheme or login; those go in tls and sasl")
			}
			addresses = append(addresses, address)
		}
	}
	if len(addresses) == 0 {
		problems.Add("brokers", `name at least one broker, such as ["localhost:9092"]`)
	}
	return addresses
}

func isHostPort(address string) bool {
	host, port, err := net.SplitHostPort(address)
	if err != nil || host == "" || strings.ContainsAny(host, `/@"'`) {
		return false
	}
	n, err := strconv.ParseUint(port, 10, 16)
	return err == nil && n > 0
}

func (s SASL) checked(problems *setting.Problems) SASL {
	if s == (SASL{}) {
		return s
	}
	s.Mechanism = strings.ReplaceAll(strings.ToLower(s.Mechanism), "_", "-")
	if s.Mechanism != Plain && s.Mechanism != ScramSHA256 && s.Mechanism != ScramSHA512 {
		problems.Add("sasl.mechanism", "set the mechanism to %s, %s or %s", Plain, ScramSHA256, ScramSHA512)
	}
	if s.Username == "" {
		problems.Add("sasl.username", "a SASL login needs a username")
	}
	if s.Password == "" {
		problems.Add("sasl.password", "a SASL login needs a password")
	}
	return s
}
