package lower

import (
	"slices"

	"github.com/skein/skein/internal/compiler/ir"
)

// orderChecker rejects expressions whose result depends on an evaluation order that Go leaves unspecified, because
// the generated code could then differ from the Go compiler's.
type orderChecker struct {
	context   *context
	variables *variableTable
	// effects contains the reads and writes of the expressions being translated, in translation order.
	effects []memoryEffect
}

type memoryEffect struct {
	lvalue  *ir.Expr
	isWrite bool
}

// lowerOperands calls lowerOperand for each index in [0, count), and reports an error if one operand reads an l-value
// that another writes.
func (o *orderChecker) lowerOperands(count int, lowerOperand func(i int)) {
	firstEffect := len(o.effects)
	for i := range count {
		operandStart := len(o.effects)
		lowerOperand(i)
		for _, later := range o.effects[operandStart:] {
			for _, earlier := range o.effects[firstEffect:operandStart] {
				if earlier.isWrite != later.isWrite && o.mayAlias(earlier.lvalue, later.lvalue) {
					o.context.reportError("this reads a variable and also calls a function that changes it, " +
						"and Go does not specify the order; make the call in a separate statement")
				}
			}
		}
	}
}

// pruneCallEffects removes the effects of a completed call, from index firstEffect, except its writes to variables
// with IDs below firstVarID or through pointers. Go orders calls, so their reads cannot conflict.
func (o *orderChecker) pruneCallEffects(firstEffect, firstVarID int) {
	remaining := slices.DeleteFunc(o.effects[firstEffect:], func(effect memoryEffect) bool {
		root := effect.lvalue.Root()
		return !effect.isWrite || root.Op == ir.Local && root.Var.ID >= firstVarID
	})
	o.effects = o.effects[:firstEffect+len(remaining)]
}

// mayAlias reports whether the l-values a and b may overlap in memory that a callee can reach through a pointer.
func (o *orderChecker) mayAlias(a, b *ir.Expr) bool {
	isReachable := func(root *ir.Expr) bool { return root.Op == ir.Deref || (*o.variables)[root.Var.ID].isAddressTaken }
	rootA, rootB := a.Root(), b.Root()
	if rootA.Op == ir.Deref || rootB.Op == ir.Deref {
		return isReachable(rootA) && isReachable(rootB)
	}
	if rootA.Var != rootB.Var || !isReachable(rootA) {
		return false
	}
	pathA, pathB := getAccessPath(a), getAccessPath(b)
	for i := range min(len(pathA), len(pathB)) {
		if pathA[i] != pathB[i] && pathA[i] != unknownIndex && pathB[i] != unknownIndex {
			return false
		}
	}
	return true
}

// unknownIndex represents a non-constant array index in an access path.
const unknownIndex = -1

// getAccessPath returns the field and element indices that lead from the root of lvalue to lvalue.
func getAccessPath(lvalue *ir.Expr) []int64 {
	switch {
	case lvalue.Op == ir.Member:
		return append(getAccessPath(lvalue.Args[0]), lvalue.Value)
	case lvalue.Op != ir.Element:
		return nil
	case lvalue.Args[1].Op == ir.Const:
		return append(getAccessPath(lvalue.Args[0]), lvalue.Args[1].Value)
	}
	return append(getAccessPath(lvalue.Args[0]), unknownIndex)
}
