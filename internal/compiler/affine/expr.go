// Package affine implements affine expressions and systems of affine inequalities over the integers.
// Its results are conservative: a bound may be too wide and an empty system may be reported as feasible,
// but never the reverse.
package affine

import "slices"

// Inf represents every magnitude of at least 2^61. Arithmetic saturates at ±Inf.
const Inf = 1 << 61

// Interval is the integers from Lo to Hi, both included.
type Interval struct{ Lo, Hi int }

// IsEmpty reports whether i contains no integer.
func (i Interval) IsEmpty() bool { return i.Lo > i.Hi }

// IsBounded reports whether i.Lo and i.Hi are both finite.
func (i Interval) IsBounded() bool { return -Inf < i.Lo && i.Hi < Inf }

// ComputeHull returns the smallest interval that contains i and other.
func (i Interval) ComputeHull(other Interval) Interval {
	return Interval{min(i.Lo, other.Lo), max(i.Hi, other.Hi)}
}

// EmptyInterval is the identity of ComputeHull.
var EmptyInterval = Interval{Inf, -Inf}

// Term is Coefficient times the variable with index Var.
type Term struct{ Var, Coefficient int }

// Expr is the immutable affine expression Const + ΣTerms. Terms are sorted by variable and have nonzero
// coefficients. Used as a constraint, an Expr e means e >= 0.
type Expr struct {
	Terms []Term
	Const int
}

// NewConstant returns the constant expression c, saturated to ±Inf.
func NewConstant(c int) Expr { return Expr{Const: saturate(c)} }

// NewVariable returns the expression 1·v.
func NewVariable(v int) Expr { return Expr{Terms: cloneTerms([]Term{{v, 1}})} }

// unitTerms contains the terms -v and +v of the first 64 variables, so that most expressions need no allocation.
var unitTerms = func() (terms [64][2]Term) {
	for v := range terms {
		terms[v] = [2]Term{{v, -1}, {v, 1}}
	}
	return terms
}()

// cloneTerms returns a copy of terms that does not alias the argument.
func cloneTerms(terms []Term) []Term {
	if len(terms) == 1 && abs(terms[0].Coefficient) == 1 && terms[0].Var < len(unitTerms) {
		return unitTerms[terms[0].Var][max(terms[0].Coefficient, 0):][:1:1]
	}
	return append([]Term(nil), terms...)
}

// AddScaled returns f + factor·g.
func (f Expr) AddScaled(factor int, g Expr) Expr {
	sum := Expr{Const: addSaturating(f.Const, multiplySaturating(factor, g.Const)), Terms: f.Terms}
	if len(g.Terms) == 0 || factor == 0 {
		return sum
	}
	terms := make([]Term, 0, 8)
	remainder := f.Terms
	for _, t := range g.Terms {
		for len(remainder) > 0 && remainder[0].Var < t.Var {
			terms = append(terms, remainder[0])
			remainder = remainder[1:]
		}
		t.Coefficient = multiplySaturating(factor, t.Coefficient)
		if len(remainder) > 0 && remainder[0].Var == t.Var {
			t.Coefficient = addSaturating(t.Coefficient, remainder[0].Coefficient)
			remainder = remainder[1:]
		}
		if t.Coefficient != 0 {
			terms = append(terms, t)
		}
	}
	sum.Terms = cloneTerms(append(terms, remainder...))
	return sum
}

// Scale returns factor·f.
func (f Expr) Scale(factor int) Expr { return Expr{}.AddScaled(factor, f) }

// AddConstant returns f + c.
func (f Expr) AddConstant(c int) Expr { return f.AddScaled(1, NewConstant(c)) }

// Coefficient returns the coefficient of variable v in f, or 0.
func (f Expr) Coefficient(v int) int {
	for _, t := range f.Terms {
		if t.Var == v {
			return t.Coefficient
		}
	}
	return 0
}

// Equal reports whether f and g have equal constants and terms.
func (f Expr) Equal(g Expr) bool { return f.Const == g.Const && slices.Equal(f.Terms, g.Terms) }

// HasOverflowed reports whether a coefficient or the constant of f has saturated. Overflow propagates through
// arithmetic, and an overflowed constraint is ignored.
func (f Expr) HasOverflowed() bool {
	return isInfinite(f.Const) || slices.ContainsFunc(f.Terms, func(t Term) bool { return isInfinite(t.Coefficient) })
}

// RenameVariables returns f with each variable v replaced by rename(v). rename must be strictly increasing.
func (f Expr) RenameVariables(rename func(int) int) Expr {
	terms := make([]Term, 0, 8)
	for _, t := range f.Terms {
		terms = append(terms, Term{rename(t.Var), t.Coefficient})
	}
	return Expr{cloneTerms(terms), f.Const}
}

// EvaluateBounds returns the range of f when each variable v lies in bounds[v].
func (f Expr) EvaluateBounds(bounds []Interval) Interval {
	if f.HasOverflowed() {
		return Interval{-Inf, Inf}
	}
	return Interval{-f.computeUpperBound(-1, bounds, -1), f.computeUpperBound(1, bounds, -1)}
}

// computeUpperBound returns an upper bound of sign·f, omitting the term of skippedVar.
func (f Expr) computeUpperBound(sign int, bounds []Interval, skippedVar int) int {
	sum := sign * f.Const
	for _, t := range f.Terms {
		if t.Var == skippedVar {
			continue
		}
		bound := bounds[t.Var].Hi
		if sign*t.Coefficient < 0 {
			bound = bounds[t.Var].Lo
		}
		term := multiplySaturating(sign*t.Coefficient, bound)
		if term >= Inf || sum >= Inf {
			return Inf
		}
		sum = saturate(sum + term)
	}
	return max(sum, 1-Inf)
}

func isInfinite(a int) bool { return a >= Inf || a <= -Inf }

func saturate(a int) int { return min(max(a, -Inf), Inf) }

func addSaturating(a, b int) int {
	if isInfinite(a) || isInfinite(b) {
		return Inf
	}
	return saturate(a + b)
}

func multiplySaturating(a, b int) int {
	const maxSafeFactor = 1 << 30
	if abs(a) < maxSafeFactor && abs(b) < maxSafeFactor || a == 0 || b == 0 || abs(a) <= (Inf-1)/abs(b) {
		return a * b
	}
	if (a < 0) != (b < 0) {
		return -Inf
	}
	return Inf
}

// MultiplyIntervals returns the range of x·y for x in a and y in b.
func MultiplyIntervals(a, b Interval) Interval {
	p, q := multiplySaturating(a.Lo, b.Lo), multiplySaturating(a.Lo, b.Hi)
	r, s := multiplySaturating(a.Hi, b.Lo), multiplySaturating(a.Hi, b.Hi)
	return Interval{min(p, q, r, s, Inf-1), max(p, q, r, s, 1-Inf)}
}

func abs(a int) int { return max(a, -a) }
