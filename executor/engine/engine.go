// Package engine decides when each instruction may be issued. It is a plain
// state machine.
//
// An instruction is ready when each predecessor has completed, or has been
// issued to the same in-order lane. Completions may come in any order.
//
// A horizon does no work, so it inherits the lane of a predecessor, and later instructions on that lane are ready as
// soon as the earlier ones have been issued. Horizons therefore do not limit a lane's queue depth.
package engine

import (
	"slices"

	"github.com/skein/skein/instruction"
	"github.com/skein/skein/internal/grid/depend"
)

// NoLane is the lane of instructions that are not issued to an in-order queue.
const NoLane = -1

// Engine holds the instructions from the oldest unfinished one on. They must be added in the order of their IDs, with
// no gaps.
type Engine struct {
	ring        []node // indexed by ID, modulo its length, a power of two
	oldest, end depend.ID
	ready       readyIDs
	// awaited contains the cross-lane predecessors of the instruction that is being added.
	awaited []*node
	// freeSuccessorLists contains reusable storage for nodes that outgrow inlineSuccessors.
	freeSuccessorLists [][]depend.ID
}

type node struct {
	// instruction is nil once it has completed.
	instruction            *instruction.Instruction
	lane                   int
	pendingDependencyCount int
	issued                 bool
	successors             []depend.ID
	// inlineSuccessors is the initial backing array of successors, for cache locality.
	inlineSuccessors [4]depend.ID
	// isQueueOrderedHorizon is set for a horizon with a lane. It counts as issued when pendingDependencyCount is 0, but
	// Next returns the oldest ready instruction and its lane, or nil. The caller must issue it before calling Next
	// again.
	isQueueOrderedHorizon bool
	unfinishedCount       int
}

// New returns an empty engine.
func New() *Engine { return &Engine{ring: make([]node, 64), oldest: 1, end: 1} }

func (e *Engine) getNode(id depend.ID) *node { return &e.ring[int(id)&(len(e.ring)-1)] }

// Add appends in, which will be issued to lane.
func (e *Engine) Add(in *instruction.Instruction, lane int) {
	if int(e.end-e.oldest) == len(e.ring) {
		grownRing := make([]node, 2*len(e.ring))
		for id := e.oldest; id < e.end; id++ {
			grownRing[int(id)&(len(grownRing)-1)] = *e.getNode(id)
		}
		e.ring = grownRing
	}
	e.end++
	n := e.getNode(in.ID)
	n.instruction = in
	n.lane = lane
	n.successors = n.inlineSuccessors[:0]
	n.pendingDependencyCount = 0
	n.unfinishedCount = 0
	n.issued = false
	n.isQueueOrderedHorizon = false
	in.SequenceNumber = in.Step
	in.HasExternalConsumer = false
	for i := 0; in.Kind == instruction.Horizon && i < len(in.Edges); i++ {
		predecessor := e.getUnfinishedNode(in.Edges[i].Predecessor)
		if predecessor != nil && predecessor.lane != NoLane {
			n.lane = predecessor.lane
			n.isQueueOrderedHorizon = true
		}
	}
	for _, edge := range in.Edges {
		predecessor := e.getUnfinishedNode(edge.Predecessor)
		if predecessor == nil {
			continue
		}
		n.unfinishedCount++
		mustWait := !predecessor.issued || !isSameLane(predecessor, n)
		if mustWait {
			n.pendingDependencyCount++
		}
		if mustWait || n.isQueueOrderedHorizon {
			e.addSuccessor(predecessor, in.ID)
		}
		if !n.isQueueOrderedHorizon && !predecessor.isQueueOrderedHorizon && predecessor.lane != lane &&
			predecessor.lane != NoLane {
			e.recordAwaited(predecessor)
		}
	}
	for _, last := range e.awaited {
		last.instruction.HasExternalConsumer = true
	}
	e.awaited = e.awaited[:0]
	if n.pendingDependencyCount == 0 {
		e.unblock(in.ID)
	}
}

