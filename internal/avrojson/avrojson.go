// Package avrojson turns Avro data into the JSON that a person would write for
// it, and describes that JSON in a JSON Schema.
//
// Avro's own JSON encoding wraps unions, and shows decimals as bytes and times
// as counts, which no filter or template could use. Going straight from bytes
// to bytes also keeps the fields in order and bounds the memory that a record
// can take.
package avrojson

import (
	"encoding/json"
	"fmt"
	"strings"

	"github.com/twmb/avro"
	"github.com/twmb/avro/atype"
)

// Schema is a writer's schema. It is safe for concurrent use.
type Schema struct {
	root   *node
	parsed *avro.Schema
}

// node is an Avro type with its references resolved, so it may be part of a cycle.
type node struct {
	*avro.SchemaNode
	// children are a record's fields, a union's branches, or the one element
	// type of an array or map.
	children []*node
	// labels are a record's field names or an enum's symbols, as JSON strings.
	labels [][]byte
	// logical is nil for a type that is shown as it is stored.
	logical *logicalType
}

// Parse reads a schema. Each of its references comes after those that it uses.
func Parse(text string, references ...string) (*Schema, error) {
	var cache avro.SchemaCache
	// Other libraries write names that the specification forbids, and registries take them.
	anyName := avro.WithLaxNames(nil)
	for _, reference := range references {
		if _, err := cache.Parse(reference, anyName); err != nil {
			return nil, fmt.Errorf("a referenced schema: %w", err)
		}
	}
	parsed, err := cache.Parse(text, anyName)
	if err != nil {
		return nil, err
	}
	root, err := names{}.link(parsed.Root(), "")
	if err != nil {
		return nil, err
	}
	return &Schema{root: root, parsed: parsed}, nil
}

// Avro returns the schema in Avro's own notation, with its references inlined.
func (s *Schema) Avro() json.RawMessage { return json.RawMessage(s.parsed.String()) }

// names holds the types defined so far, by their full names.
type names map[string]*node

func (defined names) link(schema *avro.SchemaNode, namespace string) (*node, error) {
	n := &node{SchemaNode: schema, logical: logicalTypeOf(schema)}
	var children []*avro.SchemaNode
	switch schema.Type {
	case atype.Null, atype.Boolean, atype.Int, atype.Long, atype.Float, atype.Double, atype.String, atype.Bytes:
	case atype.Record, atype.Error:
		defined[n.fullName()], namespace = n, schema.Namespace
		for i := range schema.Fields {
			n.labels = append(n.labels, appendString(nil, []byte(schema.Fields[i].Name)))
			children = append(children, &schema.Fields[i].Type)
		}
	case atype.Enum, atype.Fixed:
		defined[n.fullName()] = n
		for _, symbol := range schema.Symbols {
			n.labels = append(n.labels, appendString(nil, []byte(symbol)))
		}
	case atype.Array:
		children = append(children, schema.Items)
	case atype.Map:
		children = append(children, schema.Values)
	case atype.Union:
		for i := range schema.Branches {
			children = append(children, &schema.Branches[i])
		}
	default:
		return defined.find(schema.Type, namespace)
	}
	for _, child := range children {
		linked, err := defined.link(child, namespace)
		if err != nil {
			return nil, err
		}
		n.children = append(n.children, linked)
	}
	return n, nil
}

func (defined names) find(name, namespace string) (*node, error) {
	for _, candidate := range []string{qualify(name, namespace), name} {
		if n, ok := defined[candidate]; ok {
			return n, nil
		}
	}
	return nil, fmt.Errorf("the type %q is used before it is defined", name)
}

func (n *node) fullName() string { return qualify(n.Name, n.Namespace) }

func qualify(name, namespace string) string {
	if namespace == "" || strings.Contains(name, ".") {
		return strings.TrimPrefix(name, ".")
	}
	return namespace + "." + name
}
