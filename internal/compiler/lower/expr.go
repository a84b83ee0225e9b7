package lower

import (
	"go/ast"
	"go/constant"
	"go/token"
	"go/types"

	"github.com/skein/skein/internal/compiler/ir"
)

// exprLowerer translates Go expressions.
type exprLowerer struct{ *lowerer }

// lowerValue translates e as an r-value.
func (l exprLowerer) lowerValue(e ast.Expr) *ir.Expr {
	value := l.lowerExpr(e)
	l.code.recordRead(value)
	return value
}

// lowerImmutableValue translates e as an r-value that later assignments do not affect.
func (l exprLowerer) lowerImmutableValue(e ast.Expr) *ir.Expr {
	return l.code.materializeValue(l.lowerValue(e))
}

// lowerValues translates list, which contains single-valued expressions or one call with any number of results.
func (l exprLowerer) lowerValues(list []ast.Expr) []*ir.Expr {
	if len(list) == 1 {
		if call, ok := ast.Unparen(list[0]).(*ast.CallExpr); ok && l.info.Types[call].Value == nil {
			return l.calls.lowerCall(call)
		}
	}
	values := make([]*ir.Expr, len(list))
	l.code.order.lowerOperands(len(list), func(i int) { values[i] = l.lowerValue(list[i]) })
	return values
}

// lowerExpr translates e. If e is addressable, the result is an l-value.
func (l exprLowerer) lowerExpr(e ast.Expr) *ir.Expr {
	l.code.chargeStatement()
	l.requireValid(e)
	if value := l.info.Types[e].Value; value != nil {
		return l.operators.convertConstant(value, l.types.getIRType(e))
	}
	switch e := e.(type) {
	case *ast.ParenExpr:
		return l.lowerExpr(e.X)
	case *ast.Ident:
		return l.lowerIdentifier(e)
	case *ast.SelectorExpr:
		return l.lowerSelector(e)
	case *ast.IndexExpr:
		return l.lowerIndex(e)
	case *ast.StarExpr:
		return l.code.dereferencePointer(l.lowerValue(e.X))
	case *ast.UnaryExpr:
		return l.lowerUnary(e)
	case *ast.BinaryExpr:
		if e.Op == token.LAND || e.Op == token.LOR {
			return l.operators.applyShortCircuit(e.Op, l.lowerValue(e.X), func() *ir.Expr { return l.lowerValue(e.Y) })
		}
		operands := l.lowerValues([]ast.Expr{e.X, e.Y})
		l.setPosition(e.OpPos)
		return l.operators.applyBinary(e.Op, operands[0], operands[1])
	case *ast.CallExpr:
		return l.calls.lowerCall(e)[0]
	case *ast.CompositeLit:
		return l.lowerCompositeLiteral(e)
	case *ast.TypeAssertExpr:
		l.setPosition(e.Pos())
		l.reportError("kernels cannot use type assertions; use a type parameter with a method")
	}
	return l.rejectExpr(e)
}

// requireValid reports an error if go/types could not check e. go/types itself reports none if the cause is an import
// whose source is not registered.
func (l exprLowerer) requireValid(e ast.Expr) {
	if !l.isInvalid(e) {
		return
	}
	cause := e
	for node := range ast.Preorder(e) {
		if selector, ok := node.(*ast.SelectorExpr); ok {
			l.requireResolved(selector)
		}
		if name, ok := node.(*ast.Ident); ok && cause == e && l.info.Uses[name] != nil && l.isInvalid(name) {
			cause = name
		}
	}
	l.setPosition(cause.Pos())
	l.reportError("%s depends on a package whose source is not registered; pass the value as a field of the kernel; %s",
		types.ExprString(cause), importHint)
}

func (l exprLowerer) isInvalid(e ast.Expr) bool {
	if name, ok := e.(*ast.Ident); ok {
		switch l.info.Uses[name].(type) {
		case *types.PkgName, *types.Builtin, *types.Nil:
			return false
		}
	}
	value := l.info.Types[e].Value
	t := l.info.TypeOf(e)
	return t == nil || t == types.Typ[types.Invalid] || value != nil && value.Kind() == constant.Unknown
}

// requireResolved reports an error if type checking could not resolve the selector e.
func (l exprLowerer) requireResolved(e *ast.SelectorExpr) {
	if l.info.Uses[e.Sel] == nil {
		l.setPosition(e.Pos())
		l.reportError("%s is not available in kernels; %s", types.ExprString(e), importHint)
	}
}

