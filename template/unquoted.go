package template

import (
	"github.com/expr-lang/expr/ast"
	"github.com/tidwall/gjson"
)

// bareWords finds the names in paid, ok ? paid : failed and status ?? unknown,
// where YAML's habits lead people to leave the quotes off a text.
func bareWords(node ast.Node) []string {
	switch n := node.(type) {
	case *ast.IdentifierNode:
		if n.Value != "null" {
			return []string{n.Value}
		}
	case *ast.ConditionalNode:
		return append(bareWords(n.Exp1), bareWords(n.Exp2)...)
	case *ast.BinaryNode:
		if n.Operator == "??" {
			return bareWords(n.Right)
		}
	}
	return nil
}

// Unquoted returns, if the expression comes out null, a bare name in it that the
// event lacks. That is no error, as the field may be optional, but it may be meant as text.
func (x *Expression) Unquoted(s *Scope) (word string, found bool) {
	if v, err := x.eval(s); err != nil || v != nil {
		return "", false
	}
	for _, word := range x.words {
		if word != "body" && word != "meta" && !gjson.GetBytes(s.body, gjson.Escape(word)).Exists() {
			return word, true
		}
	}
	return "", false
}
