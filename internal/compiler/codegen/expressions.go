package codegen

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/skein/skein/internal/compiler/ir"
)

var operators = map[ir.Op]string{
	ir.Neg: "-", ir.Not: "!", ir.Address: "&", ir.Deref: "*",
	ir.Add: "+", ir.Sub: "-", ir.Mul: "*", ir.Div: "/", ir.Rem: "%", ir.And: "&", ir.Or: "|", ir.Shr: ">>",
	ir.Equal: "==", ir.Less: "<", ir.LessEqual: "<=", ir.LogicalAnd: "&", ir.LogicalOr: "|", ir.Offset: "+",
}

// wrappingFunctions implement Go's integer operations in support.h, with a suffix for each type.
var wrappingFunctions = map[ir.Op]string{
	ir.Neg: "neg", ir.Complement: "not", ir.Add: "add", ir.Sub: "sub", ir.Mul: "mul", ir.Div: "div", ir.Rem: "rem",
	ir.And: "and", ir.Or: "or", ir.Xor: "xor", ir.Shl: "shl", ir.Shr: "shr",
}

// format returns text for e that binds as tightly as a name.
func (p *functionPrinter) format(e *ir.Expr) string {
	operands := make([]string, len(e.Args))
	for i, operand := range e.Args {
		operands[i] = p.format(operand)
	}
	formatCall := func(name string) string { return name + "(" + strings.Join(operands, ", ") + ")" }
	if name := wrappingFunctions[e.Op]; name != "" && e.Type.IsInteger() && !e.NoWrap {
		return formatCall(name + "_" + p.formatType(e.Type))
	}
	switch e.Op {
	case ir.Const:
		return p.formatConstant(e.Type, e.Value)
	case ir.Local:
		if e.Var.Space == ir.WorkGroupSpace {
			return fmt.Sprint("GROUP_MEMORY.shared", slices.Index(p.groupVariables, e.Var))
		}
		return p.NameVariable(e.Var)
	case ir.Symbol:
		return strings.Join(append(operands, e.Name), "->")
	case ir.Member:
		return fmt.Sprintf("%s.f%d", operands[0], e.Value)
	case ir.Element:
		return fmt.Sprintf("%s.e[%s]", operands[0], operands[1])
	case ir.Intrinsic:
		return formatCall(p.resolveIntrinsic(e))
	case ir.Call:
		return formatCall(e.Function.Name)
	case ir.Convert:
		return fmt.Sprintf("((%s)%s)", p.formatType(e.Type), operands[0])
	case ir.Select:
		return fmt.Sprintf("(%s ? %s : %s)", operands[0], operands[1], operands[2])
	case ir.Neg, ir.Not, ir.Address, ir.Deref:
		return "(" + operators[e.Op] + operands[0] + ")"
	default:
	}
	text := fmt.Sprintf("(%s %s %s)", operands[0], operators[e.Op], operands[1])
	if e.Op == ir.Mul && e.Type.Kind == ir.Float {
		return "ROUNDED" + text
	}
	return text
}

func (g *generator) formatConstant(t *ir.Type, value int64) string {
	switch {
	case t.IsAggregate():
		return "ZERO(" + g.formatType(t) + ")"
	case t == ir.Float32:
		return "(" + strconv.FormatFloat(float64(math.Float32frombits(uint32(value))), 'x', -1, 32) + "f)"
	case t == ir.Float64:
		return "(" + strconv.FormatFloat(math.Float64frombits(uint64(value)), 'x', -1, 64) + ")"
	case !t.IsInteger():
		return strconv.FormatInt(value, 10)
	case value == math.MinInt64:
		return "((" + g.formatType(t) + ")0x8000000000000000ull)"
	}
	return fmt.Sprintf("((%s)%d)", g.formatType(t), value)
}
