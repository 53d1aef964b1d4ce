package main

import (
	"io"
	"strings"
	"testing"
)

func TestCompletionFollowsTheCommandLine(t *testing.T) {
	for line, want := range map[string]string{
		"se":                      "serve send",
		"_":                       "",
		"dead ":                   "list show retry drop",
		"--json dead sh":          "show",
		"-c dead se":              "serve send",
		"--config = dead se":      "serve send",
		"--config=a.yaml se":      "serve send",
		"--config ":               "",
		"--he":                    "--help",
		"serve --ngrok --ngrok-u": "--ngrok-url",
		"dead drop 7 --y":         "--yes",
		"serve --conf":            "--config",
		"completion ":             "bash zsh fish",
		"completion bash ":        "",
		"check ":                  "",
	} {
		var printed strings.Builder
		if err := Run(t.Context(), strings.Split("__complete "+line, " "), nil, &printed, io.Discard); err != nil {
			t.Errorf("%q: %v", line, err)
		}
		var words []string
		for choice := range strings.Lines(printed.String()) {
			word, _, _ := strings.Cut(choice, "\t")
			words = append(words, word)
		}
		if got := strings.Join(words, " "); got != want {
			t.Errorf("%q: got %q, want %q", line, got, want)
		}
	}
}
