package main

import (
	"cmp"
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"
)

// moment is a flag's point in time.
type moment struct{ time.Time }

// UnmarshalText implements encoding.TextUnmarshaler.
func (m *moment) UnmarshalText(text []byte) (err error) {
	m.Time, err = parseMoment(string(text), time.Now())
	return err
}

var daysAgo = regexp.MustCompile(`^(\d{1,4})d(.*)$`)

// parseMoment reads a time ago, or a date and time in now's zone unless it has its own.
func parseMoment(text string, now time.Time) (time.Time, error) {
	text = strings.TrimSpace(text)
	ago, days := strings.TrimPrefix(strings.ReplaceAll(strings.TrimSuffix(text, "ago"), " ", ""), "-"), 0
	if parts := daysAgo.FindStringSubmatch(ago); parts != nil {
		days, _ = strconv.Atoi(parts[1])
		ago = cmp.Or(parts[2], "0s")
	}
	if d, err := time.ParseDuration(ago); err == nil && d >= 0 {
		return now.Add(-time.Duration(days) * 24 * time.Hour).Add(-d), nil
	}
	for _, layout := range []string{time.RFC3339, "2006-01-02T15:04Z07:00", "2006-01-02T15:04:05", "2006-01-02T15:04", time.DateOnly} {
		if t, err := time.ParseInLocation(layout, strings.Replace(text, " ", "T", 1), now.Location()); err == nil {
			return t, nil
		}
	}
	return time.Time{}, fmt.Errorf("cannot read %q as a time: write how long ago, such as 90m or 2d, or a date, such as 2027-01-31 or 2027-01-31T14:00", text)
}

// age says how long ago t was, in its two largest units.
func age(t, now time.Time) string {
	d := max(0, now.Sub(t))
	switch hours := int(d.Hours()); {
	case t.IsZero():
		return "-"
	case hours >= 24:
		return fmt.Sprintf("%dd%dh", hours/24, hours%24)
	case hours > 0:
		return fmt.Sprintf("%dh%dm", hours, int(d.Minutes())%60)
	}
	return d.Truncate(time.Second).String()
}

func localTime(t time.Time) string { return t.Local().Format(time.DateTime) }

func number(n uint64) string { return humanize.Comma(int64(min(n, math.MaxInt64))) }

func countOf(n uint64, noun string) string {
	return number(n) + " " + english.PluralWord(int(min(n, 2)), noun, "")
}
