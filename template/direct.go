package template

import (
	"slices"

	"github.com/expr-lang/expr/ast"
	"github.com/expr-lang/expr/conf"
)

// evaluator computes a value from an event.
type evaluator func(*Scope) (any, error)

// direct evaluates a rewritten tree without expr's machine, which allocates on
// every run. It serves most filters: those of look-ups, operators and literals.
// It returns nil for any other tree.
func direct(node ast.Node, functions conf.FunctionsTable) evaluator {
	if v, ok := literal(node); ok {
		return func(*Scope) (any, error) { return v, nil }
	}
	switch n := node.(type) {
	case *ast.IdentifierNode:
		if n.Value == scopeName {
			return func(s *Scope) (any, error) { return s, nil }
		}
	case *ast.CallNode:
		args := make([]evaluator, len(n.Arguments))
		for i, arg := range n.Arguments {
			args[i] = direct(arg, functions)
		}
		name, named := n.Callee.(*ast.IdentifierNode)
		if named && !slices.ContainsFunc(args, func(arg evaluator) bool { return arg == nil }) {
			return directCall(functions[name.Value].Func, args)
		}
	case *ast.UnaryNode: // only not is left
		if operand := direct(n.Node, functions); operand != nil {
			return func(s *Scope) (any, error) {
				v, err := operand(s)
				return v == false, err
			}
		}
	case *ast.BinaryNode:
		if left, right := direct(n.Left, functions), direct(n.Right, functions); left != nil && right != nil {
			return shortCircuit(n.Operator, left, right)
		}
	}
	return nil
}

func directCall(fn func(...any) (any, error), args []evaluator) evaluator {
	return func(s *Scope) (any, error) {
		base := len(s.stack)
		for _, arg := range args {
			v, err := arg(s)
			if err != nil {
				return nil, err
			}
			s.stack = append(s.stack, v)
		}
		v, err := fn(s.stack[base:]...)
		s.stack = s.stack[:base]
		return v, err
	}
}

func shortCircuit(op string, left, right evaluator) evaluator {
	var undecided any // the value on the left that leaves the result to the right
	switch op {
	case "&&", "and":
		undecided = true
	case "||", "or":
		undecided = false
	case "??":
	default:
		return nil
	}
	return func(s *Scope) (any, error) {
		if v, err := left(s); err != nil || v != undecided {
			return v, err
		}
		return right(s)
	}
}
