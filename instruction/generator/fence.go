package generator

import (
	"github.com/skein/skein/backend"
	"github.com/skein/skein/instruction"
	"github.com/skein/skein/instruction/internal/transfer"
	"github.com/skein/skein/internal/grid"
	"github.com/skein/skein/internal/kernel"
	"github.com/skein/skein/internal/submission"
)

// NewSnapshot returns a snapshot of a buffer into host memory, which may hold only zeros.
func (g *Generator) NewSnapshot(step int64, id kernel.BufferID, into grid.Array, zeroed bool) *submission.Snapshot {
	return &submission.Snapshot{
		Promise: submission.Promise{Step: step},
		Target: submission.TrackedAllocation{Allocation: &backend.Allocation{Array: into, Device: g.Host},
			BufferID: id},
		Zeroed: zeroed,
	}
}

// Capture copies box, which is current on this rank, into a snapshot.
func (g *Generator) Capture(s *submission.Snapshot, box grid.Box) {
	g.Memory.GatherBox(&s.Target, g.Memory.Buffers[s.Target.BufferID], box, !s.Zeroed)
}

// TransferSnapshot sends or receives box of a snapshot.
func (g *Generator) TransferSnapshot(kind instruction.Kind, s *submission.Snapshot, peer int, box grid.Box) {
	transfer.ForEachSegment(box, s.Target.ElemSize, func(segment grid.Box) {
		g.Transfers.AddMessage(kind, &s.Target, peer, segment)
	})
}

// AddFence fulfills the promise of s after all instructions that access s.
func (g *Generator) AddFence(s *submission.Snapshot) {
	in := g.Begin(instruction.Fence)
	in.Promise = &s.Promise
	in.Buffer = s.Target.BufferID
	g.Graph.Read(&s.Target.Uses, s.Target.Box)
	g.Graph.Write(&s.Target.Uses, s.Target.Box)
	g.End(in)
}
