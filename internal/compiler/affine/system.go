package affine

import (
	"slices"

	"github.com/skein/skein/internal/grid"
)

// System is the set of integer points within Bounds that satisfy every constraint.
type System struct {
	Bounds      []Interval
	Constraints []Expr
}

// TightenBounds propagates the constraints into s.Bounds, in place, and returns false if an interval becomes empty.
// It is monotonic: narrower input bounds never produce wider output bounds.
func (s System) TightenBounds() bool {
	const maxIterations = 4
	for range maxIterations {
		changed := false
		for _, c := range s.Constraints {
			if c.HasOverflowed() {
				continue
			}
			if len(c.Terms) == 0 && c.Const < 0 {
				return false
			}
			for _, t := range c.Terms {
				remainder := c.computeUpperBound(1, s.Bounds, t.Var)
				if remainder >= Inf {
					continue
				}
				b := &s.Bounds[t.Var]
				previous := *b
				if t.Coefficient > 0 {
					b.Lo = max(b.Lo, grid.CeilDiv(-remainder, t.Coefficient))
				} else {
					b.Hi = min(b.Hi, grid.FloorDiv(remainder, -t.Coefficient))
				}
				if b.IsEmpty() {
					return false
				}
				changed = changed || *b != previous
			}
		}
		if !changed {
			break
		}
	}
	return true
}

// ComputeRange returns bounds on f over s, whose bounds must have been tightened.
func (s System) ComputeRange(f Expr) Interval {
	r := f.EvaluateBounds(s.Bounds)
	if len(f.Terms) < 2 {
		return r
	}
	// A constraint on a sum, such as x+dx < n, can bound f without bounding the individual variables.
	for _, c := range s.Constraints {
		if len(c.Terms) > 1 {
			r.Lo = max(r.Lo, f.AddScaled(-1, c).EvaluateBounds(s.Bounds).Lo)
			r.Hi = min(r.Hi, f.AddScaled(1, c).EvaluateBounds(s.Bounds).Hi)
		}
	}
	return r
}

// IsFeasible tightens the bounds of s, and returns false if it proves that s is empty. It returns true without a
// proof once budget is exhausted.
func (s System) IsFeasible(budget *Budget) bool {
	const setupWork, workPerConstraint = 20, 20
	budget.Charge(setupWork + len(s.Bounds)/4 + workPerConstraint*len(s.Constraints))
	if !s.TightenBounds() {
		return false
	}
	var rows []Expr
	involved := make([]bool, len(s.Bounds))
	for _, c := range s.Constraints {
		r := c.EvaluateBounds(s.Bounds)
		if r.Hi < 0 {
			return false
		}
		if r.Lo >= 0 {
			continue
		}
		rows = append(rows, c)
		for _, t := range c.Terms {
			involved[t.Var] = true
		}
	}
	if len(rows) < 2 {
		return true
	}
	for v, b := range s.Bounds {
		if involved[v] {
			rows = append(rows, NewVariable(v).AddConstant(-b.Lo), NewConstant(b.Hi).AddScaled(-1, NewVariable(v)))
		}
	}
	return eliminateVariables(rows, budget)
}

// eliminateVariables eliminates the variables of rows as in Pugh's Omega test: by substitution where there is an
// equation, which preserves strides and parity, and otherwise by Fourier-Motzkin elimination. It returns false if
// it derives a contradiction.
func eliminateVariables(rows []Expr, budget *Budget) bool {
	const maxRows, maxSteps = 300, 200
	for range maxSteps {
		if budget.IsExhausted() {
			return true
		}
		budget.Charge(len(rows) * (len(rows) + 8))
		var consistent bool
		rows, consistent = normalizeRows(rows)
		if !consistent {
			return false
		}
		if len(rows) < 2 || len(rows) > maxRows {
			return true
		}
		equation, found, consistent := findEquation(rows)
		switch {
		case !consistent:
			return false
		case found:
			substituteEquation(rows, equation)
		default:
			rows = projectOutVariable(rows, chooseVariable(rows))
		}
	}
	return true
}

