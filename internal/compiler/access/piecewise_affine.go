package access

import (
	"slices"
	"sync"

	"github.com/skein/skein/internal/compiler/affine"
	"github.com/skein/skein/internal/compiler/ir"
	"github.com/skein/skein/internal/compiler/symbolic"
	"github.com/skein/skein/internal/grid"
)

// guardedExpr is one case of a piecewise affine function: value applies where all constraints of guard hold. The cases
// of a symbol together cover every execution. The cases of a condition use only guard.
type guardedExpr struct {
	value affine.Expr
	guard []affine.Expr
	// isExact is set if every point that satisfies guard occurs in an execution.
	isExact bool
}

// maxCaseCount is the number of cases above which a symbol is approximated by a single inexact case.
const maxCaseCount = 48

// phaseWorkLimit bounds each phase of a launch's analysis to a few tenths of a second. Beyond it, conditions that
// need variable elimination are ignored, so regions become larger and runtime checks remain in the generated code.
const phaseWorkLimit = 1 << 25

var (
	// exactUniverse is the domain of a condition that always holds.
	exactUniverse = []guardedExpr{{isExact: true}}
	// approximateUniverse is the domain of a condition that may hold anywhere.
	approximateUniverse = []guardedExpr{{}}

	itemVariables = [...]affine.Expr{affine.NewVariable(0), affine.NewVariable(1), affine.NewVariable(2)}
)

// solver converts the symbols of one launch to piecewise affine functions. Its first grid.Axes variables are the item
// index. The others are loop trip numbers, quotients, remainders and unknowns.
type solver struct {
	registers []int64
	// bounds contains the range of each variable.
	bounds []affine.Interval
	budget affine.Budget

	valueCache     map[*symbolic.Symbol][]guardedExpr
	conditionCache map[conditionKey][]guardedExpr
	divisionCache  map[divisionKey][]division
	// scratchBounds is the storage of buildSystem, and arena that of allocateList.
	scratchBounds []affine.Interval
	arena         []guardedExpr

	// itemIndex is the value of the item index. In a work-group loop the first variables are the local index instead.
	itemIndex [grid.Axes]affine.Expr
	// groupUniformVariables lists the variables that are equal for all work-items of a work-group: those created
	// while currentSymbol depends on no variable after lastOuterID.
	groupUniformVariables []int
	lastOuterID           int
	currentSymbol         *symbolic.Symbol
}

type conditionKey struct {
	cond    *symbolic.Symbol
	outcome bool
}

var solverPool = sync.Pool{New: func() any {
	return &solver{
		bounds:         make([]affine.Interval, grid.Axes),
		valueCache:     map[*symbolic.Symbol][]guardedExpr{},
		conditionCache: map[conditionKey][]guardedExpr{},
		divisionCache:  map[divisionKey][]division{},
	}
}}

// acquireSolver returns a pooled solver for a launch over items whose uniform values are registers.
func acquireSolver(registers []int64, items grid.Box) *solver {
	s := solverPool.Get().(*solver)
	s.registers = registers
	s.bounds = s.bounds[:grid.Axes]
	setItemBounds(s.bounds, items)
	s.budget.Reset(phaseWorkLimit)
	s.itemIndex = itemVariables
	s.groupUniformVariables = nil
	s.lastOuterID = -1
	return s
}

// releaseSolver returns s to the pool, which invalidates all lists that s has returned.
func releaseSolver(s *solver) {
	clear(s.valueCache)
	clear(s.conditionCache)
	clear(s.divisionCache)
	clear(s.arena)
	s.arena = s.arena[:0]
	solverPool.Put(s)
}

func setItemBounds(bounds []affine.Interval, items grid.Box) {
	for axis := range grid.Axes {
		bounds[axis] = affine.Interval{Lo: items.Min[axis], Hi: items.Max[axis] - 1}
	}
}

func getItemBox(bounds []affine.Interval) (items grid.Box) {
	for axis := range grid.Axes {
		items.Min[axis], items.Max[axis] = bounds[axis].Lo, bounds[axis].Hi+1
	}
	return items
}

// allocateList returns an empty list with capacity 1, which is enough for most symbols, from s.arena.
func (s *solver) allocateList() []guardedExpr {
	index := len(s.arena)
	s.arena = append(s.arena, guardedExpr{})
	return s.arena[index : index : index+1]
}

