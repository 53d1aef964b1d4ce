package main

import (
	"bufio"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"os"

	"github.com/twmb/avro"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sr"
	"github.com/twmb/franz-go/pkg/sr/srfake"

	"github.com/slackgate/slackgate/test/harness"
)

// A loan is the row of 11 columns that the sources read.
type loan struct {
	ID       int64   `json:"id" avro:"id"`
	Name     string  `json:"name" avro:"name"`
	Email    string  `json:"email" avro:"email"`
	Zip      string  `json:"zip" avro:"zip"`
	Amount   int64   `json:"amount" avro:"amount"`
	Rate     float64 `json:"rate" avro:"rate"`
	Months   int64   `json:"months" avro:"months"`
	Purpose  string  `json:"purpose" avro:"purpose"`
	Income   int64   `json:"income" avro:"income"`
	Applied  string  `json:"applied" avro:"applied"`
	Decision string  `json:"decision" avro:"decision"`
}

// largeAmount is what the filters look for. Every second loan reaches it.
const largeAmount = 5000

func nthLoan(n int) loan {
	r := int64(scatter(n))
	return loan{
		ID: int64(n), Name: fmt.Sprintf("Person %x", r), Email: fmt.Sprintf("p%d@example.com", r), Zip: fmt.Sprintf("%05d", r%100_000),
		Amount: int64(n%2)*largeAmount + r%largeAmount, Rate: float64(r%1500) / 100, Months: 12 * (1 + r%5),
		Purpose: []string{"car", "home repair", "education"}[r%3], Income: 20_000 + r%90_000,
		Applied: fmt.Sprintf("2026-%02d-%02d", 1+r%12, 1+r%28), Decision: []string{"approved", "declined"}[r/7%2],
	}
}

func (l *lab) writeCSV(name string, rows int) {
	file := must(os.Create(l.path(name)))
	defer file.Close()
	w := bufio.NewWriter(file)
	fmt.Fprintln(w, "id,name,email,zip,amount,rate,months,purpose,income,applied,decision")
	for n := range rows {
		r := nthLoan(n)
		fmt.Fprintf(w, "%d,%s,%s,%s,%d,%.2f,%d,%s,%d,%s,%s\n",
			r.ID, r.Name, r.Email, r.Zip, r.Amount, r.Rate, r.Months, r.Purpose, r.Income, r.Applied, r.Decision)
	}
	check(w.Flush())
	check(file.Sync()) // or the server's first fsync would pay for it
}

// A format encodes loans, and adds to env what a server needs to decode them.
type format func(l *lab, env harness.Env) func(loan) ([]byte, error)

func asJSON(*lab, harness.Env) func(loan) ([]byte, error) {
	return func(r loan) ([]byte, error) { return json.Marshal(r) }
}

func asAvro(l *lab, env harness.Env) func(loan) ([]byte, error) {
	const schemaID = 1
	schema, registry := must(avro.SchemaFor[loan]()), srfake.New()
	l.atEnd(registry.Close)
	registry.SeedSchema("loans-value", 1, schemaID, sr.Schema{Schema: schema.String()})
	env["BENCH_REGISTRY"] = registry.URL()
	return func(r loan) ([]byte, error) {
		return schema.AppendEncode(binary.BigEndian.AppendUint32([]byte{0}, schemaID), r)
	}
}

// fillTopic starts a broker whose topic "loans" holds so many records, and adds its address to env.
func (l *lab) fillTopic(records int, f format, env harness.Env) {
	addr, encode := harness.FreeAddr(), f(l, env)
	env["BENCH_BROKERS"] = addr
	l.broker(addr, "loans")
	client := must(kgo.NewClient(kgo.SeedBrokers(addr), kgo.DefaultProduceTopic("loans"), kgo.ProducerBatchCompression(kgo.NoCompression())))
	defer client.Close()
	promise := kgo.AbortingFirstErrPromise(client)
	for n := range records {
		r := nthLoan(n)
		client.Produce(l.ctx, kgo.KeySliceRecord([]byte(r.Zip), must(encode(r))), promise.Promise())
	}
	check(promise.Err())
}
