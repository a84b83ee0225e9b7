// Package passes turns a kernel variant into a program that the code generator only has to print.
// Each pass transforms IR into IR, and Table lists them in order.
package passes

import (
	"fmt"
	"slices"

	"github.com/skein/skein/internal/compiler/callconv"
	"github.com/skein/skein/internal/compiler/ir"
	"github.com/skein/skein/internal/compiler/itemloops"
	"github.com/skein/skein/internal/compiler/schedule"
	"github.com/skein/skein/internal/kernel"
)

// Pass is one step of the pipeline.
type Pass struct {
	Name string
	run  func(*Unit)
}

// Table is the pipeline.
var Table = []Pass{
	{"specialize", specialize},
	{"simplify", simplifyControlFlow},
	{"break-recurrences", breakRecurrences},
	{"coarsen", coarsen},
	{"reroll", rerollArrayUpdates},
	{"predicate-loops", predicateLoops},
	{"lower-accesses", lowerAccesses},
	{"defer-stores", deferStores},
	{"lower-work-groups", lowerWorkGroups},
	{"item-loops", addItemLoops},
	{"lower-checks", lowerChecks},
	{"assign-scratch", assignScratchSpace},
}

// ListNames returns the names of the passes in order.
func ListNames() (names []string) {
	for _, pass := range Table {
		names = append(names, pass.Name)
	}
	return names
}

// Unit is a variant that is being compiled for one target and schedule.
type Unit struct {
	Variant  *kernel.Variant
	Target   schedule.Target
	Schedule schedule.Schedule
	Program  ir.Program
	// ScratchBytes is the size of one thread's variables in ir.ScratchSpace.
	ScratchBytes int

	context callconv.Context
	// items names the functions that the item loops call, and itemFunctions lists those that have accesses.
	items         itemloops.Items
	itemFunctions []*itemFunction
}

// itemFunction is a function that runs the kernel's body.
type itemFunction struct {
	*ir.Function
	addressing addressingMode
}

// addressingMode is how an item function finds the address of an element.
type addressingMode uint8

const (
	// searchPieces looks an element up in the list of its buffer's allocations.
	searchPieces addressingMode = iota
	// useFirstPiece assumes that each buffer has one allocation.
	useFirstPiece
	// useViews goes through the plan's views where it has them. It is the mode of the interior.
	useViews
	// useTile goes to the shared arrays of a temporal tile, or else to the first allocation.
	useTile
)

// Run applies the passes up to lastPass to variant, or all of them if lastPass is empty.
// It verifies the program after each pass.
func Run(variant *kernel.Variant, target schedule.Target, s schedule.Schedule, lastPass string) (*Unit, error) {
	u := &Unit{Variant: variant, Target: target, Schedule: s}
	for _, pass := range Table {
		pass.run(u)
		if err := u.Program.Verify(); err != nil {
			return nil, ir.ConvertPanic(fmt.Errorf("invalid IR after the pass %s: %w", pass.Name, err), variant.Pos)
		}
		if pass.Name == lastPass {
			break
		}
	}
	return u, nil
}

// addItemFunction adds a function that takes a lane, an item's indices and then extraParameters.
func (u *Unit) addItemFunction(
	name string,
	mode addressingMode,
	body []ir.Stmt,
	extraParameters ...*ir.Expr,
) *ir.Function {
	function := u.context.NewFunction(name, slices.Concat([]*ir.Expr{u.items.Lane}, u.items.Item[:], extraParameters)...)
	function.Body = body
	u.Program.Functions = append(u.Program.Functions, function)
	u.itemFunctions = append(u.itemFunctions, &itemFunction{function, mode})
	return function
}

// hasParallelWorkGroups reports whether the members of a work-group are the threads of a block.
func (u *Unit) hasParallelWorkGroups() bool {
	return u.Target.IsGPU() && u.Variant.Plan.HasParallelWorkGroups
}

// addItemLoops adds the loop nest that runs the item functions over a launch's range.
func addItemLoops(u *Unit) {
	functions := itemloops.Build(u.Variant, u.Target, u.Schedule, u.context, u.items)
	u.Program.Functions = append(u.Program.Functions, functions...)
}

// findFixedSlot returns the slot of a handle that is a constant, or else -1.
func findFixedSlot(handle *ir.Expr) int {
	if handle.Op != ir.Const {
		return -1
	}
	return int(handle.Value) - 1
}

// isBufferStore reports whether s is a lowered store or update. The user's own pointers are always in variables.
func isBufferStore(s ir.Stmt) bool {
	switch s := s.(type) {
	case *ir.Assign:
		return s.Target.Op == ir.Deref && s.Target.Args[0].Op != ir.Local
	case *ir.Evaluate:
		return true
	}
	return false
}
