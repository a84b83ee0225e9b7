package lower

import (
	"go/ast"
	"go/constant"
	"slices"
	"strings"

	"github.com/skein/skein/internal/compiler/ir"
	"github.com/skein/skein/internal/compiler/source"
)

// math32Intrinsics lists the functions of math32 that map to the C function with the lower-case name and suffix f.
var math32Intrinsics = strings.Fields(`Acos Asin Atan Atan2 Cbrt Ceil Copysign Cos Cosh Erf Erfc Exp Exp2 Expm1
	Floor Hypot Log Log10 Log1p Log2 Pow Round Sin Sinh Sqrt Tan Tanh Trunc`)

// lowerIntrinsic translates a call of target that maps directly to IR. It returns false if target must be inlined.
func (l callLowerer) lowerIntrinsic(target callee, args []*ir.Expr) ([]*ir.Expr, bool) {
	fn := target.fn
	if target.receiver != nil && target.receiver.Type.Kind == ir.Handle && isInAPI(fn) {
		return l.lowerHandleMethod(fn.Name(), l.code.materializeValue(target.receiver), args)
	}
	name := strings.ToLower(fn.Name())
	switch {
	case isInMath32(fn) && slices.Contains(math32Intrinsics, fn.Name()):
		name += "f"
	case !source.IsStandardPackage(fn.Pkg()) || l.program.FindDeclaration(fn).Body != nil:
		return nil, false
	}
	resultType := l.types.convertType(fn.Signature().Results().At(0).Type())
	return []*ir.Expr{l.code.materializeValue(makeIntrinsic(name, resultType, args...))}, true
}

// lowerHandleMethod translates a call of the method name of handle. It returns false if the method must be inlined.
func (l callLowerer) lowerHandleMethod(name string, handle *ir.Expr, args []*ir.Expr) ([]*ir.Expr, bool) {
	element := handle.Type.Elem
	indexCount := handle.Type.Len
	if handle.Root().Op != ir.Value {
		l.code.emitCheck(ir.Check{Message: "this buffer is a zero value"}, makeNonZeroTest(handle))
	}
	sizes := make([]*ir.Expr, indexCount)
	for i := range sizes {
		sizes[i] = &ir.Expr{Op: ir.Size, Type: ir.Int64, Args: []*ir.Expr{handle}, Value: int64(3 - indexCount + i)}
	}
	access := &ir.Access{Handle: handle, Pos: l.getPosition()}
	var results []*ir.Expr
	switch name {
	case "Size":
		for _, size := range sizes {
			results = append(results, l.code.materializeValue(size))
		}
		return results, true
	case "At", "Get":
		access.Kind = ir.Load
		access.Value = l.code.markImmutable(l.code.newVariable(element))
		results = append(results, access.Value)
	case "Set":
		access.Kind = ir.Store
		access.Value = args[indexCount]
	case "Combine":
		access.Kind = ir.Combine
		access.Value = args[indexCount]
	case "Add", "Min", "Max":
		if !element.IsInteger() && element.Kind != ir.Float && (name != "Add" || !element.IsComplex()) {
			l.reportError("%s needs a buffer of integers or floats, or for Add of complex numbers; "+
				"store each field in a separate buffer", name)
		}
		access.Kind = ir.Update
		access.Operation = ir.AtomicOp(name)
		access.Value = args[indexCount]
	default:
		return nil, false
	}
	for i, size := range sizes {
		access.Index = append(access.Index, l.code.emitBoundsCheck(args[i], size))
	}
	l.code.emitStatement(access)
	return results, true
}

// lowerBuiltin translates e, a call of the built-in function name.
func (l callLowerer) lowerBuiltin(name string, e *ast.CallExpr) []*ir.Expr {
	var result *ir.Expr
	switch name {
	case "min", "max":
		args := l.exprs.lowerValues(e.Args)
		result = args[0]
		for _, arg := range args[1:] {
			result = l.operators.applyMinMax(name, result, arg)
		}
	case "real":
		result = l.exprs.lowerImmutableValue(e.Args[0]).Part(0)
	case "imag":
		result = l.exprs.lowerImmutableValue(e.Args[0]).Part(1)
	case "complex":
		args := l.exprs.lowerValues(e.Args)
		result = l.operators.makeComplex(args[0], args[1])
	case "len", "cap":
		result = ir.Constant(ir.Int64, int64(getArrayType(l.exprs.lowerExpr(e.Args[0]).Type).Len))
	case "new":
		if l.info.Types[e.Args[0]].IsType() {
			result = ir.Constant(l.types.getIRType(e.Args[0]), 0)
		} else {
			result = l.exprs.lowerValue(e.Args[0])
		}
		result = l.code.takeAddress(l.code.copyToVariable(result))
	case "panic":
		message := l.info.Types[e.Args[0]].Value
		if message == nil || message.Kind() != constant.String {
			l.reportError(`a kernel can panic only with a constant string, as in panic("negative density")`)
		}
		l.code.emitCheck(ir.Check{Message: "panic: " + constant.StringVal(message)}, ir.Constant(ir.Boolean, 0))
		return nil
	case "print", "println":
		l.reportError(`kernels cannot print; write to a buffer and fence it, or assert with panic("text")`)
	default:
		l.reportError("kernels cannot use the built-in %s; use arrays of fixed length, or buffers", name)
	}
	return []*ir.Expr{result}
}
