package lower

import (
	"go/token"

	"github.com/skein/skein/internal/compiler/ir"
)

// pointerAssignment is an assignment of value to the pointer variable target.
type pointerAssignment struct {
	target, value *ir.Expr
	pos           token.Pos
}

// checkPointerLifetimes reports an error if a pointer to a variable may outlive the loop iteration that declares it,
// because the generated code uses one storage location for all iterations. It also marks each variable whose address
// is assigned to a pointer as escaping.
func checkPointerLifetimes(c *context, assignments []pointerAssignment, variables variableTable) {
	// pointeeDepths maps a pointer variable to the maximum loop depth of the variables that it may point to.
	pointeeDepths := map[*ir.Var]int{}
	for changed := true; changed; {
		changed = false
		for _, assignment := range assignments {
			origin := assignment.value
			if origin.Op == ir.Address {
				origin = origin.Args[0].Root()
			}
			depth := 0
			switch {
			case origin.Op == ir.Deref:
				depth = pointeeDepths[origin.Args[0].Var]
			case origin.Op == ir.Local && origin == assignment.value:
				depth = pointeeDepths[origin.Var]
			case origin.Op == ir.Local:
				origin.Var.Escapes = true
				depth = variables[origin.Var.ID].loopDepth
				if variables[origin.Var.ID].isPerIteration {
					depth++
				}
			}
			pointer := assignment.target.Var
			if depth > variables[pointer.ID].loopDepth {
				c.pos = assignment.pos
				c.reportError("this pointer may outlive the loop iteration that declares its target; " +
					"declare the target before the loop, or copy its value")
			}
			if depth > pointeeDepths[pointer] {
				pointeeDepths[pointer] = depth
				changed = true
			}
		}
	}
}
