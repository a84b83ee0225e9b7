package lower

import (
	"go/constant"
	"go/token"
	"math"

	"github.com/skein/skein/internal/compiler/ir"
)

// operatorLowerer applies Go's operators and conversions to translated operands.
type operatorLowerer struct{ *lowerer }

var arithmeticOps = map[token.Token]ir.Op{
	token.ADD: ir.Add, token.SUB: ir.Sub, token.MUL: ir.Mul, token.QUO: ir.Div, token.REM: ir.Rem,
	token.AND: ir.And, token.OR: ir.Or, token.XOR: ir.Xor, token.SHL: ir.Shl, token.SHR: ir.Shr,
}

// convertValue returns the Go conversion of value to type t.
func (l operatorLowerer) convertValue(value *ir.Expr, t *ir.Type) *ir.Expr {
	switch {
	case value.Op == ir.Const && t.Kind == ir.Pointer:
		return ir.Constant(t, 0)
	case t.IsComplex() && value.Type != t:
		floatType := t.Part(0).Type
		value = l.code.materializeValue(value)
		return l.makeComplex(makeConversion(value.Part(0), floatType), makeConversion(value.Part(1), floatType))
	}
	return makeConversion(value, t)
}

// convertConstant returns value as an expression of type t.
func (l operatorLowerer) convertConstant(value constant.Value, t *ir.Type) *ir.Expr {
	switch {
	case t.IsComplex():
		floatType := t.Part(0).Type
		realPart := l.convertConstant(constant.Real(value), floatType)
		return l.makeComplex(realPart, l.convertConstant(constant.Imag(value), floatType))
	case t.Kind == ir.Bool && constant.BoolVal(value):
		return ir.Constant(t, 1)
	case t.Kind == ir.Bool:
		return ir.Constant(t, 0)
	case t == ir.Float32:
		f, _ := constant.Float32Val(constant.ToFloat(value))
		return ir.Constant(t, int64(math.Float32bits(f+0))) // Adding 0 normalizes -0, which Go constants lack.
	case t == ir.Float64:
		f, _ := constant.Float64Val(constant.ToFloat(value))
		return ir.Constant(t, int64(math.Float64bits(f+0)))
	case t.Kind == ir.Uint:
		n, _ := constant.Uint64Val(constant.ToInt(value))
		return ir.Constant(t, int64(n))
	}
	n, _ := constant.Int64Val(constant.ToInt(value))
	return ir.Constant(t, n)
}

// applyUnary returns op applied to operand. op is +, -, ^ or !.
func (l operatorLowerer) applyUnary(op token.Token, operand *ir.Expr) *ir.Expr {
	switch {
	case op == token.SUB && operand.Type.IsComplex():
		operand = l.code.materializeValue(operand)
		re, im := operand.Part(0), operand.Part(1)
		return l.makeComplex(makeOperation(ir.Neg, re.Type, re), makeOperation(ir.Neg, im.Type, im))
	case op == token.SUB:
		return makeOperation(ir.Neg, operand.Type, operand)
	case op == token.XOR:
		return makeOperation(ir.Complement, operand.Type, operand)
	case op == token.NOT:
		return makeNot(operand)
	}
	return operand
}

// applyBinary returns a op b, after the runtime checks that Go requires. op is any binary operator except && and ||.
func (l operatorLowerer) applyBinary(op token.Token, a, b *ir.Expr) *ir.Expr {
	switch op {
	case token.EQL:
		return l.compareEqual(a, b)
	case token.NEQ:
		return makeNot(l.compareEqual(a, b))
	case token.LSS:
		return makeComparison(ir.Less, a, b)
	case token.GTR:
		return makeComparison(ir.Less, b, a)
	case token.LEQ:
		return makeComparison(ir.LessEqual, a, b)
	case token.GEQ:
		return makeComparison(ir.LessEqual, b, a)
	case token.AND_NOT:
		return makeArithmetic(ir.And, a, makeOperation(ir.Complement, b.Type, b))
	case token.SHL, token.SHR:
		if b.Type.Kind == ir.Int {
			b = l.code.materializeValue(b)
			isNonNegative := makeComparison(ir.LessEqual, ir.Constant(b.Type, 0), b)
			l.code.emitCheck(ir.Check{Message: "negative shift amount"}, isNonNegative)
		}
		b = makeConversion(b, ir.Uint64)
	case token.QUO, token.REM:
		if b.Type.IsInteger() {
			b = l.code.materializeValue(b)
			l.code.emitCheck(ir.Check{Message: "integer divide by zero"}, makeNonZeroTest(b))
		}
	default:
	}
	if a.Type.IsComplex() {
		return l.applyComplexArithmetic(arithmeticOps[op], l.code.materializeValue(a), l.code.materializeValue(b))
	}
	return makeArithmetic(arithmeticOps[op], a, b)
}

