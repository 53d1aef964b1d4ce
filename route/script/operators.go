package script

import (
	"math/big"
	"reflect"

	"github.com/dop251/goja"
	"github.com/dop251/goja/ast"
	"github.com/dop251/goja/token"
	"github.com/dop251/goja/unistring"
)

// Operators have no function to wrap, so their guards are written into the
// syntax tree, under names that no script can spell. The worst is +, which joins
// lazily: forty doublings cost nothing until the terabyte is read.
const (
	checkLength   = "%length"
	checkExponent = "%exponent"
)

// defineOperatorGuards defines the checks, each of which returns its argument.
func (e *engine) defineOperatorGuards() error {
	hide := func(name string, check native) error {
		return e.vm.GlobalObject().DefineDataProperty(name, e.vm.ToValue(check), goja.FLAG_FALSE, goja.FLAG_FALSE, goja.FLAG_FALSE)
	}
	if err := hide(checkLength, func(c goja.FunctionCall) goja.Value {
		e.limit("a string or array", length(c.Argument(0)), maxLength)
		return c.Argument(0)
	}); err != nil {
		return err
	}
	return hide(checkExponent, func(c goja.FunctionCall) goja.Value {
		if v := c.Argument(0); goja.IsBigInt(v) && v.Export().(*big.Int).Cmp(big.NewInt(maxItems)) > 0 {
			e.throw("RangeError", "the exponent of a BigInt is limited to a million")
		}
		return c.Argument(0)
	})
}

// guardOperators walks by reflection, as goja has no visitor.
func guardOperators(v reflect.Value) {
	switch v.Kind() {
	case reflect.Pointer:
		guardOperators(v.Elem())
	case reflect.Slice:
		for i := range v.Len() {
			guardOperators(v.Index(i))
		}
	case reflect.Struct:
		for field, value := range v.Fields() {
			// A DeclarationList repeats nodes of the body.
			if field.IsExported() && field.Name != "DeclarationList" {
				guardOperators(value)
			}
		}
	case reflect.Interface:
		guardOperators(v.Elem())
		if node, ok := reflect.TypeAssert[ast.Expression](v); ok {
			v.Set(reflect.ValueOf(guarded(node)))
		}
	}
}

func guarded(node ast.Expression) ast.Expression {
	switch n := node.(type) {
	case *ast.BinaryExpression:
		return guardedOperation(n, n.Operator, n.Left, &n.Right)
	case *ast.AssignExpression:
		return guardedOperation(n, n.Operator, n.Left, &n.Right)
	case *ast.TemplateLiteral:
		if n.Tag == nil && len(n.Expressions) > 1 {
			return checked(checkLength, n)
		}
	case *ast.SpreadElement:
		n.Expression = checked(checkLength, n.Expression)
	}
	return node
}

func guardedOperation(node ast.Expression, operator token.Token, left ast.Expression, right *ast.Expression) ast.Expression {
	switch {
	case operator == token.EXPONENT:
		*right = checked(checkExponent, *right)
	case operator == token.PLUS && !isShort(left) && !isShort(*right):
		return checked(checkLength, node)
	}
	return node
}

// isShort spares the sums that can add only a little each time, which the limit on memory sees.
func isShort(operand ast.Expression) bool {
	switch n := operand.(type) {
	case *ast.NumberLiteral, *ast.StringLiteral:
		return true
	case *ast.BinaryExpression:
		return n.Operator == token.MULTIPLY || n.Operator == token.SLASH || n.Operator == token.MINUS || n.Operator == token.REMAINDER
	}
	return false
}

func checked(check unistring.String, value ast.Expression) ast.Expression {
	at := value.Idx0()
	return &ast.CallExpression{Callee: &ast.Identifier{Name: check, Idx: at}, ArgumentList: []ast.Expression{value}, LeftParenthesis: at, RightParenthesis: at}
}