// rejectExpr reports that the type of e is unsupported, or else that e is. It does not return.
func (l exprLowerer) rejectExpr(e ast.Expr) *ir.Expr {
	l.setPosition(e.Pos())
	l.types.getIRType(e)
	l.reportError("kernels cannot use %s; compute it before submitting, and pass it as a field", types.ExprString(e))
	return nil
}

func (l exprLowerer) lowerIdentifier(e *ast.Ident) *ir.Expr {
	switch object := l.info.Uses[e].(type) {
	case *types.Nil:
		return ir.Constant(l.types.getPointerType(ir.Uint8), 0)
	case *types.Var:
		if value := l.frame.bindings[object]; value != nil {
			return value
		}
		l.setPosition(e.Pos())
		l.reportError("kernels cannot use the package-level variable %s; pass it as a field of the kernel, "+
			"or make it a constant or a local", e.Name)
	}
	return l.rejectExpr(e)
}

func (l exprLowerer) lowerSelector(e *ast.SelectorExpr) *ir.Expr {
	selection := l.info.Selections[e]
	if selection == nil {
		l.requireResolved(e)
		return l.lowerIdentifier(e.Sel)
	}
	if selection.Kind() != types.FieldVal {
		return l.rejectExpr(e)
	}
	return l.code.selectFields(l.lowerExpr(e.X), selection.Index())
}

func (l exprLowerer) lowerIndex(e *ast.IndexExpr) *ir.Expr {
	if _, isInstantiation := l.types.getGoType(e).(*types.Signature); isInstantiation {
		return l.rejectExpr(e)
	}
	var array, index *ir.Expr
	l.code.order.lowerOperands(2, func(i int) {
		if i == 0 {
			array = l.code.dereferenceImplicitly(l.lowerExpr(e.X))
		} else {
			index = l.lowerValue(e.Index)
		}
	})
	l.setPosition(e.Lbrack)
	return makeElement(array, l.code.emitBoundsCheck(index, ir.Constant(ir.Int64, int64(array.Type.Len))))
}

func (l exprLowerer) lowerUnary(e *ast.UnaryExpr) *ir.Expr {
	if e.Op != token.AND {
		return l.operators.applyUnary(e.Op, l.lowerValue(e.X))
	}
	operand := l.lowerExpr(e.X)
	if _, isLiteral := ast.Unparen(e.X).(*ast.CompositeLit); isLiteral {
		operand = l.code.copyToVariable(operand)
	}
	return l.code.takeAddress(operand)
}

func (l exprLowerer) lowerCompositeLiteral(e *ast.CompositeLit) *ir.Expr {
	l.setPosition(e.Pos())
	goType := l.types.getGoType(e)
	zero := ir.Constant(l.types.convertType(goType), 0)
	if len(e.Elts) == 0 {
		return zero
	}
	paths := make([][]int, len(e.Elts))
	initializers := make([]ast.Expr, len(e.Elts))
	nextIndex := 0
	for i, element := range e.Elts {
		paths[i] = []int{nextIndex}
		initializers[i] = element
		if pair, ok := element.(*ast.KeyValueExpr); ok {
			paths[i] = l.resolveKey(goType, pair.Key)
			initializers[i] = pair.Value
		}
		nextIndex = paths[i][0] + 1
	}
	values := l.lowerValues(initializers)
	result := l.code.copyToVariable(zero)
	for i, path := range paths {
		l.code.emitAssignment(l.code.selectFields(result, path), values[i])
	}
	return l.code.markImmutable(result)
}

// resolveKey returns the index path of the field or element that key names in a literal of type t. The path of a
// promoted field includes its embedded structs.
func (l exprLowerer) resolveKey(t types.Type, key ast.Expr) []int {
	if _, ok := t.Underlying().(*types.Struct); ok {
		field := l.info.Uses[key.(*ast.Ident)]
		// The lookup uses the underlying type, because a method of t could shadow a promoted field.
		_, path, _ := types.LookupFieldOrMethod(t.Underlying(), false, field.Pkg(), field.Name())
		return path
	}
	l.requireValid(key)
	index, _ := constant.Int64Val(constant.ToInt(l.info.Types[key].Value))
	return []int{int(index)}
}
