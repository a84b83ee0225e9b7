package symbolic

import (
	"slices"

	"github.com/skein/skein/internal/compiler/ir"
)

// WorkGroupLoop contains the accesses to buffers and shared variables in one loop over the work-items of a work-group.
type WorkGroupLoop struct {
	Loop *ir.WorkGroupLoop
	// LastOuterID is the ID of the last symbol that precedes the loop. Such symbols are equal for all work-items.
	LastOuterID int
	// LocalIndices contains the counters that form a work-item's index within its work-group.
	LocalIndices []*Symbol
	Sites        []Site
}

func (x *executor) executeWorkGroupLoop(loop *ir.WorkGroupLoop) {
	x.workGroupLoop = &WorkGroupLoop{Loop: loop, LastOuterID: x.symbols.lastID}
	x.executeStatements(loop.Loops)
	x.summary.WorkGroupLoops = append(x.summary.WorkGroupLoops, x.workGroupLoop)
	x.workGroupLoop = nil
}

// recordSharedAccess records a Site if lvalue is part of a variable that a work-group shares. The first three field
// or element selectors of lvalue become the site's indices.
func (x *executor) recordSharedAccess(lvalue *ir.Expr, kind ir.AccessKind) {
	root := lvalue.Root()
	if x.workGroupLoop == nil || root.Op != ir.Local || !root.Var.Shared {
		return
	}
	site := Site{Access: &ir.Access{Kind: kind}, SharedVar: root.Var, Guard: x.buildGuard(true)}
	var selectors []*Symbol
	for ; lvalue != root; lvalue = lvalue.Args[0] {
		if lvalue.Op == ir.Element {
			selectors = append(selectors, x.evaluateExpr(lvalue.Args[1]))
		} else {
			selectors = append(selectors, x.symbols.makeConstant(ir.Int64, lvalue.Value))
		}
	}
	slices.Reverse(selectors)
	for i := copy(site.Indices[:], selectors); i < len(site.Indices); i++ {
		site.Indices[i] = x.symbols.newUnknown(ir.Int64)
	}
	x.workGroupLoop.Sites = append(x.workGroupLoop.Sites, site)
}
