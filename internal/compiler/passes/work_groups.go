package passes

import (
	"slices"

	"github.com/skein/skein/internal/compiler/ir"
	"github.com/skein/skein/internal/compiler/itemloops"
)

// lowerWorkGroups distributes each loop over a work-group's members among the threads of a block. All threads
// run the code between those loops, and the first thread alone makes its stores to memory that others see.
func lowerWorkGroups(u *Unit) {
	if !u.hasParallelWorkGroups() {
		return
	}
	for _, function := range u.itemFunctions {
		function.Body = ir.RewriteLists(u.lowerGroupStatements(function.Body), mergeBarriers)
	}
}

func mergeBarriers(list []ir.Stmt) []ir.Stmt {
	return slices.CompactFunc(list, func(first, second ir.Stmt) bool {
		_, isFirstBarrier := first.(*ir.Barrier)
		_, isSecondBarrier := second.(*ir.Barrier)
		return isFirstBarrier && isSecondBarrier
	})
}

// lowerGroupStatements transforms statements that run once for the group.
func (u *Unit) lowerGroupStatements(list []ir.Stmt) []ir.Stmt {
	return ir.Build(func(b *ir.Builder) {
		synchronize := func(build func()) {
			b.Append(&ir.Barrier{})
			build()
			b.Append(&ir.Barrier{})
		}
		for _, s := range list {
			team, isTeam := s.(*ir.WorkGroupLoop)
			assignment, isAssignment := s.(*ir.Assign)
			isShared := isAssignment && assignment.Target.Root().Op == ir.Local && assignment.Target.Root().Var.Shared
			switch {
			case isTeam:
				synchronize(func() { u.buildMemberLoop(b, team) })
			case isShared && assignment.Value.Op == ir.Const && assignment.Value.Type.IsAggregate():
				synchronize(func() { u.buildClearLoop(b, assignment.Target) })
			case isShared || isBufferStore(s):
				synchronize(func() { b.If(itemloops.ThreadIndex[2].Equals(0), func() { b.Append(s) }) })
			default:
				for _, body := range ir.Bodies(s) {
					*body = u.lowerGroupStatements(*body)
				}
				b.Append(s)
			}
		}
	})
}

// buildClearLoop appends a loop in which the threads of the block set target to zero.
func (u *Unit) buildClearLoop(b *ir.Builder, target *ir.Expr) {
	wordType := map[int]*ir.Type{1: ir.Uint8, 2: ir.Uint16, 4: ir.Uint32, 8: ir.Uint64}[target.Type.Align]
	words := target.TakeAddress().ConvertTo(ir.NewPointer(wordType))
	b.For("word", itemloops.ThreadIndex[2], ir.NewInt(target.Type.Size/wordType.Size), func(word *ir.Expr) {
		b.Assign(words.Advance(word).Dereference(), ir.Constant(wordType, 0))
	}).Step = u.Schedule.ThreadsPerBlock
}

// buildMemberLoop appends a loop in which each thread runs some members of team.
// A thread must not return while others go on to a barrier, so the block fails as one.
func (u *Unit) buildMemberLoop(b *ir.Builder, team *ir.WorkGroupLoop) {
	const maxNarrowExtent = 1 << 10
	counterType, memberCount, body := ir.Uint32, ir.NewInt(1), team.Loops
	for _, extent := range team.Extents {
		memberCount = memberCount.Times(extent.Max(0))
		if extent.Op != ir.Const || extent.Value > maxNarrowExtent {
			counterType = ir.Int64
		}
		body = listStatements[*ir.Loop](body)[0].Body
	}
	canFail := ir.Contains[*ir.Check](body)
	hasFailed := b.Declare("has_failed", ir.False)
	b.Block(func(exit *ir.Exit) {
		b.For("member", itemloops.ThreadIndex[2].ConvertTo(counterType), memberCount, func(member *ir.Expr) {
			for axis, counter := range slices.Backward(team.Counters) {
				b.Assign(counter.Read(), member.Apply(ir.Rem, team.Extents[axis]).ConvertTo(ir.Int64))
				member = member.Apply(ir.Div, team.Extents[axis])
			}
			b.Append(u.expandChecks(body, func(b *ir.Builder) {
				b.Assign(hasFailed, ir.True)
				b.Append(exit)
			})...)
		}).Step = u.Schedule.ThreadsPerBlock
	})
	if canFail {
		b.ReturnIfFailed(ir.NewIntrinsic("__syncthreads_or", ir.Boolean, hasFailed))
	}
}
