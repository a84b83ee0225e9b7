// Package task builds the task graph: the program's submissions and their dependencies. The graph is equal on all
// ranks except for its horizons, which are inserted according to its depth and width.
package task

import (
	"github.com/skein/skein/internal/grid"
	"github.com/skein/skein/internal/grid/depend"
	"github.com/skein/skein/internal/kernel"
	"github.com/skein/skein/internal/submission"
)

// Kind specifies what a task is.
type Kind uint8

const (
	// Call runs a kernel or a closure over its range. A closure may fulfill Promise.
	Call Kind = iota
	// Assign sets the scalar Buffer to the identity of Reducer.
	Assign
	// Fence copies Box of Buffer into Snapshot, on the rank Root or on EveryRank.
	Fence
	// Release ends the life of Buffer. Ranks may release at different times.
	Release
	// Horizon bounds what all three graphs must remember.
	Horizon
	// Epoch fulfills Promise once all earlier tasks have finished everywhere.
	Epoch
)

var kindNames = [...]string{"call", "assign", "fence", "release", "horizon", "epoch"}

func (k Kind) String() string { return kindNames[k] }

// Task is a node of the graph. Its kind specifies which fields apply.
type Task struct {
	ID   depend.ID
	Kind Kind
	submission.Origin
	Edges []depend.Edge

	Call     kernel.Call
	Buffer   kernel.BufferID
	Box      grid.Box
	Root     int
	Reducer  *kernel.Reducer
	Snapshot *submission.Snapshot
	Promise  *submission.Promise
}

// EveryRank is the root of a fence that all ranks get.
const EveryRank = -1

// Horizons specifies when to place one: when the critical path has grown by Step, or when Width tasks have no
// successor.
type Horizons struct{ Step, Width int }

// Graph links tasks. The zero value, with its Horizons set, is an empty graph.
type Graph struct {
	Horizons Horizons
	graph    depend.Graph
	buffers  Trackers
}

// Trackers holds a tracker for each buffer that has been used.
type Trackers map[kernel.BufferID]*depend.Tracker

// GetTracker returns a buffer's tracker.
func (t *Trackers) GetTracker(id kernel.BufferID) *depend.Tracker {
	tracker := (*t)[id]
	if tracker == nil {
		if *t == nil {
			*t = Trackers{}
		}
		tracker = &depend.Tracker{}
		(*t)[id] = tracker
	}
	return tracker
}

// RecordResults records what the newest node of a graph does to the targets of a call's reductions, and to its host
// objects.
func (t *Trackers) RecordResults(g *depend.Graph, call *kernel.Call) {
	for _, slot := range call.Reductions {
		o := &call.Operands[slot]
		if o.Reducer.IncludesCurrentValue {
			g.Read(t.GetTracker(o.Buffer), o.Whole())
		}
		g.Write(t.GetTracker(o.Buffer), o.Whole())
	}
	for _, object := range call.Effects {
		g.Write(t.GetTracker(object), grid.NewBox1D(0, 1))
	}
}

// Add gives t its ID and edges.
func (g *Graph) Add(t *Task) {
	switch t.Kind {
	case Call:
		t.ID = g.graph.Add()
		for use := range t.Call.Shape.Buffers {
			u := &t.Call.Shape.Buffers[use]
			g.graph.Access(g.buffers.GetTracker(t.Call.Buffer(use)), u.Read, u.Write)
		}
		g.buffers.RecordResults(&g.graph, &t.Call)
	case Assign:
		t.ID = g.graph.Add()
		g.graph.Write(g.buffers.GetTracker(t.Buffer), t.Box)
	case Fence:
		t.ID = g.graph.Add()
		g.graph.Read(g.buffers.GetTracker(t.Buffer), t.Box)
	case Release:
		t.ID = g.graph.Add()
		g.graph.Write(g.buffers.GetTracker(t.Buffer), t.Box)
		delete(g.buffers, t.Buffer)
	case Horizon:
		t.ID = g.graph.AddHorizon()
	case Epoch:
		t.ID = g.graph.AddEpoch()
	}
	t.Edges = append(t.Edges[:0], g.graph.Edges()...)
}

// HorizonDue reports whether the next task should be a horizon.
func (g *Graph) HorizonDue() bool {
	return g.graph.Depth() >= g.Horizons.Step || g.graph.FrontSize() >= g.Horizons.Width
}
