package lower

import (
	"go/ast"
	"go/types"
	"strings"

	"github.com/skein/skein/internal/compiler/ir"
)

// maxSharedBytes is the shared memory per work-group that is available on every GPU.
const maxSharedBytes = 47 << 10

// matchMembersCall returns e if it is a call of skein.Members1, Members2 or Members3, and otherwise nil.
func matchMembersCall(info *types.Info, e ast.Expr) *ast.CallExpr {
	call, ok := ast.Unparen(e).(*ast.CallExpr)
	if !ok {
		return nil
	}
	name, _ := ast.Unparen(call.Fun).(*ast.Ident)
	if qualified, ok := ast.Unparen(call.Fun).(*ast.SelectorExpr); ok {
		name = qualified.Sel
	}
	if fn, ok := info.Uses[name].(*types.Func); ok && isInAPI(fn) && strings.HasPrefix(fn.Name(), "Members") {
		return call
	}
	return nil
}

// lowerWorkGroupLoop translates s, a range over the work-items of call, to nested counted loops. Unless s is nested
// in another such loop, they are wrapped in a work-group loop statement, which a GPU can execute in parallel.
func (l stmtLowerer) lowerWorkGroupLoop(target branchTarget, s *ast.RangeStmt, call *ast.CallExpr) {
	code := l.code
	loop := &ir.WorkGroupLoop{Pos: l.getPosition()}
	for _, extent := range l.exprs.lowerValues(call.Args) {
		loop.Extents = append(loop.Extents, code.materializeValue(extent))
	}
	loop.FirstVar = len(code.variables)
	var counters []*ir.Expr
	var emitLoopNest func()
	emitLoopNest = func() {
		if len(counters) == len(loop.Extents) {
			loop.Body = code.captureStatements(func() {
				l.assignLocalIndex(s, counters)
				l.lowerLoopBody(target, s.Body)
			})
			code.statements = append(code.statements, loop.Body...)
			return
		}
		code.emitCountedLoop(loop.Extents[len(counters)], func(counter *ir.Expr) {
			counters = append(counters, counter)
			loop.Counters = append(loop.Counters, counter.Var)
			emitLoopNest()
		})
	}
	isNested := code.inWorkGroupLoop
	code.inWorkGroupLoop = true
	loop.Loops = code.captureStatements(emitLoopNest)
	code.inWorkGroupLoop = isNested
	if isNested {
		code.statements = append(code.statements, loop.Loops...)
	} else {
		code.emitStatement(loop)
	}
}

// assignLocalIndex assigns counters to the iteration variables of s. Three counters form a single [3]int value.
func (l stmtLowerer) assignLocalIndex(s *ast.RangeStmt, counters []*ir.Expr) {
	if len(counters) == 3 && s.Key != nil {
		index := l.code.newVariable(l.types.convertType(types.NewArray(types.Typ[types.Int], 3)))
		for axis, counter := range counters {
			l.code.emitAssignment(index.Part(axis), counter)
		}
		counters = []*ir.Expr{l.code.markImmutable(index)}
	}
	for i, variable := range []ast.Expr{s.Key, s.Value} {
		if variable != nil {
			l.assignOrDeclare(variable, l.lowerTarget(variable), counters[i])
		}
	}
}

// markSharedVariables marks the variables that a work-group loop of k writes and that are declared outside it. It
// also records the reason, if there is one, why a GPU must execute the work-items serially.
func markSharedVariables(k *ir.Kernel, hasPointerVariables bool) {
	sharedBytes := 0
	for _, loop := range k.WorkGroupLoops {
		setSerializationReason := func(reason string) { k.SerializationReason = &ir.Error{Pos: loop.Pos, Message: reason} }
		innerBlocks := map[*ir.Block]bool{}
		ir.Walk(loop.Body, func(s ir.Stmt) {
			switch s := s.(type) {
			case *ir.Block:
				innerBlocks[s] = true
			case *ir.Exit:
				if !innerBlocks[s.Block] {
					setSerializationReason("a member leaves the loop early; use continue")
				}
			case *ir.Assign:
				if v := s.Target.Root().Var; v != nil && v.ID < loop.FirstVar && !v.Shared {
					v.Shared = true
					sharedBytes += v.Type.Size + v.Type.Align
				}
			}
		})
		if sharedBytes > maxSharedBytes {
			setSerializationReason("the members share over 47 KiB; use smaller groups")
		}
		if hasPointerVariables {
			setSerializationReason("the kernel chooses pointers at run time; use indices")
		}
		for _, parameter := range k.Slots {
			if parameter.Type.Role == ir.Reduction {
				setSerializationReason(
					"the kernel has a reduction; write each group's result to a buffer, and reduce that")
			}
		}
	}
}
