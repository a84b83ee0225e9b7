package lower

import "github.com/skein/skein/internal/compiler/ir"

// makeOperation returns op applied to one or two args, with result type t. It folds integer and boolean constants.
func makeOperation(op ir.Op, t *ir.Type, args ...*ir.Expr) *ir.Expr {
	a, b := args[0], args[len(args)-1]
	isFoldable := func(t *ir.Type) bool { return t.IsInteger() || t.Kind == ir.Bool }
	if a.Op == ir.Const && b.Op == ir.Const && isFoldable(a.Type) && isFoldable(t) {
		return ir.Constant(t, t.Wrap(ir.Fold(op, a.Type, a.Value, b.Value)))
	}
	return ir.New(op, t, args...)
}

func makeArithmetic(op ir.Op, a, b *ir.Expr) *ir.Expr { return makeOperation(op, a.Type, a, b) }

func makeComparison(op ir.Op, a, b *ir.Expr) *ir.Expr { return makeOperation(op, ir.Boolean, a, b) }

func makeNot(a *ir.Expr) *ir.Expr { return makeOperation(ir.Not, ir.Boolean, a) }

func makeNonZeroTest(a *ir.Expr) *ir.Expr {
	return makeNot(makeComparison(ir.Equal, a, ir.Constant(a.Type, 0)))
}

func makeConversion(a *ir.Expr, t *ir.Type) *ir.Expr {
	if a.Type == t {
		return a
	}
	return makeOperation(ir.Convert, t, a)
}

func makeIntrinsic(name string, t *ir.Type, args ...*ir.Expr) *ir.Expr {
	return &ir.Expr{Op: ir.Intrinsic, Type: t, Name: name, Args: args}
}

// makeElement returns array[index]. A constant array is always the zero value.
func makeElement(array, index *ir.Expr) *ir.Expr {
	if array.Op == ir.Const || array.Type.Size == 0 {
		return ir.Constant(array.Type.Elem, 0)
	}
	return ir.New(ir.Element, array.Type.Elem, array, index)
}
