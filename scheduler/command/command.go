// Package command builds one rank's part of the command graph: the local chunk of each task, and the transfers to and
// from peers.
//
// A rank stores the last writer of each buffer region in closed form, and tracks replicas only for data that it wrote
// or read. Its cost per task scales with its neighbor count, not with the cluster size.
package command

import (
	"slices"

	"github.com/skein/skein/internal/compiler/access"
	"github.com/skein/skein/internal/grid"
	"github.com/skein/skein/internal/grid/depend"
	"github.com/skein/skein/internal/kernel"
	"github.com/skein/skein/scheduler/task"
)

// Kind specifies what a command does.
type Kind uint8

const (
	// Execute runs the chunk Box of a task's call.
	Execute Kind = iota
	// Push sends Box of Buffer to Peer. Only the writer sends data, once per peer and write, without a request.
	Push
	// Await receives the data of a matching Push.
	Await
	// Reduce combines the ranks' results for the scalar in the task's slot Slot.
	Reduce
	// Capture copies Box, which is up to date on this rank, into a fence's snapshot.
	Capture
	// Gather fills the ghosts or accumulators of the call's exchange number Slot, and Scatter merges those
	// accumulators into the elements at their owners.
	Gather
	Scatter
	// Assign, Fence, Release, Horizon and Epoch are the rank-local commands for the tasks of the same kind.
	Assign
	Fence
	Release
	Horizon
	Epoch
)

var kindNames = [...]string{"execute", "push", "await", "reduce", "capture", "gather", "scatter", "assign", "fence",
	"release", "horizon", "epoch"}

func (k Kind) String() string { return kindNames[k] }

// Command is a node of the graph. Its kind specifies which fields apply.
type Command struct {
	ID    depend.ID
	Kind  Kind
	Task  *task.Task
	Edges []depend.Edge

	Buffer     kernel.BufferID
	Box        grid.Box
	Peer, Slot int
	// Direct marks a Push or Await between snapshots, which does not access the buffer.
	Direct bool
}

// Generator derives commands from tasks. It is a state machine that performs no I/O.
type Generator struct {
	// Out collects commands until the caller empties it.
	Out []Command

	rank, ranks int
	graph       depend.Graph
	trackers    task.Trackers
	buffers     map[kernel.BufferID]*buffer
	plans       kernel.BoundedCache[*access.LaunchAnalysis, *plan]
	transfers   []transfer
	region      grid.Region
}

// NewGenerator returns the generator of one rank.
func NewGenerator(rank, ranks int) *Generator {
	return &Generator{rank: rank, ranks: ranks, graph: depend.Graph{Disabled: true},
		buffers: map[kernel.BufferID]*buffer{}}
}

// EnableEdges assigns IDs and edges to commands, which only graph output needs. Call it before the first Add.
func (g *Generator) EnableEdges() { g.graph.Disabled = false }

// Add appends the commands for the next task to Out.
func (g *Generator) Add(t *task.Task) {
	switch t.Kind {
	case task.Call:
		g.addCall(t)
	case task.Assign:
		g.addAccess(g.graph.Write, Assign, t, t.Buffer, t.Box)
		g.getBuffer(t.Buffer).replicate(t.Box)
	case task.Fence:
		g.addFence(t)
	case task.Release:
		g.addAccess(g.graph.Write, Release, t, t.Buffer, t.Box)
		delete(g.buffers, t.Buffer)
		delete(g.trackers, t.Buffer)
	case task.Horizon:
		g.appendCommand(Horizon, t, g.graph.AddHorizon())
	case task.Epoch:
		g.appendCommand(Epoch, t, g.graph.AddEpoch())
	}
}

// appendCommand adds the graph's newest node to Out, reusing Out's capacity and edge slices.
func (g *Generator) appendCommand(kind Kind, t *task.Task, id depend.ID) *Command {
	g.Out = slices.Grow(g.Out, 1)[:len(g.Out)+1]
	c := &g.Out[len(g.Out)-1]
	c.ID = id
	c.Kind = kind
	c.Task = t
	c.Direct = false
	c.Edges = append(c.Edges[:0], g.graph.Edges()...)
	return c
}

// addAccess adds a command that accesses box of buffer. use is the graph's Read or Write method.
func (g *Generator) addAccess(use func(*depend.Tracker, grid.Box), kind Kind, t *task.Task, buffer kernel.BufferID,
	box grid.Box) *Command {
	id := g.graph.Add()
	use(g.trackers.GetTracker(buffer), box)
	c := g.appendCommand(kind, t, id)
	c.Buffer = buffer
	c.Box = box
	return c
}

func (g *Generator) addCall(t *task.Task) {
	call := &t.Call
	p := g.getPlan(call.Shape)
	for use := 0; use < len(p.uses) && g.ranks > 1; use++ {
		g.addPushes(t, p, use)
		g.addAwaits(t, p, use)
	}
	for _, slot := range call.Reductions {
		if o := &call.Operands[slot]; o.Reducer.IncludesCurrentValue && g.ranks > 1 {
			g.broadcastBuffer(t, o.Buffer)
		}
	}
	firstGatherIndex := len(g.Out)
	g.addExchanges(Gather, t, firstGatherIndex)
	if chunk := call.Shape.Chunk; !chunk.Empty() {
		id := g.graph.Add()
		g.addEdgesFrom(firstGatherIndex)
		for use := range p.uses {
			g.graph.Access(g.trackers.GetTracker(call.Buffer(use)), p.uses[use].read, p.uses[use].write)
		}
		g.trackers.RecordResults(&g.graph, call)
		g.appendCommand(Execute, t, id).Box = chunk
	}
	g.addExchanges(Scatter, t, firstGatherIndex)
	for _, slot := range call.Reductions {
		o := &call.Operands[slot]
		id := g.graph.Add()
		whole := grid.Region{o.Whole()}
		g.graph.Access(g.trackers.GetTracker(o.Buffer), whole, whole)
		c := g.appendCommand(Reduce, t, id)
		c.Buffer = o.Buffer
		c.Box = o.Whole()
		c.Slot = slot
		if g.ranks > 1 {
			g.getBuffer(o.Buffer).replicate(o.Whole())
		}
	}
	// Ownership is updated even on a rank with an empty chunk.
	for use := 0; use < len(p.uses) && g.ranks > 1; use++ {
		for _, written := range p.uses[use].owners {
			g.getBuffer(call.Buffer(use)).overwrite(written)
		}
		for _, box := range p.uses[use].redundantRegion {
			g.getBuffer(call.Buffer(use)).received.Add(box)
		}
		for _, redundant := range p.uses[use].peerRedundantRegions {
			g.getBuffer(call.Buffer(use)).getSentRegion(redundant.peer).Add(redundant.box)
		}
	}
}