func (s *solver) addVariable(bounds affine.Interval) affine.Expr {
	if s.currentSymbol != nil && s.currentSymbol.MaxVariableID <= s.lastOuterID {
		s.groupUniformVariables = append(s.groupUniformVariables, len(s.bounds))
	}
	s.bounds = append(s.bounds, bounds)
	return affine.NewVariable(len(s.bounds) - 1)
}

// buildSystem returns the domain of g. Its bounds are valid until the next call.
func (s *solver) buildSystem(g guardedExpr) affine.System {
	s.scratchBounds = append(s.scratchBounds[:0], s.bounds...)
	return affine.System{Bounds: s.scratchBounds, Constraints: g.guard}
}

// computeRange returns bounds on g.value over the domain of g.
func (s *solver) computeRange(g guardedExpr) affine.Interval {
	system := s.buildSystem(g)
	if !system.TightenBounds() {
		return affine.EmptyInterval
	}
	return system.ComputeRange(g.value)
}

// appendConstrained adds constraints to the guard of g and appends g to list, unless its domain is provably empty.
func (s *solver) appendConstrained(list []guardedExpr, g guardedExpr, constraints ...affine.Expr) []guardedExpr {
	const maxConstraintsOverBudget = 8
	isNarrowed := false
	for _, constraint := range constraints {
		values := constraint.EvaluateBounds(s.bounds)
		isOverBudget := s.budget.IsExhausted() && len(g.guard) >= maxConstraintsOverBudget
		switch {
		case constraint.HasOverflowed(), values.Lo < 0 && values.Hi >= 0 && isOverBudget:
			g.isExact = false
		case values.Hi < 0:
			return list
		case values.Lo < 0 && !slices.ContainsFunc(g.guard, constraint.Equal):
			g.guard = append(slices.Clip(g.guard), constraint)
			isNarrowed = true
		}
	}
	if isNarrowed && !s.buildSystem(g).IsFeasible(&s.budget) {
		return list
	}
	return append(list, g)
}

// appendUnknown appends an inexact case with the guard of g, whose value is a new variable within bounds.
func (s *solver) appendUnknown(list []guardedExpr, g guardedExpr, bounds affine.Interval) []guardedExpr {
	if bounds.IsEmpty() {
		return list
	}
	return append(list, guardedExpr{value: s.addVariable(bounds), guard: g.guard})
}

// widenToInterval returns a single unknown whose range contains the values of all cases of list.
func (s *solver) widenToInterval(list []guardedExpr) []guardedExpr {
	bounds := affine.EmptyInterval
	for _, g := range list {
		bounds = bounds.ComputeHull(s.computeRange(g))
	}
	return s.appendUnknown(nil, guardedExpr{}, bounds)
}

// forEachPair calls yield for each feasible pair of a case of lefts and a case of rights. The argument left has the
// left case's value and the guards of both.
func (s *solver) forEachPair(lefts, rights []guardedExpr, yield func(left guardedExpr, right affine.Expr)) {
	pair := make([]guardedExpr, 0, 1)
	for _, left := range lefts {
		for _, right := range rights {
			combined := guardedExpr{left.value, left.guard, left.isExact && right.isExact}
			pair = s.appendConstrained(pair[:0], combined, right.guard...)
			if len(pair) > 0 {
				yield(pair[0], right.value)
			}
		}
	}
}

// intersectDomains returns the cases of list, restricted to the union of domains.
func (s *solver) intersectDomains(list, domains []guardedExpr) []guardedExpr {
	if len(domains) == 1 && domains[0].isExact && domains[0].guard == nil {
		return slices.Clip(list)
	}
	result := s.allocateList()
	s.forEachPair(list, domains, func(g guardedExpr, _ affine.Expr) { result = append(result, g) })
	return result
}

// solveCondition returns domains that cover the points at which cond equals outcome. It caches the result.
func (s *solver) solveCondition(cond *symbolic.Symbol, outcome bool) []guardedExpr {
	key := conditionKey{cond, outcome}
	if cached, ok := s.conditionCache[key]; ok {
		return cached
	}
	domains := slices.Clip(s.convertCondition(cond, outcome))
	if len(domains) > maxCaseCount {
		domains = approximateUniverse
	}
	s.conditionCache[key] = domains
	return domains
}