// normalizeRows divides each row by the GCD of its coefficients, rounding the constant down, and keeps only the
// tightest of parallel rows.
func normalizeRows(rows []Expr) (_ []Expr, consistent bool) {
	tightest := rows[:0]
	for _, row := range rows {
		if row.HasOverflowed() || len(row.Terms) == 0 && row.Const >= 0 {
			continue
		}
		if len(row.Terms) == 0 {
			return nil, false
		}
		factor := 0
		for _, t := range row.Terms {
			factor = gcd(factor, abs(t.Coefficient))
		}
		if factor > 1 {
			row = Expr{slices.Clone(row.Terms), grid.FloorDiv(row.Const, factor)}
			for i := range row.Terms {
				row.Terms[i].Coefficient /= factor
			}
		}
		isParallel := func(other Expr) bool { return slices.Equal(other.Terms, row.Terms) }
		if i := slices.IndexFunc(tightest, isParallel); i >= 0 {
			tightest[i].Const = min(tightest[i].Const, row.Const)
		} else {
			tightest = append(tightest, row)
		}
	}
	return tightest, true
}

// findEquation searches rows for a pair e >= 0 and -e >= 0. consistent is false if two opposite rows contradict
// each other.
func findEquation(rows []Expr) (equation Expr, found, consistent bool) {
	opposite := func(a, b Term) bool { return a.Var == b.Var && a.Coefficient == -b.Coefficient }
	for i, a := range rows {
		for _, b := range rows[:i] {
			if a.Const+b.Const > 0 || !slices.EqualFunc(a.Terms, b.Terms, opposite) {
				continue
			}
			if a.Const+b.Const < 0 {
				return Expr{}, false, false
			}
			if !found || abs(findSmallestTerm(a).Coefficient) < abs(findSmallestTerm(equation).Coefficient) {
				equation, found = a, true
			}
		}
	}
	return equation, found, true
}

func findSmallestTerm(f Expr) Term {
	return slices.MinFunc(f.Terms, func(a, b Term) int { return abs(a.Coefficient) - abs(b.Coefficient) })
}

// substituteEquation solves equation = 0 for a variable with coefficient ±1 and substitutes it into rows. If there
// is none, it applies a unimodular change of variables that reduces the coefficients, as in Euclid's algorithm.
func substituteEquation(rows []Expr, equation Expr) {
	pivot := findSmallestTerm(equation)
	delta := equation.Scale(-pivot.Coefficient)
	if abs(pivot.Coefficient) > 1 {
		delta = Expr{}
		for _, t := range equation.Terms {
			if t.Var != pivot.Var {
				delta = delta.AddScaled(-(t.Coefficient / pivot.Coefficient), NewVariable(t.Var))
			}
		}
	}
	for i, row := range rows {
		rows[i] = row.AddScaled(row.Coefficient(pivot.Var), delta)
	}
}

// chooseVariable returns the next variable to eliminate. It prefers exact eliminations, then those that add the
// fewest rows.
func chooseVariable(rows []Expr) int {
	best, minCost := -1, Inf
	for _, candidate := range rows {
		for _, t := range candidate.Terms {
			var count, scaled [2]int
			for _, row := range rows {
				if c := row.Coefficient(t.Var); c != 0 {
					side := min(max(c, 0), 1)
					count[side]++
					scaled[side] += min(abs(c)-1, 1)
				}
			}
			if cost := count[0]*count[1] + scaled[0]*scaled[1]<<20; cost < minCost {
				best, minCost = t.Var, cost
			}
		}
	}
	return best
}

// projectOutVariable returns the Fourier-Motzkin projection of rows that eliminates variable v.
func projectOutVariable(rows []Expr, v int) []Expr {
	var implied []Expr
	for _, lower := range rows {
		a := lower.Coefficient(v)
		if a == 0 {
			implied = append(implied, lower)
		}
		for _, upper := range rows {
			if b := upper.Coefficient(v); a > 0 && b < 0 {
				implied = append(implied, lower.Scale(-b).AddScaled(a, upper))
			}
		}
	}
	return implied
}

func gcd(a, b int) int {
	for b != 0 {
		a, b = b, a%b
	}
	return a
}
