package access

import (
	"github.com/skein/skein/internal/compiler/affine"
	"github.com/skein/skein/internal/compiler/ir"
	"github.com/skein/skein/internal/compiler/symbolic"
	"github.com/skein/skein/internal/grid"
)

func (s *solver) convertValue(symbol *symbolic.Symbol) []guardedExpr {
	t := symbol.Type
	a, b := symbol.Args[0], symbol.Args[1]
	cases := s.allocateList()
	if symbol.IsUniform {
		value := affine.NewConstant(int(s.registers[symbol.Register]))
		if value.HasOverflowed() || t.Kind == ir.Uint && value.Const < 0 {
			return s.appendUnknown(nil, guardedExpr{}, symbolic.GetTypeRange(t))
		}
		return append(cases, guardedExpr{value: value, isExact: true})
	}
	switch symbol.Op {
	case ir.Item:
		return append(cases, guardedExpr{value: s.itemIndex[symbol.Value], isExact: true})
	case ir.Select:
		ifTrue := s.intersectDomains(s.solveValue(b), s.solveCondition(a, true))
		ifFalse := s.intersectDomains(s.solveValue(symbol.Args[2]), s.solveCondition(a, false))
		return append(ifTrue, ifFalse...)
	case symbolic.OpCountUp, symbolic.OpCountDown:
		return s.convertCounter(symbol)
	case ir.Convert, ir.Neg, ir.Complement:
		for _, operand := range s.solveValue(a) {
			if symbol.Op == ir.Complement {
				operand.value = operand.value.AddConstant(1)
			}
			if symbol.Op != ir.Convert {
				operand.value = operand.value.Scale(-1)
			}
			cases = s.appendWrapped(cases, operand, t)
		}
	case ir.Add, ir.Sub, ir.Mul, ir.Shl:
		s.forEachPair(s.solveValue(a), s.solveValue(b), func(left guardedExpr, right affine.Expr) {
			cases = s.appendWrapped(cases, s.applyOperator(symbol.Op, left, right), t)
		})
	case ir.Div, ir.Rem, ir.Shr, ir.And:
		if symbol.Op == ir.And && a.IsUniform {
			a, b = b, a
		}
		return s.convertDivision(symbol.Op, a, b)
	default:
		return s.appendUnknown(nil, guardedExpr{}, symbolic.GetTypeRange(t))
	}
	return cases
}

// applyOperator returns op(left, right) in unbounded integers. op is an addition, subtraction, product or left shift.
func (s *solver) applyOperator(op ir.Op, left guardedExpr, right affine.Expr) guardedExpr {
	result := left
	isRightConstant := len(right.Terms) == 0
	switch {
	case op == ir.Add:
		result.value = left.value.AddScaled(1, right)
	case op == ir.Sub:
		result.value = left.value.AddScaled(-1, right)
	case op == ir.Shl && isRightConstant && right.Const < 61:
		result.value = left.value.Scale(1 << right.Const)
	case op == ir.Shl:
		result.value = affine.NewConstant(affine.Inf)
	case isRightConstant:
		result.value = left.value.Scale(right.Const)
	case len(left.value.Terms) == 0:
		result.value = right.Scale(left.value.Const)
	default:
		product := affine.MultiplyIntervals(left.value.EvaluateBounds(s.bounds), right.EvaluateBounds(s.bounds))
		result.value = s.addVariable(product)
		result.isExact = false
	}
	return result
}

// negateConstraint returns the constraint that holds exactly where constraint does not.
func negateConstraint(constraint affine.Expr) affine.Expr {
	return constraint.Scale(-1).AddConstant(-1)
}

