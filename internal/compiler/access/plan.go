package access

import (
	"encoding/binary"
	"fmt"
	"slices"

	"github.com/skein/skein/internal/compiler/ir"
	"github.com/skein/skein/internal/compiler/symbolic"
)

// Plan specifies how to specialize a kernel's code for a launch. Launches with equal plans share a compiled variant.
// The zero Plan has no interior.
type Plan struct {
	// Key identifies the simplifications and views among the plans of one kernel. It is empty if there is no interior.
	Key string
	// Simplifications are valid in the interior.
	Simplifications map[*ir.Expr]Simplification
	// GlobalSimplifications is the subset of Simplifications that is also valid for boundary items.
	GlobalSimplifications map[*ir.Expr]Simplification
	// ViewIndices maps an access ID to an index into Views, or to -1 if the access must search for its allocation.
	ViewIndices []int
	Views       []View
	// RegionCheckBoxCount is the capacity of the table of declared boxes against which accesses are checked.
	RegionCheckBoxCount int
	// HasParallelWorkGroups is set if the work-items of a work-group can execute in parallel.
	HasParallelWorkGroups bool
	IrregularAccessPlan
}

// AppendKey appends bytes to key that differ for plans of one kernel that generate different code.
func (p *Plan) AppendKey(key []byte) []byte {
	key = binary.AppendUvarint(key, uint64(p.RegionCheckBoxCount))
	key = binary.AppendUvarint(key, p.AtomicMask)
	key = append(key, encodeBool(p.HasParallelWorkGroups), encodeBool(p.IsSparse), byte(len(p.Ghosts)))
	if p.IsSparse || len(p.Ghosts) > 0 {
		key = fmt.Append(key, p.Ghosts, p.SparsePlan)
	}
	return append(key, p.Key...)
}

// Simplification is the replacement of an expression in the interior.
type Simplification uint8

// The simplifications.
const (
	// NotSimplified leaves the expression unchanged.
	NotSimplified Simplification = 0
	// AlwaysTrue replaces a condition by true.
	AlwaysTrue = Simplification(symbolic.RewriteToTrue)
	// AlwaysFalse replaces a condition by false.
	AlwaysFalse = Simplification(symbolic.RewriteToFalse)
	// ModIsIdentity replaces a % b, or the mask a & b, by a.
	ModIsIdentity = Simplification(symbolic.RewriteToDividend)
	// ModIsSubtraction replaces a % b by a - b.
	ModIsSubtraction = Simplification(symbolic.RewriteToDifference)
)

// View is a base pointer with strides, shared by accesses to nearby elements of the buffer bound to Parameter.
type View struct {
	Parameter int
	// IsWritten is set if the launch writes the buffer.
	IsWritten bool
	// NoAlias is set if the buffer is read-only, or is accessed through no other pointer.
	NoAlias bool
	// HasLongTripCount is set if a loop accesses the view at data-dependent indices, and the buffer has many elements
	// per item.
	HasLongTripCount bool
}

// IrregularAccessPlan specifies the accesses that need more than a load or store at an affine address.
type IrregularAccessPlan struct {
	// AtomicMask has one bit per parameter whose updates may conflict with those of other items.
	AtomicMask uint64
	// Ghosts has one entry per buffer with ghost rows, which are found through a lookup table.
	Ghosts []GhostPlan
	SparsePlan
}

// GhostPlan specifies the accesses to a buffer with ghost rows.
type GhostPlan struct {
	// ParameterMask has one bit per parameter bound to the buffer.
	ParameterMask uint64
	// RowAxis is the axis that indexes the buffer's rows.
	RowAxis int
	// AccessIDs lists the accesses that may reach a ghost row.
	AccessIDs []int
}

// FindGhostPlan returns the index in p.Ghosts of the plan for parameter, or -1.
func (p *IrregularAccessPlan) FindGhostPlan(parameter int) int {
	return slices.IndexFunc(p.Ghosts, func(g GhostPlan) bool { return g.ParameterMask>>parameter&1 != 0 })
}

// SparsePlan specifies how a variant iterates over a sparse index space.
type SparsePlan struct {
	// IsSparse is set if the launch iterates over the ordinals of the points of its index space.
	IsSparse bool
	// LayoutGroups maps a parameter to 0 if its buffer is dense, or else to 1 plus the first parameter with its layout.
	LayoutGroups []int
	// Rows contains the rows of compact buffers that the interior accesses at constant offsets from the item.
	Rows []Row
	// RowIndices maps a view to an index into Rows, or to -1.
	RowIndices []int
	// ColumnOffsets maps the ID of each access to one of Rows to its offset on the last axis.
	ColumnOffsets map[int]int
	// NeedsItemIndex is set if the interior uses the item index other than in such accesses.
	NeedsItemIndex bool
}

// Row is a row of the buffers that have the layout of Parameter. Its index on an outer axis is Offset, plus the item
// index if IsRelative is set for that axis.
type Row struct {
	Parameter  int
	IsRelative [2]bool
	Offset     [2]int
}
