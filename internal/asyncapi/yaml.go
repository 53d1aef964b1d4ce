package asyncapi

import (
	"encoding/json"
	"errors"
	"regexp"
	"strings"

	"github.com/tidwall/gjson"
	"go.yaml.in/yaml/v4"
)

// YAML returns the document with its keys in the order of the JSON. The config's
// YAML library will not do: it leaves strings such as 1e3 and "? a" unquoted.
func (d *Document) YAML() (string, error) {
	text, err := json.Marshal(d)
	if err != nil {
		return "", err
	}
	var out strings.Builder
	encoder := yaml.NewEncoder(&out)
	encoder.SetIndent(2)
	err = errors.Join(encoder.Encode(yamlNode(gjson.ParseBytes(text))), encoder.Close())
	return out.String(), err
}

// needsQuotes matches whatever a reader of YAML 1.1 might not take for a string.
var needsQuotes = regexp.MustCompile(`^(?i:y|n|yes|no|on|off)$|^[^A-Za-z$]|[^ -~]`)

func yamlNode(value gjson.Result) *yaml.Node {
	switch {
	case value.IsObject():
		node := &yaml.Node{Kind: yaml.MappingNode}
		for key, member := range value.ForEach {
			node.Content = append(node.Content, yamlNode(key), yamlNode(member))
		}
		return node
	case value.IsArray():
		node := &yaml.Node{Kind: yaml.SequenceNode}
		for _, item := range value.ForEach {
			node.Content = append(node.Content, yamlNode(item))
		}
		return node
	case value.Type != gjson.String:
		return &yaml.Node{Kind: yaml.ScalarNode, Value: value.Raw}
	case needsQuotes.MatchString(value.Str):
		return &yaml.Node{Kind: yaml.ScalarNode, Value: value.Str, Style: yaml.DoubleQuotedStyle}
	default:
		return &yaml.Node{Kind: yaml.ScalarNode, Value: value.Str, Tag: "!!str"}
	}
}