func (e *Engine) addSuccessor(n *node, id depend.ID) {
	if last := len(e.freeSuccessorLists) - 1; len(n.successors) == len(n.inlineSuccessors) && last >= 0 {
		n.successors = append(e.freeSuccessorLists[last], n.successors...)
		e.freeSuccessorLists = e.freeSuccessorLists[:last]
	}
	n.successors = append(n.successors, id)
}

// recordAwaited keeps the last awaited node of each lane, since earlier ones unblock nothing.
func (e *Engine) recordAwaited(n *node) {
	if i := slices.IndexFunc(e.awaited, func(other *node) bool { return other.lane == n.lane }); i < 0 {
		e.awaited = append(e.awaited, n)
	} else if e.awaited[i].instruction.ID < n.instruction.ID {
		e.awaited[i] = n
	}
}

// getUnfinishedNode returns a node, or nil if it has completed.
func (e *Engine) getUnfinishedNode(id depend.ID) *node {
	if n := e.getNode(id); id >= e.oldest && n.instruction != nil {
		return n
	}
	return nil
}

func (e *Engine) unblock(id depend.ID) {
	if n := e.getNode(id); n.isQueueOrderedHorizon {
		n.issued = true
		e.releaseSuccessors(n, true)
	} else {
		e.ready.add(id)
	}
}

func isSameLane(a, b *node) bool { return a.lane == b.lane && a.lane != NoLane }

// Next returns the oldest ready instruction and its lane, or nil. Those that come later may rely on the caller having
// issued it.
func (e *Engine) Next() (*instruction.Instruction, int) {
	if e.ready.Len() == 0 {
		return nil, NoLane
	}
	n := e.getNode(e.ready.popMinimum())
	if n.isQueueOrderedHorizon {
		return n.instruction, NoLane
	}
	n.issued = true
	e.releaseSuccessors(n, true)
	return n.instruction, n.lane
}

// Instruction returns the unfinished instruction with an ID.
func (e *Engine) Instruction(id depend.ID) *instruction.Instruction { return e.getNode(id).instruction }

// Lane returns the lane of an unfinished instruction.
func (e *Engine) Lane(id depend.ID) int {
	if n := e.getNode(id); !n.isQueueOrderedHorizon {
		return n.lane
	}
	return NoLane
}

// Complete records that an issued instruction has finished.
func (e *Engine) Complete(id depend.ID) {
	n := e.getNode(id)
	e.releaseSuccessors(n, false)
	// Discard large successor lists to bound the retained memory.
	const maxRetainedSuccessors = 64
	if len(n.successors) > len(n.inlineSuccessors) && cap(n.successors) <= maxRetainedSuccessors {
		e.freeSuccessorLists = append(e.freeSuccessorLists, n.successors[:0])
	}
	n.instruction = nil
	n.successors = nil
	for e.oldest < e.end && e.getNode(e.oldest).instruction == nil {
		e.oldest++
	}
}

// releaseSuccessors decrements the dependency counts of n's successors: those on n's lane if onLane is set, and the
// others otherwise.
func (e *Engine) releaseSuccessors(n *node, onLane bool) {
	for _, id := range n.successors {
		successor := e.getNode(id)
		if isSameLane(n, successor) == onLane {
			successor.pendingDependencyCount--
			if successor.pendingDependencyCount == 0 {
				e.unblock(id)
			}
		}
		if successor.isQueueOrderedHorizon && !onLane {
			successor.unfinishedCount--
			if successor.unfinishedCount == 0 {
				e.ready.add(id)
			}
		}
	}
}

// Oldest returns the first unfinished instruction, or nil.
func (e *Engine) Oldest() *instruction.Instruction {
	if e.oldest == e.end {
		return nil
	}
	return e.getNode(e.oldest).instruction
}