// appendWrapped appends g where its value is in the range of t, and unknowns where it overflows or underflows.
func (s *solver) appendWrapped(list []guardedExpr, g guardedExpr, t *ir.Type) []guardedExpr {
	values := g.value.EvaluateBounds(s.bounds)
	typeRange := symbolic.GetTypeRange(t)
	if !values.IsBounded() {
		return s.appendUnknown(list, g, typeRange)
	}
	if typeRange.Lo <= values.Lo && values.Hi <= typeRange.Hi {
		return append(list, g)
	}
	aboveMin := g.value.AddConstant(-typeRange.Lo)
	inRange := []affine.Expr{aboveMin}
	// An unsigned 64-bit underflow wraps to a value above every finite bound.
	underflowRange := affine.Interval{Lo: affine.Inf - 1, Hi: affine.Inf}
	if t.Size < 8 {
		belowMax := affine.NewConstant(typeRange.Hi).AddScaled(-1, g.value)
		inRange = append(inRange, belowMax)
		underflowRange = affine.Interval{Lo: max(typeRange.Lo, values.Lo+1<<t.Bits()), Hi: typeRange.Hi}
		for _, overflow := range s.appendConstrained(nil, g, negateConstraint(belowMax)) {
			list = s.appendUnknown(list, overflow, typeRange)
		}
	}
	for _, underflow := range s.appendConstrained(nil, g, negateConstraint(aboveMin)) {
		list = s.appendUnknown(list, underflow, underflowRange)
	}
	return s.appendConstrained(list, g, inRange...)
}

// division is one case of a quotient, with the corresponding remainder.
type division struct {
	quotient  guardedExpr
	remainder affine.Expr
}

type divisionKey struct {
	dividend *symbolic.Symbol
	divisor  int
	// roundsDown is set for floor division, and clear for truncation toward zero.
	roundsDown bool
}

// convertDivision returns the cases of a quotient, remainder, right shift or bitwise AND. They are exact if the
// operation is equivalent to a division or remainder of a by a positive uniform value.
func (s *solver) convertDivision(op ir.Op, a, b *symbolic.Symbol) (cases []guardedExpr) {
	key := divisionKey{dividend: a, roundsDown: op == ir.Shr || op == ir.And}
	operand := -1
	if b.IsUniform {
		operand = int(s.registers[b.Register])
	}
	switch {
	case operand < 0 || operand >= affine.Inf-1:
	case op == ir.Shr && operand < 61:
		key.divisor = 1 << operand
	case op == ir.And && operand&(operand+1) == 0:
		key.divisor = operand + 1
	case !key.roundsDown:
		key.divisor = operand
	}
	if key.divisor == 0 {
		s.forEachPair(s.solveValue(a), s.solveValue(b), func(left guardedExpr, right affine.Expr) {
			bounds := boundDivision(op, a.Type, left.value.EvaluateBounds(s.bounds), right.EvaluateBounds(s.bounds))
			cases = s.appendUnknown(cases, left, bounds)
		})
		return cases
	}
	for _, d := range s.solveDivision(key) {
		result := d.quotient
		if op == ir.Rem || op == ir.And {
			result.value = d.remainder
		}
		cases = append(cases, result)
	}
	return cases
}

// boundDivision returns bounds on a quotient, remainder, right shift or bitwise AND with operands in a and b.
func boundDivision(op ir.Op, t *ir.Type, a, b affine.Interval) affine.Interval {
	switch {
	case op == ir.And && b.Lo >= 0:
		return affine.Interval{Hi: b.Hi}
	case op == ir.Rem && a.Lo >= 0 && b.Lo >= 0:
		return affine.Interval{Hi: min(a.Hi, b.Hi)}
	case a.Lo >= 0 && (op != ir.Div || b.Lo >= 0):
		return affine.Interval{Hi: a.Hi}
	}
	return symbolic.GetTypeRange(t)
}

// solveDivision returns the cases of the division key. The cache makes a/d and a%d share their variables, so that the
// pair is known to determine a.
func (s *solver) solveDivision(key divisionKey) []division {
	if cached, ok := s.divisionCache[key]; ok {
		return cached
	}
	var cases []division
	for _, dividend := range s.solveValue(key.dividend) {
		if key.roundsDown {
			cases = s.appendDivision(cases, dividend, key.divisor, 0)
			continue
		}
		for _, nonNegative := range s.appendConstrained(nil, dividend, dividend.value) {
			cases = s.appendDivision(cases, nonNegative, key.divisor, 0)
		}
		for _, negative := range s.appendConstrained(nil, dividend, negateConstraint(dividend.value)) {
			cases = s.appendDivision(cases, negative, key.divisor, 1-key.divisor)
		}
	}
	s.divisionCache[key] = cases
	return cases
}

