// Package asyncapi describes a gateway's Kafka topics and webhooks in an
// AsyncAPI 3 document. Its inputs have no place for a webhook's path, a header's
// value or a body's text, any of which may be a secret.
package asyncapi

import (
	"cmp"
	"encoding/json"
	"reflect"
	"regexp"
	"strconv"
	"strings"

	"github.com/invopop/jsonschema"

	"github.com/slackgate/slackgate/internal/kafkaconn"
)

// Sink is what all described sinks have in common.
type Sink struct {
	Name, Description string
	// Schema is the user's own description of the payload, and wins over Payloads.
	Schema json.RawMessage
	// Payloads are the forms that a delivery can take.
	Payloads []Payload
}

// New returns a document that describes nothing yet.
func New(title, version string) *Document {
	return &Document{
		AsyncAPI: specVersion,
		Info: info{
			Title: title, Version: version,
			Description: "What this slackgate publishes, and the topics that it reads. " +
				"Delivery is at least once: a repeat has the id of its original.",
		},
		DefaultContentType: kafkaconn.ContentType,
		Servers:            map[string]server{},
		Channels:           map[string]channel{},
		Operations:         map[string]operation{},
		Components:         components{Schemas: map[string]json.Marshaler{}, SecuritySchemes: map[string]securityScheme{}},
	}
}

// addChannel adds a channel with its one operation.
func (d *Document) addChannel(name string, c channel, op operation) {
	name = freeKey(d.Channels, name)
	d.Channels[name] = c
	op.Channel = reference{"#/channels/" + name}
	d.Operations[op.Action+"_"+name] = op
}

func (d *Document) addServer(name string, s server) reference {
	return reference{"#/servers/" + share(d.Servers, name, s)}
}

const schemasPointer = "#/components/schemas/"

// payloadOf returns a schema that every delivery of the sink meets.
func (d *Document) payloadOf(s Sink) *jsonschema.Schema {
	if len(s.Schema) > 0 {
		name := freeKey(d.Components.Schemas, s.Name)
		d.Components.Schemas[name] = relocate(s.Schema, schemasPointer+name)
		return &jsonschema.Schema{Ref: schemasPointer + name}
	}
	var (
		choices []*jsonschema.Schema
		seen    = map[string]bool{}
	)
	for _, payload := range s.Payloads {
		if name := share(d.Components.Schemas, payload.Name, json.Marshaler(payload.Schema)); !seen[name] {
			seen[name] = true
			choices = append(choices, &jsonschema.Schema{Ref: schemasPointer + name})
		}
	}
	if len(choices) == 1 {
		return choices[0]
	}
	return &jsonschema.Schema{AnyOf: choices}
}

// share returns the key of an equal value, or else adds the value under a free one.
func share[V any](values map[string]V, name string, value V) string {
	for n := 1; ; n++ {
		key := numbered(name, n)
		if other, taken := values[key]; !taken || reflect.DeepEqual(other, value) {
			values[key] = value
			return key
		}
	}
}

func freeKey[V any](values map[string]V, name string) string {
	for n := 1; ; n++ {
		if _, taken := values[numbered(name, n)]; !taken {
			return numbered(name, n)
		}
	}
}

var unfitForKey = regexp.MustCompile(`[^A-Za-z0-9_-]+`)

// numbered makes the nth candidate for a key, of the characters that all keys may have.
func numbered(name string, n int) string {
	name = cmp.Or(strings.Trim(unfitForKey.ReplaceAllString(name, "_"), "_"), "value")
	if n == 1 {
		return name
	}
	return name + "_" + strconv.Itoa(n)
}
