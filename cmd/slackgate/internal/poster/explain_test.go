package poster

import (
	"net/http"
	"strings"
	"testing"

	"github.com/slackgate/slackgate/handler"
)

func TestOwnRefusalsAreNotTakenForAProxys(t *testing.T) {
	for _, result := range handler.Results() {
		if result.Status() == http.StatusOK {
			continue
		}
		own := Response{Status: result.Status(), Header: http.Header{handler.RefusalHeader: {result.String()}}}.Explain()
		if other := (Response{Status: result.Status()}).Explain(); own.Fix == other.Fix || strings.Contains(own.Cause, "proxy") {
			t.Errorf("%s is explained as: %v", result, own)
		}
	}
}
