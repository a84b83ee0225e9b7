package symbolic

import "github.com/skein/skein/internal/compiler/ir"

// Candidate is an expression that can be simplified for the items that satisfy the conditions of one of its Rewrites.
type Candidate struct {
	Expr     *ir.Expr
	Guard    Guard
	Rewrites []Rewrite
	// IsClamp is set if Expr is the comparison of an integer min or max.
	IsClamp bool
}

// Rewrite is a simplification that is valid where all Conditions hold.
type Rewrite struct {
	Kind       RewriteKind
	Conditions []*Symbol
}

// RewriteKind identifies the replacement of an expression.
type RewriteKind uint8

// The replacements of a condition, and of the remainder a % b or the equivalent mask.
const (
	RewriteToTrue       RewriteKind = iota + 1
	RewriteToFalse                  // false
	RewriteToDividend               // a
	RewriteToDifference             // a - b
)

// recordOperatorCandidate records the rewrites of the binary expression e, which has operands a and b and value result.
func (x *executor) recordOperatorCandidate(e *ir.Expr, result, a, b *Symbol) {
	st := x.symbols
	makeInteger := func(value int64) *Symbol { return st.makeConstant(a.Type, value) }
	dependsOnItem := !result.IsUniform && !result.IsDataDependent
	switch {
	case e.Op == ir.Equal || e.Op == ir.Less || e.Op == ir.LessEqual:
		x.recordConditionCandidate(e, result)
	case e.Op == ir.Rem && dependsOnItem:
		difference := st.applyOp(ir.Sub, a.Type, a, b)
		inFirstPeriod := []*Symbol{st.makeCondition(ir.LessEqual, makeInteger(0), a), st.makeCondition(ir.Less, a, b)}
		inSecondPeriod := []*Symbol{
			st.makeCondition(ir.Less, makeInteger(0), b),
			st.makeCondition(ir.LessEqual, b, a),
			st.makeCondition(ir.Less, difference, b),
		}
		x.recordCandidate(e, false,
			Rewrite{RewriteToDividend, inFirstPeriod}, Rewrite{RewriteToDifference, inSecondPeriod})
	case e.Op == ir.And && dependsOnItem && b.IsUniform:
		// b is a mask of low bits if b & (b+1) == 0.
		highBits := st.applyOp(ir.And, a.Type, b, st.applyOp(ir.Add, a.Type, b, makeInteger(1)))
		x.recordCandidate(e, false, Rewrite{RewriteToDividend, []*Symbol{
			st.makeCondition(ir.Equal, highBits, makeInteger(0)),
			st.makeCondition(ir.LessEqual, makeInteger(0), a),
			st.makeCondition(ir.LessEqual, a, b),
		}})
	}
}

// recordConditionCandidate records that e, whose value is cond, may be constant. A data-dependent cond is recorded
// only in a runtime check.
func (x *executor) recordConditionCandidate(e *ir.Expr, cond *Symbol) {
	if !cond.IsDataDependent || x.inCheck {
		x.recordCandidate(e, cond.IsDataDependent,
			Rewrite{RewriteToTrue, []*Symbol{cond}},
			Rewrite{RewriteToFalse, []*Symbol{x.symbols.negateCondition(cond)}})
	}
}

func (x *executor) recordCandidate(e *ir.Expr, isDataDependent bool, rewrites ...Rewrite) {
	if !x.isSpeculative && !x.symbols.tracksLoads {
		candidate := Candidate{Expr: e, Guard: x.buildGuard(isDataDependent), Rewrites: rewrites}
		x.summary.Candidates = append(x.summary.Candidates, candidate)
	}
}
