package interpreter

import (
	"encoding/binary"
	"math"
	"math/bits"
	"strings"

	"github.com/skein/skein/internal/compiler/ir"
)

// evaluate returns a scalar as ir.Const holds one: an integer extended to 64 bits, or a float's bits.
func (m *Machine) evaluate(e *ir.Expr) int64 {
	if isInFrame(e) {
		return e.Type.Wrap(int64(binary.LittleEndian.Uint64(m.frame[m.locate(e):])))
	}
	switch e.Op {
	case ir.Const:
		return e.Value
	case ir.Item:
		return int64(m.item[e.Value])
	case ir.Address:
		return int64(m.locate(e.Args[0]))
	case ir.Size:
		return int64(m.memory.Size(int(m.evaluate(e.Args[0])) - 1)[e.Value])
	default:
	}
	var operands [3]int64
	for i, argument := range e.Args {
		operands[i] = m.evaluate(argument)
	}
	operandType := e.Args[0].Type
	switch {
	case e.Op == ir.Select && operands[0] != 0:
		return operands[1]
	case e.Op == ir.Select:
		return operands[2]
	case e.Op == ir.Intrinsic:
		return callNative(e, operands)
	case e.Op == ir.Convert && e.Type == ir.Float32:
		return int64(math.Float32bits(convert[float32](operandType, operands[0])))
	case e.Op == ir.Convert && e.Type == ir.Float64:
		return int64(math.Float64bits(convert[float64](operandType, operands[0])))
	case e.Op == ir.Convert && e.Type == ir.Uint64:
		return int64(convert[uint64](operandType, operands[0]))
	case e.Op == ir.Convert:
		return e.Type.Wrap(convert[int64](operandType, operands[0]))
	case operandType.Kind == ir.Float:
		return applyFloat(e.Op, operandType, decodeFloat(operandType, operands[0]), decodeFloat(operandType, operands[1]))
	}
	return e.Type.Wrap(ir.Fold(e.Op, operandType, operands[0], operands[1]))
}

func convert[T int64 | uint64 | float32 | float64](from *ir.Type, value int64) T {
	switch from.Kind {
	case ir.Float:
		return T(decodeFloat(from, value))
	case ir.Uint:
		return T(uint64(value))
	default:
		return T(value)
	}
}

func decodeFloat(t *ir.Type, value int64) float64 {
	if t == ir.Float32 {
		return float64(math.Float32frombits(uint32(value)))
	}
	return math.Float64frombits(uint64(value))
}

func encodeFloat(t *ir.Type, value float64) int64 {
	if t == ir.Float32 {
		return int64(math.Float32bits(float32(value)))
	}
	return int64(math.Float64bits(value))
}

// applyFloat computes in float64. That has over twice the precision of
// float32, so rounding its result again gives the float32 operation's result.
func applyFloat(op ir.Op, t *ir.Type, a, b float64) int64 {
	switch op {
	case ir.Neg:
		return encodeFloat(t, -a)
	case ir.Add:
		return encodeFloat(t, a+b)
	case ir.Sub:
		return encodeFloat(t, a-b)
	case ir.Mul:
		return encodeFloat(t, a*b)
	case ir.Div:
		return encodeFloat(t, a/b)
	default:
	}
	if a < b && op != ir.Equal || a == b && op != ir.Less {
		return 1
	}
	return 0
}

var unaryFunctions = map[string]func(float64) float64{
	"acos": math.Acos, "acosh": math.Acosh, "asin": math.Asin, "asinh": math.Asinh, "atan": math.Atan, "atanh": math.Atanh,
	"cbrt": math.Cbrt, "ceil": math.Ceil, "cos": math.Cos, "cosh": math.Cosh, "erf": math.Erf, "erfc": math.Erfc,
	"exp": math.Exp, "exp2": math.Exp2, "expm1": math.Expm1, "fabs": math.Abs, "floor": math.Floor,
	"j0": math.J0, "j1": math.J1, "log": math.Log, "log10": math.Log10, "log1p": math.Log1p, "log2": math.Log2,
	"logb": math.Logb, "rint": math.RoundToEven, "round": math.Round, "sin": math.Sin, "sinh": math.Sinh,
	"sqrt": math.Sqrt, "tan": math.Tan, "tanh": math.Tanh, "tgamma": math.Gamma, "trunc": math.Trunc,
	"y0": math.Y0, "y1": math.Y1,
	"lgamma": func(x float64) float64 {
		value, _ := math.Lgamma(x)
		return value
	},
}

var binaryFunctions = map[string]func(float64, float64) float64{
	"atan2": math.Atan2, "copysign": math.Copysign, "fmod": math.Mod, "hypot": math.Hypot,
	"nextafter": math.Nextafter, "pow": math.Pow, "remainder": math.Remainder,
	"nextafterf": func(x, y float64) float64 { return float64(math.Nextafter32(float32(x), float32(y))) },
	"min":        func(x, y float64) float64 { return min(x, y) },
	"max":        func(x, y float64) float64 { return max(x, y) },
}

func callNative(call *ir.Expr, operands [3]int64) int64 {
	t := call.Type
	x, y, z := decodeFloat(t, operands[0]), decodeFloat(t, operands[1]), decodeFloat(t, operands[2])
	switch call.Name {
	case "float32bits", "float32frombits", "float64bits", "float64frombits":
		return operands[0]
	case "leading_zeros":
		return int64(bits.LeadingZeros64(uint64(operands[0])))
	case "ones_count":
		return int64(bits.OnesCount64(uint64(operands[0])))
	case "multiply_high":
		high, _ := bits.Mul64(uint64(operands[0]), uint64(operands[1]))
		return int64(high)
	case "fma":
		return encodeFloat(t, math.FMA(x, y, z))
	case "ldexp":
		return encodeFloat(t, math.Ldexp(x, int(operands[1])))
	case "jn":
		return encodeFloat(t, math.Jn(int(operands[0]), y))
	case "yn":
		return encodeFloat(t, math.Yn(int(operands[0]), y))
	}
	// The name of a float32 function ends in an additional f.
	for _, name := range [...]string{call.Name, strings.TrimSuffix(call.Name, "f")} {
		if function := unaryFunctions[name]; function != nil {
			return encodeFloat(t, function(x))
		}
		if function := binaryFunctions[name]; function != nil {
			return encodeFloat(t, function(x, y))
		}
	}
	panic("interpreter: unknown native function " + call.Name)
}