func (s *solver) convertCondition(cond *symbolic.Symbol, outcome bool) []guardedExpr {
	a, b := cond.Args[0], cond.Args[1]
	// solveBranch returns the domains in which a equals branch and operand equals operandOutcome.
	solveBranch := func(branch bool, operand *symbolic.Symbol, operandOutcome bool) []guardedExpr {
		return s.intersectDomains(s.solveCondition(a, branch), s.solveCondition(operand, operandOutcome))
	}
	switch {
	case cond.IsUniform && (s.registers[cond.Register] != 0) == outcome:
		return exactUniverse
	case cond.IsUniform:
		return nil
	case cond.Op == ir.Not:
		return s.solveCondition(a, !outcome)
	case cond.Op == ir.LogicalAnd && outcome, cond.Op == ir.LogicalOr && !outcome:
		return solveBranch(outcome, b, outcome)
	case cond.Op == ir.LogicalAnd, cond.Op == ir.LogicalOr:
		return append(s.solveCondition(a, outcome), s.solveCondition(b, outcome)...)
	case cond.Op == ir.Select:
		return append(solveBranch(true, b, outcome), solveBranch(false, cond.Args[2], outcome)...)
	case cond.Op == ir.Equal && a.Type == ir.Boolean:
		return append(solveBranch(true, b, outcome), solveBranch(false, b, !outcome)...)
	case cond.Op == ir.Equal, cond.Op == ir.Less, cond.Op == ir.LessEqual:
		return s.convertComparison(cond.Op, a, b, outcome)
	}
	return approximateUniverse
}

func (s *solver) convertComparison(op ir.Op, a, b *symbolic.Symbol, outcome bool) []guardedExpr {
	domains := s.allocateList()
	s.forEachPair(s.solveValue(a), s.solveValue(b), func(left guardedExpr, right affine.Expr) {
		lessOrEqual := right.AddScaled(-1, left.value)
		greaterOrEqual := lessOrEqual.Scale(-1)
		switch {
		case op == ir.Equal && outcome:
			domains = s.appendConstrained(domains, left, lessOrEqual, greaterOrEqual)
		case op == ir.Equal:
			domains = s.appendConstrained(domains, left, lessOrEqual.AddConstant(-1))
			domains = s.appendConstrained(domains, left, greaterOrEqual.AddConstant(-1))
		case op == ir.Less && outcome:
			domains = s.appendConstrained(domains, left, lessOrEqual.AddConstant(-1))
		case op == ir.Less:
			domains = s.appendConstrained(domains, left, greaterOrEqual)
		case outcome:
			domains = s.appendConstrained(domains, left, lessOrEqual)
		default:
			domains = s.appendConstrained(domains, left, greaterOrEqual.AddConstant(-1))
		}
	})
	return domains
}

// solveGuard returns domains that cover the points at which guard holds. It omits each condition that would make the
// result exceed maxCaseCount.
func (s *solver) solveGuard(guard symbolic.Guard) []guardedExpr {
	domains := approximateUniverse
	if guard.IsExact {
		domains = exactUniverse
	}
	for _, cond := range guard.Conditions {
		satisfied := s.solveCondition(cond, true)
		if s.budget.IsExhausted() && !constrainsOnlyItems(satisfied) {
			satisfied = approximateUniverse
		}
		if narrowed := s.intersectDomains(domains, satisfied); len(narrowed) <= maxCaseCount {
			domains = narrowed
		} else {
			domains = s.intersectDomains(domains, approximateUniverse)
		}
	}
	return domains
}

// constrainsOnlyItems reports whether domains has at most one case, whose guard uses only the item index.
func constrainsOnlyItems(domains []guardedExpr) bool {
	hasOtherVariable := func(e affine.Expr) bool { return len(e.Terms) > 0 && e.Terms[len(e.Terms)-1].Var >= grid.Axes }
	return len(domains) == 0 || len(domains) == 1 && !slices.ContainsFunc(domains[0].guard, hasOtherVariable)
}

// solveValue returns the cases of symbol, which is an integer or a handle. It caches the result.
func (s *solver) solveValue(symbol *symbolic.Symbol) []guardedExpr {
	if cached, ok := s.valueCache[symbol]; ok {
		return cached
	}
	enclosing := s.currentSymbol
	s.currentSymbol = symbol
	defer func() { s.currentSymbol = enclosing }()
	cases := s.convertValue(symbol)
	if len(cases) > maxCaseCount {
		cases = s.widenToInterval(cases)
	}
	s.valueCache[symbol] = cases
	return cases
}
