package httpcall

import (
	"errors"
	"net/url"
	"strconv"
	"strings"
	"unicode"
)

// ParseURL checks a destination's URL. Its error never quotes it.
func ParseURL(text string) (*url.URL, error) {
	if strings.ContainsFunc(text, unicode.IsSpace) {
		return nil, errors.New("the URL holds a space or a line break; remove it, or write a space as %20")
	}
	u, err := url.Parse(text)
	if err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Hostname() == "" {
		return nil, errors.New("write a whole URL that starts with http:// or https://, such as https://example.com/hook")
	}
	if port := u.Port(); port != "" {
		if n, err := strconv.ParseUint(port, 10, 16); err != nil || n == 0 {
			return nil, errors.New("the URL's port must be between 1 and 65535")
		}
	}
	return u, nil
}

// Redact shows a URL without its login, path and query, any of which may be a secret.
func Redact(u *url.URL) string {
	origin := u.Scheme + "://" + u.Host
	if u.RequestURI() == "/" {
		return origin
	}
	return origin + "/…"
}
