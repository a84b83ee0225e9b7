package passes

import (
	"slices"

	"github.com/skein/skein/internal/compiler/ir"
	"github.com/skein/skein/internal/compiler/schedule"
	"github.com/skein/skein/internal/grid"
	"github.com/skein/skein/internal/kernel"
)

// coarsen adds a function that runs several adjacent interior items, with the loop over the items inside
// the kernel's own loops. Each item keeps the order of its operations. On a CPU the items lie along a row
// and become vectors. On a GPU they lie down a column in one thread, and share its loads.
func coarsen(u *Unit) {
	if u.Schedule.CoarseningFactor == 1 {
		return
	}
	body := ir.Clone(u.items.Interior.Body)
	c := &coarsener{
		uniformity: analyzeUniformity(body, getCoarseningAxis(u.Target)),
		itemCount:  ir.NewVariable("item_count", ir.Int64),
		item:       ir.NewVariable("item", ir.Int64),
		factor:     u.Schedule.CoarseningFactor,
		expansions: map[string]*ir.Expr{},
	}
	u.items.Coarsened = u.addItemFunction("coarsened_items", useViews, c.coarsenList(body), c.itemCount)
}

func getCoarseningAxis(target schedule.Target) int {
	if target.IsGPU() {
		return grid.Axes - 2
	}
	return grid.Axes - 1
}

// isCoarseningProfitable reports whether the interior of v can be coarsened, and stands to gain.
// With fast math, the native compiler vectorizes the kernel's loops themselves.
func isCoarseningProfitable(v *kernel.Variant, target schedule.Target, interior []ir.Stmt) bool {
	axis := getCoarseningAxis(target)
	if !v.HasLoops || v.FastMath || v.Plan.IsSparse || v.Plan.Key == "" || axis < grid.Axes-v.Dims ||
		len(v.WorkGroupLoops)+len(v.Reductions)+v.Plan.RegionCheckBoxCount+len(v.Plan.Ghosts) > 0 ||
		slices.ContainsFunc(v.Vars, preventsExpansion) || ir.Contains[*ir.Check](interior) ||
		slices.ContainsFunc(v.Accesses, func(a *ir.Access) bool { return a.Kind > ir.Store }) {
		return false
	}
	variations := analyzeUniformity(interior, axis)
	for s := range variations.divergent {
		if ir.Contains[*ir.Loop]([]ir.Stmt{s}) {
			return false
		}
	}
	sharesLoads := false
	for _, loop := range listStatements[*ir.Loop](interior) {
		for _, a := range listStatements[*ir.Access]([]ir.Stmt{loop}) {
			address := variations.classifyAddress(a)
			if address == varying && !target.IsGPU() {
				return false // this would need gathers, and a memory stream for each item
			}
			sharesLoads = sharesLoads || a.Kind == ir.Load && address == uniform
		}
	}
	return sharesLoads || !target.IsGPU()
}

// preventsExpansion reports whether v cannot have a copy for each item. An item with a longer array can vectorize that.
func preventsExpansion(v *ir.Var) bool {
	const maxArrayLength, maxBytes = 4, 64
	return v.Escapes || v.Type.Kind == ir.Pointer || v.Type.Kind == ir.Array && v.Type.Len > maxArrayLength ||
		v.Type.Size > maxBytes
}

type coarsener struct {
	*uniformity
	itemCount, item *ir.Expr
	factor          int
	// expansions has the array, with an element for each item, of each varying variable or field.
	expansions map[string]*ir.Expr
}

// coarsenList transforms statements that all items reach together.
func (c *coarsener) coarsenList(list []ir.Stmt) (coarsened []ir.Stmt) {
	// pending has statements for each item, which will share one loop.
	var pending []ir.Stmt
	flush := func() {
		if len(pending) > 0 {
			coarsened = append(coarsened, c.newItemLoop(pending))
			pending = nil
		}
	}
	for _, s := range list {
		if c.isPerItem(s) {
			pending = append(pending, s)
			continue
		}
		if ir.AssignedTarget(s) == nil || mustFollow(s, pending) {
			flush()
		}
		for _, body := range ir.Bodies(s) {
			*body = c.coarsenList(*body)
		}
		coarsened = append(coarsened, s)
	}
	flush()
	return coarsened
}

// isPerItem reports whether s must run once for each item.
func (c *coarsener) isPerItem(s ir.Stmt) bool {
	if target := ir.AssignedTarget(s); target != nil {
		return c.variables[target.Root().Var] == varying
	}
	_, isStore := s.(*ir.Access)
	return isStore || c.divergent[s]
}

// mustFollow reports whether the uniform assignment s cannot move before the pending
// statements, because they need the old value or may store what it loads.
func mustFollow(s ir.Stmt, pending []ir.Stmt) bool {
	_, isLoad := s.(*ir.Access)
	isStore := func(a *ir.Access) bool { return a.Kind == ir.Store }
	return isLoad && slices.ContainsFunc(listStatements[*ir.Access](pending), isStore) ||
		slices.Contains(ir.Variables(pending), ir.AssignedTarget(s).Root().Var)
}

func (c *coarsener) newItemLoop(body []ir.Stmt) ir.Stmt {
	return &ir.For{
		Var: c.item.Var, Start: ir.NewInt(0), End: c.itemCount, Step: 1,
		Hint: ir.LoopHint{Kind: ir.VectorLoop, UnrollFactor: 8},
		Body: ir.RewriteStatements(body, c.expandStatement),
	}
}
