//go:build real

package test

import (
	"testing"

	"github.com/slackgate/slackgate/test/harness"
)

func TestCSVExampleOnARealBrokerFitsItsAsyncAPIDocument(t *testing.T) {
	t.Parallel()
	g, records := runCSVExample(t, &harness.SharedBroker(t).Kafka, harness.UniqueName("loans"))
	document := g.MustRun("asyncapi", "--strict")
	parseAsyncAPI(t, document)
	good := describeRecords("bus", records)
	validateDeliveries(t, document, good, []describedDelivery{
		spoiled(good[0], `"amount":9100`, `"amount":"9100"`),
		spoiled(good[0], `"zip":"02139"`, `"zip":2139`),
	})
}
