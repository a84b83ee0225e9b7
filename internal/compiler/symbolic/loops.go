package symbolic

import (
	"slices"

	"github.com/skein/skein/internal/compiler/ir"
)

// loopEffects summarizes the assignments and breaks of a loop.
type loopEffects struct {
	// targets contains the l-values that the loop may modify.
	targets          []*ir.Expr
	assignmentCounts map[*ir.Var]int
	// hasBreak is set if the loop can exit other than through its condition.
	hasBreak bool
}

// induction is a recognized induction variable.
type induction struct {
	variable *ir.Var
	counter  *Symbol
	// isOnlyCondition is set if the loop condition is only the comparison of variable with its limit.
	isOnlyCondition bool
}

// executeLoop executes one iteration that represents all of them. The induction variable, if any, is a counter
// symbol, and every other modified l-value is unknown.
func (x *executor) executeLoop(loop *ir.Loop) {
	st := x.symbols
	entry := x.state
	effects := x.collectLoopEffects(loop)
	invalidateTargets := func(path *pathCondition) *state {
		x.state = entry.cloneWithPath(path)
		for _, target := range effects.targets {
			if x.state.vars[target.Root().Var] != nil {
				x.assignValue(target, st.newUnknown(target.Type))
			}
		}
		return x.state
	}
	newUnknownPath := func() *pathCondition { return entry.path.addCondition(st.newUnknown(ir.Boolean)) }
	breakCounts := make([]int, len(x.openBlocks))
	for i, open := range x.openBlocks {
		breakCounts[i] = len(open.breaks)
	}

	lastInvariantID := st.lastID
	invalidateTargets(newUnknownPath())
	x.executeStatements(loop.Head)
	cond := x.evaluateExpr(loop.Cond)
	if iv := x.findInduction(loop, entry, cond, effects, lastInvariantID); iv == nil {
		x.state.path = x.state.path.addCondition(cond)
	} else {
		if iv.isOnlyCondition && !effects.hasBreak {
			x.state.path = entry.path
		}
		// See Symbol.IsIterationMarker.
		x.state.path = x.state.path.addCondition(st.makeCondition(ir.Equal, iv.counter, iv.counter))
		x.state.vars[iv.variable] = iv.counter
		if group := x.workGroupLoop; group != nil && slices.Contains(group.Loop.Counters, iv.variable) {
			group.LocalIndices = append(group.LocalIndices, iv.counter)
		}
	}
	x.executeStatements(loop.Body)
	x.executeStatements(loop.Post)

	// No state outside the loop may refer to the symbols of a single iteration.
	exitPath := entry.path
	for i, open := range x.openBlocks {
		if len(open.breaks) > breakCounts[i] {
			open.breaks = append(open.breaks[:breakCounts[i]], invalidateTargets(newUnknownPath()))
			exitPath = newUnknownPath()
		}
	}
	invalidateTargets(exitPath)
}

func (x *executor) collectLoopEffects(loop *ir.Loop) loopEffects {
	effects := loopEffects{assignmentCounts: map[*ir.Var]int{}}
	ir.Walk([]ir.Stmt{loop}, func(s ir.Stmt) {
		switch s := s.(type) {
		case *ir.Assign:
			// A store at a variable index may modify the whole array.
			target := s.Target
			for e := target; e.Op == ir.Member || e.Op == ir.Element; e = e.Args[0] {
				if e.Op == ir.Element && e.Args[1].Op != ir.Const {
					target = e.Args[0]
				}
			}
			effects.targets = append(effects.targets, target)
			effects.assignmentCounts[target.Root().Var]++
		case *ir.Exit:
			effects.hasBreak = effects.hasBreak || x.findOpenBlock(s.Block) != nil
		}
	})
	return effects
}

// findInduction returns the variable that only the last statement of loop.Post modifies, by a loop-invariant step,
// and that cond compares with a loop-invariant limit; or nil. Symbols with IDs up to lastInvariantID precede the loop.
func (x *executor) findInduction(
	loop *ir.Loop, entry *state, cond *Symbol, effects loopEffects, lastInvariantID int,
) *induction {
	if len(loop.Post) == 0 {
		return nil
	}
	increment, ok := loop.Post[len(loop.Post)-1].(*ir.Assign)
	if !ok || increment.Target.Op != ir.Local || !increment.Target.Type.IsInteger() {
		return nil
	}
	v := increment.Target.Var
	next := increment.Value
	if entry.vars[v] == nil || effects.assignmentCounts[v] != 1 {
		return nil
	}
	if next.Op != ir.Add && next.Op != ir.Sub || next.Args[0].Var != v {
		return nil
	}
	x.isSpeculative = true
	step := x.evaluateExpr(next.Args[1])
	x.isSpeculative = false

	comparison := cond
	for comparison.Op == ir.LogicalAnd || comparison.Op == ir.Select && comparison.Args[2] == comparison.Args[0] {
		comparison = comparison.Args[0]
	}
	if comparison.Op != ir.Less && comparison.Op != ir.LessEqual {
		return nil
	}
	counter := Definition{Op: OpCountUp, Type: v.Type}
	compared, limit := comparison.Args[0], comparison.Args[1]
	if next.Op == ir.Sub {
		counter.Op = OpCountDown
		compared, limit = limit, compared
	}
	if comparison.Op == ir.LessEqual {
		counter.Value = 1
	}
	if compared != x.state.vars[v] || max(step.MaxVariableID, limit.MaxVariableID) > lastInvariantID {
		return nil
	}
	counter.Args = [3]*Symbol{entry.vars[v], step, limit}
	return &induction{v, x.symbols.newSymbol(counter), comparison == cond}
}
