package affine

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/skein/skein/internal/grid"
)

func TestFeasibilityAndRangeMatchEnumeration(t *testing.T) {
	emptyCount, provedCount := 0, 0
	for seed := range uint64(5000) {
		r := rand.New(rand.NewPCG(seed, 0))
		newRandomExpr := func() Expr {
			f := NewConstant(r.IntN(21) - 10)
			for v := range 3 {
				f = f.AddScaled(r.IntN(9)-4, NewVariable(v))
			}
			return f
		}
		s, objective := System{Bounds: slices.Repeat([]Interval{{-5, 5}}, 3)}, newRandomExpr()
		for range 1 + r.IntN(4) {
			c := newRandomExpr()
			s.Constraints = append(s.Constraints, c)
			if r.IntN(3) == 0 {
				s.Constraints = append(s.Constraints, c.Scale(-1))
			}
		}
		expected := EmptyInterval
		for p := range (grid.Box{Max: grid.Point{1, 1, 1}}).Grow(5).Points {
			pointBounds := []Interval{{p[0], p[0]}, {p[1], p[1]}, {p[2], p[2]}}
			if !slices.ContainsFunc(s.Constraints, func(c Expr) bool { return c.EvaluateBounds(pointBounds).Lo < 0 }) {
				expected = expected.ComputeHull(objective.EvaluateBounds(pointBounds))
			}
		}
		switch feasible := s.IsFeasible(nil); {
		case expected.IsEmpty():
			emptyCount++
			if !feasible {
				provedCount++
			}
		case !feasible || s.ComputeRange(objective).ComputeHull(expected) != s.ComputeRange(objective):
			t.Fatalf("seed %d: %v is feasible, and the range of %v is %v", seed, s, objective, expected)
		}
	}
	if provedCount < emptyCount*95/100 || emptyCount < 500 {
		t.Errorf("proved %d of %d empty systems", provedCount, emptyCount)
	}
}

func TestOverflowedConstraintsAreIgnored(t *testing.T) {
	overflowed := NewVariable(0).Scale(1 << 40).Scale(1 << 40)
	s := System{[]Interval{{-Inf, Inf}}, []Expr{
		overflowed.AddConstant(-5), overflowed.Scale(-1), overflowed.AddScaled(-1, overflowed).AddConstant(-1),
	}}
	if !s.IsFeasible(nil) || s.ComputeRange(overflowed).IsBounded() {
		t.Errorf("%v should stay unbounded", s)
	}
}

func TestIsFeasibleStopsWhenBudgetIsExhausted(t *testing.T) {
	// 2x - 2y = 1 has no integer solution, which only elimination shows.
	difference := NewVariable(0).Scale(2).AddScaled(-2, NewVariable(1)).AddConstant(-1)
	for work, expected := range map[int]bool{1: true, 1 << 20: false} {
		var budget Budget
		budget.Reset(work)
		system := System{[]Interval{{0, 1000}, {0, 1000}}, []Expr{difference, difference.Scale(-1)}}
		if actual := system.IsFeasible(&budget); actual != expected {
			t.Errorf("with a budget of %d, IsFeasible returned %t", work, actual)
		}
	}
}