// appendDivision appends the cases of dividend/divisor with a remainder in [minRemainder, minRemainder+divisor).
// Up to maxEnumeratedQuotients quotients, as in a periodic boundary, become one case each.
func (s *solver) appendDivision(list []division, dividend guardedExpr, divisor, minRemainder int) []division {
	const maxEnumeratedQuotients = 3
	values := s.computeRange(dividend)
	if values.IsEmpty() {
		return list
	}
	maxRemainder := minRemainder + divisor - 1
	quotients := affine.Interval{Lo: -affine.Inf, Hi: affine.Inf}
	if values.Lo > -affine.Inf {
		quotients.Lo = min(grid.FloorDiv(values.Lo-minRemainder, divisor), affine.Inf-1)
	}
	if values.Hi < affine.Inf {
		quotients.Hi = grid.FloorDiv(values.Hi-minRemainder, divisor)
	}
	addCase := func(quotient, remainder affine.Expr, constraints ...affine.Expr) {
		unconstrained := guardedExpr{quotient, dividend.guard, dividend.isExact}
		for _, constrained := range s.appendConstrained(nil, unconstrained, constraints...) {
			list = append(list, division{constrained, remainder})
		}
	}
	if values.IsBounded() && quotients.Hi-quotients.Lo < maxEnumeratedQuotients {
		for q := quotients.Lo; q <= quotients.Hi; q++ {
			quotient := affine.NewConstant(q)
			remainder := dividend.value.AddScaled(-divisor, quotient)
			aboveMin := remainder.AddConstant(-minRemainder)
			belowMax := remainder.Scale(-1).AddConstant(maxRemainder)
			addCase(quotient, remainder, aboveMin, belowMax)
		}
		return list
	}
	quotient := s.addVariable(quotients)
	remainder := s.addVariable(affine.Interval{Lo: minRemainder, Hi: maxRemainder})
	equation := dividend.value.AddScaled(-divisor, quotient).AddScaled(-1, remainder)
	addCase(quotient, remainder, equation, equation.Scale(-1))
	return list
}

// convertCounter returns the cases of a loop counter as start + step·trip, where trip is a new variable.
func (s *solver) convertCounter(counter *symbolic.Symbol) []guardedExpr {
	typeRange := symbolic.GetTypeRange(counter.Type)
	step := 0
	if counter.Args[1].IsUniform {
		step = int(s.registers[counter.Args[1].Register])
	}
	if step <= 0 || step >= affine.Inf {
		return s.appendUnknown(nil, guardedExpr{}, typeRange)
	}
	// Multiplying by direction reduces a decreasing counter to an increasing one.
	direction := 1
	maxValue := typeRange.Hi
	if counter.Op == symbolic.OpCountDown {
		direction = -1
		maxValue = -typeRange.Lo
	}
	isInclusive := counter.Value == 1
	cases := s.allocateList()
	starts, limits := s.solveValue(counter.Args[0]), s.solveValue(counter.Args[2])
	s.forEachPair(starts, limits, func(start guardedExpr, limit affine.Expr) {
		last := limit.Scale(direction).AddConstant(int(counter.Value) - 1)
		maxLast := last.EvaluateBounds(s.bounds).Hi
		// If the last increment can overflow, the counter wraps around and the loop continues.
		if (step > 1 || isInclusive) && (maxLast >= affine.Inf || maxLast+step > maxValue) {
			cases = s.appendUnknown(cases, start, typeRange)
			return
		}
		distance := last.AddScaled(-direction, start.value)
		maxTrip := distance.EvaluateBounds(s.bounds).Hi
		if maxTrip < 0 {
			return
		}
		if maxTrip < affine.Inf {
			maxTrip /= step
		}
		trip := s.addVariable(affine.Interval{Hi: maxTrip})
		start.value = start.value.AddScaled(direction*step, trip)
		cases = s.appendConstrained(cases, start, distance.AddScaled(-step, trip))
	})
	return cases
}
