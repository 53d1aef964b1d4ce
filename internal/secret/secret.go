// Package secret holds text that must not reach a log, an error or a document.
package secret

const mask = "[secret]"

// Text is a string that prints and marshals as a mask.
type Text string

// Reveal returns the real text.
func (t Text) Reveal() string { return string(t) }

// String implements fmt.Stringer.
func (Text) String() string { return mask }

// GoString keeps the text out of %#v.
func (Text) GoString() string { return mask }

// MarshalText keeps the text out of JSON, YAML and structured logs.
func (Text) MarshalText() ([]byte, error) { return []byte(mask), nil }
