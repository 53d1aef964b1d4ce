package template

import "strings"

// Outline returns the expressions of src's placeholders, with any strings in
// them hidden, and the texts before, between and after those.
func Outline(src Source) (literals, expressions []string, err error) {
	t, err := parse(string(src))
	if err != nil {
		return nil, nil, err
	}
	for _, p := range t.placeholders {
		expressions = append(expressions, strings.TrimSuffix(strings.TrimPrefix(p.label, "${"), "}"))
	}
	return t.literals, expressions, nil
}
