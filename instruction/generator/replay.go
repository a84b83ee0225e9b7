package generator

import (
	"bytes"
	"slices"

	"github.com/skein/skein/backend"
	"github.com/skein/skein/instruction"
	"github.com/skein/skein/instruction/internal/builder"
	"github.com/skein/skein/internal/cachecheck"
	"github.com/skein/skein/internal/grid"
	"github.com/skein/skein/internal/grid/depend"
	"github.com/skein/skein/internal/kernel"
	"github.com/skein/skein/internal/submission"
)

// Trace holds the instructions of one loop period, by task. It can replace compilation whenever the buffers' digest
// at the start of the period equals the recorded one.
type Trace struct {
	templates []template
	tasks     []tracedTask
	// ids has the instruction IDs of the last two periods. periodOffset is the index of the current period.
	ids          []depend.ID
	periodOffset int
}

type tracedTask struct {
	first, end int
	moves      instruction.TransferStats
}

// template is an instruction with nothing that belongs to one task.
type template struct {
	instruction.Instruction
	// edges store the distance to each predecessor, in instructions.
	edges []depend.Edge
	// freeList has finished copies of a launch, which can be reused with few writes.
	freeList []*instruction.Instruction
	// These flags select the fields that are bound from TaskArguments.
	value, promise, closure, reducer, toSnapshot, fromSnapshot bool
}

// TaskArguments are the values that differ between iterations of one task in a loop.
type TaskArguments struct {
	Call     *kernel.Call
	Promise  *submission.Promise
	Snapshot *submission.Snapshot
	// Reducer is that of an Assign.
	Reducer *kernel.Reducer
}

// Checkpoint is a point in a generator's output.
type Checkpoint struct {
	out   int
	moves instruction.TransferStats
}

// GetCheckpoint returns the current position in the output.
func (g *Generator) GetCheckpoint() Checkpoint { return Checkpoint{len(g.Out), g.TransferStats} }

// Record adds the instructions since a mark to a trace, as the next task, or returns why it cannot.
func (g *Generator) Record(trace *Trace, since Checkpoint, local TaskArguments) (reason string) {
	moves := instruction.TransferStats{Copies: g.TransferStats.Copies - since.moves.Copies,
		CopiedBytes: g.TransferStats.CopiedBytes - since.moves.CopiedBytes}
	trace.tasks = append(trace.tasks,
		tracedTask{len(trace.templates), len(trace.templates) + len(g.Out) - since.out, moves})
	var snapshot *backend.Allocation
	if local.Snapshot != nil {
		snapshot = local.Snapshot.Target.Allocation
	}
	for _, in := range g.Out[since.out:] {
		if in.Kind == instruction.Alloc || in.Kind == instruction.Free || in.Kind == instruction.Suballocate {
			return "its tasks allocate or free memory, or are streamed"
		}
		t := template{Instruction: *in, promise: in.Promise != nil, closure: in.Kind == instruction.HostTask,
			reducer: in.Kind == instruction.Reduce && local.Reducer != nil}
		t.Edges = nil
		t.LaunchStorage = nil
		t.ReplayedLaunch = nil
		t.Promise = nil
		t.Closure = nil
		for _, edge := range in.Edges {
			if back := int(in.ID - edge.Predecessor); back <= len(trace.templates) {
				t.edges = append(t.edges, depend.Edge{Predecessor: depend.ID(back), Kind: edge.Kind})
			}
		}
		t.toSnapshot = snapshot != nil && in.Dst == snapshot
		if t.toSnapshot {
			t.Dst = nil
		}
		t.fromSnapshot = snapshot != nil && in.Src == snapshot
		if t.fromSnapshot {
			t.Src = nil
		}
		switch in.Kind {
		case instruction.Launch:
			t.Launch = in.Launch.Clone()
			t.value = in.Launch.Variant == local.Call.Variant
		case instruction.HostTask:
			t.Chunk = &kernel.Chunk{Items: in.Chunk.Items, Windows: in.Chunk.Windows, Device: in.Chunk.Device}
		}
		trace.templates = append(trace.templates, t)
	}
	return ""
}

// KeepSecondPeriod reports whether both recorded periods are equivalent, and if so discards the first.
func (trace *Trace) KeepSecondPeriod() bool {
	tasks, count := len(trace.tasks)/2, len(trace.templates)/2
	if trace.tasks[tasks].first != count ||
		!slices.EqualFunc(trace.templates[:count], trace.templates[count:], func(a, b template) bool {
			return areEquivalent(&a.Instruction, &b.Instruction)
		}) {
		return false
	}
	trace.templates = slices.Clone(trace.templates[count:])
	trace.tasks = trace.tasks[tasks:]
	trace.ids = make([]depend.ID, 2*count)
	for i := range trace.tasks {
		trace.tasks[i].first, trace.tasks[i].end = trace.tasks[i].first-count, trace.tasks[i].end-count
	}
	return true
}

// areEquivalent compares the fields that apply to an instruction's kind. The other fields are undefined.
func areEquivalent(in, other *instruction.Instruction) bool {
	switch {
	case in.Kind != other.Kind:
		return false
	case in.Kind == instruction.Launch:
		return in.Device == other.Device && in.Launch.Chunk == other.Launch.Chunk &&
			slices.Equal(in.Launch.Allocations, other.Launch.Allocations)
	case in.Kind == instruction.HostTask:
		return in.Chunk.Items == other.Chunk.Items
	case in.Kind == instruction.Fence || in.Kind == instruction.Epoch:
		return true
	case in.Kind == instruction.Send || in.Kind == instruction.Receive:
		return in.Peer == other.Peer && in.Box == other.Box && in.Dst == other.Dst && in.Src == other.Src
	}
	return in.Box == other.Box && in.Dst == other.Dst && in.Src == other.Src
}

