package suggest

import "testing"

func TestClosest(t *testing.T) {
	known := []string{"app_mention", "webhook_url", "to"}
	for typed, want := range map[string]string{"app_mentoin": "app_mention", "AppMention": "app_mention", "url": "webhook_url", "xy": "", "banana": ""} {
		if got, ok := Closest(typed, known); got != want || ok != (want != "") {
			t.Errorf("Closest(%q) = %q, %t", typed, got, ok)
		}
	}
}
