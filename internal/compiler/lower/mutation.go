package lower

import (
	"go/ast"
	"go/token"
	"go/types"
)

// findMutatedVariables returns the variables that node assigns to or takes the address of.
func findMutatedVariables(info *types.Info, node ast.Node) map[types.Object]bool {
	mutated := map[types.Object]bool{}
	markMutated := func(e ast.Expr) {
		if name := findRootVariable(info, e); name != nil && info.Uses[name] != nil {
			mutated[info.Uses[name]] = true
		}
	}
	for n := range ast.Preorder(node) {
		switch n := n.(type) {
		case *ast.AssignStmt:
			for _, target := range n.Lhs {
				markMutated(target)
			}
		case *ast.IncDecStmt:
			markMutated(n.X)
		case *ast.RangeStmt:
			markMutated(n.Key)
			markMutated(n.Value)
		case *ast.UnaryExpr:
			if n.Op == token.AND {
				markMutated(n.X)
			}
		case *ast.SelectorExpr:
			selection := info.Selections[n]
			isMethod := selection != nil && selection.Kind() == types.MethodVal
			if isMethod && hasPointerReceiver(selection.Obj().(*types.Func)) {
				markMutated(n)
			}
		}
	}
	return mutated
}

// findRootVariable returns the name of the variable whose storage contains e, or nil if e dereferences a pointer.
func findRootVariable(info *types.Info, e ast.Expr) *ast.Ident {
	for {
		switch operand := ast.Unparen(e).(type) {
		case *ast.Ident:
			return operand
		case *ast.SelectorExpr:
			e = operand.X
		case *ast.IndexExpr:
			e = operand.X
		default:
			return nil
		}
		if t := info.TypeOf(e); t != nil && isPointer(t.Underlying()) {
			return nil
		}
	}
}

func isPointer(t types.Type) bool {
	_, ok := types.Unalias(t).(*types.Pointer)
	return ok
}

func hasPointerReceiver(method *types.Func) bool { return isPointer(method.Signature().Recv().Type()) }