// AddReplayBarrier adds a horizon that all later instructions depend on.
func (g *Generator) AddReplayBarrier() {
	g.End(g.NewInstruction(instruction.Horizon, g.Graph.AddEpoch()))
}

// Replay adds the instructions of one of a trace's tasks, which must come in order from a AddReplayBarrier on.
func (g *Generator) Replay(trace *Trace, task int, local TaskArguments) {
	if task == 0 {
		trace.periodOffset = len(trace.templates) - trace.periodOffset
	}
	traced := &trace.tasks[task]
	g.TransferStats.Copies = g.TransferStats.Copies + traced.moves.Copies
	g.TransferStats.CopiedBytes = g.TransferStats.CopiedBytes + traced.moves.CopiedBytes
	for i := traced.first; i < traced.end; i++ {
		t := &trace.templates[i]
		spare := &g.FreeList
		position := trace.periodOffset + i
		if len(t.freeList) > 0 {
			spare = &t.freeList
		}
		in := builder.TakeOrAllocate(spare)
		if spare != &t.freeList {
			t.copyTo(in, &local)
		}
		if t.Kind == instruction.Epoch {
			in.ID = g.Graph.AddEpoch()
		} else {
			in.ID = g.Graph.Add()
			for _, edge := range t.edges {
				before := position - int(edge.Predecessor)
				if before < 0 {
					before += len(trace.ids)
				}
				g.Graph.AddDependency(trace.ids[before], edge.Kind)
			}
		}
		in.Origin = g.Origin
		trace.ids[position] = in.ID
		if t.value {
			bindArguments(in, local.Call)
		} else if t.Kind == instruction.Send || t.Kind == instruction.Receive {
			g.Transfers.AssignTag(in)
		}
		g.End(in)
	}
}

// bindArguments writes only what differs, which leaves the rest in the executor's cache.
func bindArguments(in *instruction.Instruction, call *kernel.Call) {
	if in.Name != call.Name {
		in.Name = call.Name
	}
	if l := in.ReplayedLaunch; !bytes.Equal(l.Value, call.Value) {
		l.Value = append(l.Value[:0], call.Value...)
	}
}

func (t *template) copyTo(in *instruction.Instruction, local *TaskArguments) {
	edges := in.Edges
	launch := in.LaunchStorage
	replayed := in.ReplayedLaunch
	*in = t.Instruction
	in.Edges = edges
	in.LaunchStorage = launch
	in.ReplayedLaunch = replayed
	in.TemplateFreeList = &t.freeList
	switch {
	case t.value:
		if replayed == nil {
			in.ReplayedLaunch = &kernel.Launch{}
		}
		value := in.ReplayedLaunch.Value
		*in.ReplayedLaunch = *t.Launch
		in.ReplayedLaunch.Value = value
		in.Launch = in.ReplayedLaunch
	case t.closure:
		chunk := *t.Chunk
		in.Name = local.Call.Name
		in.Closure = local.Call.HostFunc
		in.Chunk = &chunk
	case t.reducer:
		in.Reducer = local.Reducer
	}
	if t.toSnapshot {
		in.Dst = local.Snapshot.Target.Allocation
	}
	if t.fromSnapshot {
		in.Src = local.Snapshot.Target.Allocation
	}
	if t.promise {
		in.Promise = local.Promise
		if t.Kind == instruction.Fence {
			in.Promise = &local.Snapshot.Promise
		}
	}
}

// UpdateStateOnly calls compile to update the buffers' state and discards the instructions that it generates.
func (g *Generator) UpdateStateOnly(compile func()) {
	before := g.GetCheckpoint()
	g.Graph.Disabled = true
	compile()
	for _, in := range g.Out[before.out:] {
		in.ClearReferences()
	}
	g.Recycle(g.Out[before.out:])
	g.Graph.Disabled = false
	g.Out = g.Out[:before.out]
	g.TransferStats = before.moves
}

// VerifyReplay compares the instructions that Replay has added since mark with those that compile generates.
func (g *Generator) VerifyReplay(mark Checkpoint, compile func()) {
	replayedEnd := len(g.Out)
	g.UpdateStateOnly(func() {
		compile()
		replayed := g.Out[mark.out:replayedEnd]
		compiled := slices.Clone(g.Out[replayedEnd:])
		cachecheck.Compare("replay", len(replayed), len(compiled))
		for _, in := range replayed {
			// The order of a task's copies may differ, but messages are matched by their order.
			match := slices.IndexFunc(compiled, func(other *instruction.Instruction) bool {
				if in.Kind == instruction.Send || in.Kind == instruction.Receive {
					return other.Kind == in.Kind && other.Peer == in.Peer
				}
				return areEquivalent(in, other)
			})
			if match < 0 || !areEquivalent(in, compiled[match]) || in.Kind == instruction.Launch &&
				!in.Launch.IsEquivalent(compiled[match].Launch) {
				cachecheck.Fail("replay", in, compiled[max(match, 0)])
			}
			compiled = slices.Delete(compiled, match, match+1)
		}
	})
}

// ComputeDigest represents all that the instructions for some buffers depend on, besides their tasks.
func (g *Generator) ComputeDigest(ids []kernel.BufferID) grid.Digest {
	digest := g.Memory.ComputeDigest()
	for _, id := range ids {
		b := g.Memory.Buffers[id]
		if b == nil {
			return 0
		}
		digest = g.Transfers.ComputeDigest(b.ComputeDigest(digest), id)
	}
	return digest
}
