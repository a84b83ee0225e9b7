package passes

import (
	"slices"

	"github.com/skein/skein/internal/compiler/ir"
)

// predicateLoops removes bounds checks from loops whose bounds come from data, as over a row of a sparse
// matrix. If each iteration begins by indexing buffers with the counter, the loop can stop at the least of
// its bound and their sizes, and has failed if that was too early. The result is a counted loop.
func predicateLoops(u *Unit) {
	if len(u.Variant.WorkGroupLoops) > 0 || u.Variant.Plan.RegionCheckBoxCount > 0 {
		return
	}
	for _, function := range u.itemFunctions {
		function.Body = ir.RewriteStatements(function.Body, func(loop *ir.Loop) []ir.Stmt {
			counter := findCounter(loop)
			if counter == nil {
				return []ir.Stmt{loop}
			}
			checks := findLeadingChecks(loop.Body, counter)
			if len(checks) == 0 {
				return []ir.Stmt{loop}
			}
			return ir.Build(func(b *ir.Builder) { u.buildPredicatedLoop(b, function, loop, counter.Read(), checks) })
		})
	}
}

func (u *Unit) buildPredicatedLoop(
	b *ir.Builder,
	function *itemFunction,
	loop *ir.Loop,
	counter *ir.Expr,
	checks []*ir.Check,
) {
	body := ir.RewriteStatements(loop.Body, func(check *ir.Check) []ir.Stmt {
		if slices.Contains(checks, check) {
			return nil
		}
		return []ir.Stmt{check}
	})
	b.Append(loop.Head...)
	end, index := loop.Cond.Args[1], counter.ConvertTo(ir.Int64)
	limit := end.ConvertTo(ir.Int64)
	for _, check := range checks {
		limit = limit.Min(check.Len)
	}
	limit = b.Declare("limit", ir.NewSelect(index.LessThan(0), index, limit))
	if streams := u.findStreams(function, body, counter.Var); len(streams) > 0 {
		u.stripMine(b, counter, limit, body, streams)
	} else {
		b.ForRemaining(counter, limit, 1, func() { b.Append(body...) })
	}
	b.If(counter.LessThan(end).MarkUnlikely(), func() {
		for _, check := range checks {
			b.Append(newBoundsCheck(check, index))
		}
	})
}

// newBoundsCheck returns a copy of check for another index.
func newBoundsCheck(check *ir.Check, index *ir.Expr) *ir.Check {
	result := *check
	result.Index = index
	result.Conds = []*ir.Expr{ir.NewInt(0).AtMost(index), index.LessThan(check.Len)}
	return &result
}

// findCounter returns the variable that loop increments by one up to an invariant bound, or nil.
func findCounter(loop *ir.Loop) *ir.Var {
	condition := loop.Cond
	if len(loop.Post) != 1 || condition.Op != ir.Less || condition.Args[0].Op != ir.Local ||
		condition.Args[0].Type.Kind != ir.Int {
		return nil
	}
	counter := condition.Args[0].Var
	increment, ok := loop.Post[0].(*ir.Assign)
	if !ok || increment.Target.Var != counter || increment.Value.Op != ir.Add || increment.Value.Args[0].Var != counter ||
		!increment.Value.Args[1].IsConstant(1) || !hasInvariantBound(loop, counter) {
		return nil
	}
	return counter
}

// hasInvariantBound reports whether only loop.Post changes counter, and loop.Head and the bound are loop invariant.
func hasInvariantBound(loop *ir.Loop, counter *ir.Var) bool {
	assignedInBody := countAssignments(loop.Body)
	// A target with no variable is behind a pointer.
	if assignedInBody[counter] > 0 || assignedInBody[nil] > 0 {
		return false
	}
	isVariant := map[*ir.Var]bool{counter: true}
	for variable := range assignedInBody {
		isVariant[variable] = true
	}
	for _, s := range loop.Head {
		if target := ir.AssignedTarget(s); target != nil {
			if target.Op != ir.Local || assignedInBody[target.Var] > 0 || target.Var == counter {
				return false
			}
			isVariant[target.Var] = true
		}
	}
	varies := func(e *ir.Expr) bool {
		return e.ContainsFunc(func(part *ir.Expr) bool { return part.Op == ir.Deref || isVariant[part.Var] })
	}
	writesBuffers := slices.ContainsFunc(listStatements[*ir.Access](loop.Body), func(a *ir.Access) bool {
		return a.Kind == ir.Store || a.Kind == ir.Update
	})
	for _, statement := range loop.Head {
		var inputs []*ir.Expr
		switch s := statement.(type) {
		case *ir.Check:
			inputs = s.Conds
		case *ir.Assign:
			inputs = []*ir.Expr{s.Value}
		case *ir.Access:
			if writesBuffers || s.Kind != ir.Load {
				return false
			}
			inputs = append([]*ir.Expr{s.Handle}, s.Index...)
		default:
			return false
		}
		if slices.ContainsFunc(inputs, varies) {
			return false
		}
		if target := ir.AssignedTarget(statement); target != nil {
			delete(isVariant, target.Var)
		}
	}
	return !varies(loop.Cond.Args[1])
}

// counterCopies is the set of variables that hold the value of a loop's counter.
type counterCopies map[*ir.Var]bool

// update applies an assignment or a load to the set.
func (copies counterCopies) update(s ir.Stmt) {
	target := ir.AssignedTarget(s)
	if target == nil || target.Op != ir.Local {
		return
	}
	isCopy := false
	if assignment, ok := s.(*ir.Assign); ok {
		source := assignment.Value
		if source.Op == ir.Convert && source.Type == ir.Int64 {
			source = source.Args[0]
		}
		isCopy = copies[source.Var]
	}
	copies[target.Var] = isCopy
}

// findLeadingChecks returns the checks of counter against buffer sizes that an
// iteration makes before it can fail in another way, store or leave.
func findLeadingChecks(body []ir.Stmt, counter *ir.Var) (checks []*ir.Check) {
	copies := counterCopies{counter: true}
	for len(body) > 0 {
		statement := body[0]
		body = body[1:]
		switch s := statement.(type) {
		case *ir.Block:
			body = slices.Concat(s.Body, body)
		case *ir.Check:
			if s.Index == nil || !copies[s.Index.Var] || s.Len.Op != ir.Size || findFixedSlot(s.Len.Args[0]) < 0 {
				return checks
			}
			checks = append(checks, s)
		default:
			if ir.AssignedTarget(s) == nil {
				return checks
			}
			copies.update(s)
		}
	}
	return checks
}