// applyShortCircuit returns left && right or left || right. It emits a branch only if lowerRight emits statements.
func (l operatorLowerer) applyShortCircuit(op token.Token, left *ir.Expr, lowerRight func() *ir.Expr) *ir.Expr {
	if left.Op == ir.Const {
		if (left.Value != 0) == (op == token.LOR) {
			return left
		}
		return lowerRight()
	}
	var right *ir.Expr
	statements := l.code.captureStatements(func() { right = lowerRight() })
	if len(statements) == 0 {
		if op == token.LAND {
			return makeComparison(ir.LogicalAnd, left, right)
		}
		return makeComparison(ir.LogicalOr, left, right)
	}
	result := l.code.copyToVariable(left)
	needsRight := result.Var.Read()
	if op == token.LOR {
		needsRight = makeNot(result)
	}
	l.code.emitStatement(&ir.If{Cond: needsRight, Then: append(statements, &ir.Assign{Target: result, Value: right})})
	return l.code.markImmutable(result)
}

// compareEqual returns a == b. Aggregates are compared field by field, excluding blank fields.
func (l operatorLowerer) compareEqual(a, b *ir.Expr) *ir.Expr {
	switch t := a.Type; {
	case t.Kind == ir.Handle:
		l.reportError("kernels cannot compare buffers; compare them before submitting, and pass the result as a field")
	case a.Op == ir.Address && b.Op == ir.Const:
		return ir.Constant(ir.Boolean, 0)
	case t.IsAggregate():
		a, b = l.code.materializeValue(a), l.code.materializeValue(b)
		isEqual := l.code.copyToVariable(ir.Constant(ir.Boolean, 1))
		for i := range t.CountParts() {
			if !t.Part(i).Blank {
				l.code.emitAssignment(isEqual, makeComparison(ir.LogicalAnd, isEqual, l.compareEqual(a.Part(i), b.Part(i))))
			}
		}
		return l.code.markImmutable(isEqual)
	}
	return makeComparison(ir.Equal, a, b)
}

// applyMinMax returns the built-in function name, which is "min" or "max", applied to a and b.
func (l operatorLowerer) applyMinMax(name string, a, b *ir.Expr) *ir.Expr {
	if a.Type.Kind == ir.Float {
		return makeIntrinsic(name, a.Type, a, b)
	}
	a, b = l.code.materializeValue(a), l.code.materializeValue(b)
	selectsB := makeComparison(ir.Less, b, a)
	if name == "max" {
		selectsB = makeComparison(ir.Less, a, b)
	}
	return ir.New(ir.Select, a.Type, selectsB, b, a)
}

func (l operatorLowerer) makeComplex(re, im *ir.Expr) *ir.Expr {
	t := ir.Complex128
	if re.Type == ir.Float32 {
		t = ir.Complex64
	}
	result := l.code.newVariable(t)
	l.code.emitAssignment(result.Part(0), re)
	l.code.emitAssignment(result.Part(1), im)
	return l.code.markImmutable(result)
}

// applyComplexArithmetic returns op(x, y). Like the gc compiler, it multiplies and divides in double precision.
func (l operatorLowerer) applyComplexArithmetic(op ir.Op, x, y *ir.Expr) *ir.Expr {
	if op == ir.Add || op == ir.Sub {
		return l.makeComplex(makeArithmetic(op, x.Part(0), y.Part(0)), makeArithmetic(op, x.Part(1), y.Part(1)))
	}
	resultType := x.Type
	x, y = l.convertValue(x, ir.Complex128), l.convertValue(y, ir.Complex128)
	if op == ir.Div {
		results := l.calls.emitCall(l.calls.resolveFunction("math", "divideComplex"), []*ir.Expr{x, y})
		return l.convertValue(results[0], resultType)
	}
	multiplyParts := func(i, j int) *ir.Expr { return makeArithmetic(ir.Mul, x.Part(i), y.Part(j)) }
	product := l.makeComplex(
		makeArithmetic(ir.Sub, multiplyParts(0, 0), multiplyParts(1, 1)),
		makeArithmetic(ir.Add, multiplyParts(0, 1), multiplyParts(1, 0)))
	return l.convertValue(product, resultType)
}
