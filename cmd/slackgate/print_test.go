package main

import (
	"encoding/json"
	"errors"
	"regexp"
	"strings"
	"testing"
	"unicode"

	"go.uber.org/zap"
	"pgregory.net/rapid"

	"github.com/slackgate/slackgate/forward/sink/sinktest"
)

func TestNoPrinterPassesControlCodes(t *testing.T) {
	t.Setenv("SLACKGATE_LOG_FORMAT", "text")
	letters := rapid.SampledFrom([]rune("a é\"\\\n\t\r\x00\x07\x1b\x7f\u009b\u202e"))
	sinktest.Property(t, func(t *rapid.T) {
		text := rapid.StringOf(letters).Draw(t, "text")
		var table, logged, asJSON strings.Builder
		(&app{stdout: &table}).printTable([]string{"A", "B"}, [][]string{{text, text}})
		log, err := newServerLog(&logged)
		if err := errors.Join(err, (&app{stdout: &asJSON}).printJSON(text, "")); err != nil {
			t.Fatal(err)
		}
		log.With(zap.String("a", text)).Info(text, zap.Error(errors.New(text)))

		for lines, output := range map[int]string{2: table.String(), 3: logged.String() + asJSON.String() + "\n"} {
			obeyed := func(r rune) bool { return r != '\n' && unicode.IsControl(r) || r == '\u202e' }
			if strings.ContainsFunc(output, obeyed) || strings.Count(output, "\n") != lines {
				t.Fatalf("printed %q", output)
			}
		}
		var back string
		if err := json.Unmarshal([]byte(asJSON.String()), &back); err != nil || back != text {
			t.Fatalf("%s reads back as %q, %v", asJSON.String(), back, err)
		}
	})
}

func TestTextLog(t *testing.T) {
	t.Setenv("SLACKGATE_LOG_FORMAT", "text")
	t.Setenv("SLACKGATE_LOG_LEVEL", "WARN")
	var out strings.Builder
	log, err := newServerLog(&out)
	if err != nil {
		t.Fatal(err)
	}
	log.Info("hidden")
	log.With(zap.String("sink", "bot")).Warn("down", zap.String("cause", "HTTP 503"), zap.String("channel", ""), zap.Int("backlog", 3))
	want := regexp.MustCompile(`^\d\d:\d\d:\d\d WARN  down +sink=bot cause="HTTP 503" backlog=3\n$`)
	if !want.MatchString(out.String()) {
		t.Errorf("logged %q", out.String())
	}
}
