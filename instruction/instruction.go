// Package instruction defines the nodes of a rank's instruction graph as plain data: allocations, copies,
// launches and messages. Package generator builds the graph.
package instruction

import (
	"github.com/skein/skein/backend"
	"github.com/skein/skein/internal/compiler/ir"
	"github.com/skein/skein/internal/grid/depend"
	"github.com/skein/skein/internal/kernel"
	"github.com/skein/skein/internal/submission"
)

// ClearReferences clears the references of a finished instruction, so that a pooled instruction retains no snapshot.
func (in *Instruction) ClearReferences() {
	if in.Kind != Launch {
		in.Dst = nil
		in.Src = nil
		in.Promise = nil
		in.Closure = nil
		in.Chunk = nil
		in.Native = nil
		in.Route = nil
		in.Old = nil
	}
}

// Kind specifies what an instruction does.
type Kind uint8

const (
	// Alloc allocates Dst. It is a separate node so that it can run long before the first use.
	Alloc Kind = iota
	// Free returns the memory of Dst, after its last use.
	Free
	// Copy copies Box from Src to Dst, for coherence or reallocation. If Src is nil, it zero-fills Box.
	Copy
	// Launch runs a kernel on a device's chunk, or on a part of it.
	Launch
	// HostTask runs a host task's or a native task's closure on a chunk.
	HostTask
	// Send and Receive move Box of Src, or into Box of Dst, as one message. Both ranks derive the same box and tag,
	// so there is nothing to negotiate.
	Send
	Receive
	// Reduce combines the values in Box of Src, which it may overwrite, into the element Target of Dst. It is one node
	// of a reduction's tree. With KeepsOld, the element's old value takes part.
	Reduce
	// Fence fulfills the promise of a completed snapshot.
	Fence
	// Horizon represents all earlier instructions, so that they can be forgotten.
	Horizon
	// Epoch follows all earlier instructions and precedes all later ones.
	Epoch
	// Suballocate suballocates Dst at byte offset Target of Src, and Vacate follows the last use of Dst. Subchunks
	// share one allocation in this way, since allocating and freeing would stall the device.
	Suballocate
	ReleaseSuballocation
	// Pack fills Box of Dst with the rows of Src that Route lists, in host memory.
	Pack
	// ScatterReduce combines the accumulator Src into Dst along Route. A Set also reads Old, the previous contents.
	// If Src is nil, it fills Dst with the identity of Reducer.
	ScatterReduce
)

var kindNames = [...]string{"alloc", "free", "copy", "launch", "call", "send", "receive", "fold", "fence",
	"horizon", "epoch", "carve", "vacate", "pack", "merge"}

func (k Kind) String() string { return kindNames[k] }

// Instruction is a node of the graph. Its kind specifies which fields apply.
type Instruction struct {
	ID   depend.ID
	Kind Kind
	Origin
	Edges []depend.Edge
	// InlineEdges is the initial storage of Edges, for cache locality.
	InlineEdges [3]depend.Edge

	// Name is the task name of a Launch or Call. Buffer is the buffer of Dst or Src.
	Name   string
	Buffer kernel.BufferID
	// Device does the work of a Copy, Launch or Call.
	Device backend.Device
	backend.Operation
	Peer, Tag int
	Reducer   *kernel.Reducer
	Target    int
	KeepsOld  bool
	Route     *kernel.Route
	AtomicOp  ir.AtomicOp
	Old       *backend.Allocation
	Closure   func(*kernel.Chunk) error
	Chunk     *kernel.Chunk
	// Promise is fulfilled when the instruction completes.
	Promise *submission.Promise

	// LaunchStorage is the storage behind Work.Launch, which is kept for reuse.
	LaunchStorage *kernel.Launch
	// ReplayedLaunch is the storage of a replayed launch. It shares all fields but Value with its template.
	ReplayedLaunch *kernel.Launch
	// TemplateFreeList, if not nil, receives this replayed launch when it is recycled.
	TemplateFreeList *[]*Instruction
}

// Bytes returns how much an Alloc, Free, Copy, Send or Receive concerns.
func (in *Instruction) Bytes() int {
	switch in.Kind {
	case Alloc, Free, Suballocate, ReleaseSuballocation:
		return in.Dst.Bytes()
	case Send:
		return in.Box.Volume() * in.Src.ElemSize
	default:
		return in.Box.Volume() * in.Dst.ElemSize
	}
}

// Origin identifies the call that an instruction belongs to.
type Origin = submission.Origin

// Promise is fulfilled when an instruction that the program waits for completes.
type Promise = submission.Promise
