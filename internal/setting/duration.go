package setting

import (
	"regexp"
	"strconv"
	"strings"
	"time"
)

var days = regexp.MustCompile(`^(\d{1,4})d`)

// ParseDuration is time.ParseDuration with days, and with spaces allowed.
func ParseDuration(text string) (time.Duration, bool) {
	text = strings.ReplaceAll(text, " ", "")
	if match := days.FindStringSubmatch(text); match != nil {
		n, _ := strconv.Atoi(match[1])
		text = strconv.Itoa(24*n) + "h" + text[len(match[0]):]
	}
	d, err := time.ParseDuration(text)
	return d, err == nil && d >= 0
}
