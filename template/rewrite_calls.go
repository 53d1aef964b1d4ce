package template

import (
	"maps"
	"slices"

	"github.com/expr-lang/expr/ast"
	"github.com/expr-lang/expr/builtin"
)

func (r *rewriter) argument(name string, first bool, n ast.Node) ast.Node {
	if _, isText := n.(*ast.StringNode); isText {
		return n // which expr can then check at load
	}
	return r.call(func(a ...any) (any, error) { return argument(name, first, a[0]) }, n)
}

func (r *rewriter) builtin(n *ast.BuiltinNode) ast.Node {
	if f, ok := functions[n.Name]; ok {
		return r.function(n, n.Name, f, n.Arguments)
	}
	if n.Name == "sum" {
		list := n.Arguments[0]
		if len(n.Arguments) > 1 {
			list = &ast.BuiltinNode{Name: "map", Arguments: []ast.Node{r.argument("map", true, list), n.Arguments[1]}}
		}
		return r.call(func(a ...any) (any, error) { return sum(a[0]) }, list)
	}
	for i, arg := range n.Arguments {
		predicate, ok := arg.(*ast.PredicateNode)
		switch {
		case !ok:
			n.Arguments[i] = r.argument(n.Name, i == 0, arg)
		case n.Name == "sortBy" || n.Name == "groupBy":
			predicate.Node = r.call(func(a ...any) (any, error) { return native(a[0]), nil }, predicate.Node)
		case n.Name != "map" && n.Name != "reduce":
			predicate.Node = r.condition(predicate.Node)
		}
	}
	return nil
}

func (r *rewriter) namedCall(n *ast.CallNode) ast.Node {
	switch callee := n.Callee.(type) {
	case *ast.MemberNode: // a method of a time
	case *ast.IdentifierNode:
		if f, ok := functions[callee.Value]; ok {
			return r.function(n, callee.Value, f, n.Arguments)
		}
		r.fail(n, "there is no function %s; %s", callee.Value, cureForFunction(callee.Value))
	default:
		r.fail(n, "only a function can be called")
	}
	return nil
}

func (r *rewriter) function(at ast.Node, name string, f function, args []ast.Node) ast.Node {
	if len(args) != f.arguments {
		r.fail(at, "%s takes %d argument(s), not %d", name, f.arguments, len(args))
	}
	return r.call(f.call, args...)
}

func functionNames() []string {
	return slices.Concat(builtin.Names, slices.Sorted(maps.Keys(functions)))
}
