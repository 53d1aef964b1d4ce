package secret

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
)

func TestTextIsMaskedHoweverItIsPrinted(t *testing.T) {
	settings := struct{ Password Text }{"hunter2"}
	asJSON, err := json.Marshal(settings)
	if err != nil {
		t.Fatal(err)
	}
	printed := fmt.Sprintf("%v %+v %#v %s %q %s", settings, settings, settings, settings.Password, settings.Password, asJSON)
	if strings.Contains(printed, "hunter2") {
		t.Errorf("the secret shows in %s", printed)
	}
	if got := settings.Password.Reveal(); got != "hunter2" {
		t.Errorf("Reveal() = %q", got)
	}
}
