package transfer

import (
	"slices"
	"sort"

	"github.com/skein/skein/instruction"
	"github.com/skein/skein/instruction/internal/chunk"
	"github.com/skein/skein/instruction/internal/memory"
	"github.com/skein/skein/internal/grid"
	"github.com/skein/skein/internal/kernel"
	"github.com/skein/skein/internal/submission"
)

func (manager *Manager) receiveRoute(into *memory.AuxiliaryBuffer, memoryID int, r *kernel.Route) {
	manager.AddMessage(instruction.Receive, manager.Memory.EnsureAuxiliary(into, memoryID), r.Peer, r.Packed)
	into.Valid.Set(r.Packed, 1<<memoryID)
}

func (manager *Manager) resetAccumulator(a *memory.AuxiliaryBuffer, memoryID int, identity *kernel.Reducer) {
	if a == nil {
		return
	}
	// Elements with no valid copy are zero-filled on the device that reads them.
	a.Valid = a.Valid[:0]
	if slices.Max(identity.Identity) == 0 {
		return
	}
	dst := manager.Memory.EnsureAuxiliary(a, memoryID)
	in := manager.Begin(instruction.ScatterReduce)
	in.Dst = dst.Allocation
	in.Src = nil
	in.Box = a.Extent
	in.Buffer = a.ID
	in.Reducer = identity
	manager.Graph.Write(&dst.Uses, a.Extent)
	manager.End(in)
	a.Valid.Set(a.Extent, 1<<dst.MemoryID)
}

// packRoute copies the elements of a route out of a buffer, within each memory that holds some.
func (manager *Manager) packRoute(into *memory.AuxiliaryBuffer, b *memory.BufferState, r *kernel.Route,
	rows *memory.AuxiliaryBuffer) {
	into.Valid.Delete(r.Packed)
	for _, patch := range slices.Clone(b.Valid) {
		memoryID := patch.Value.First()
		patch.Box = patch.Box.Intersect(r.Box)
		if patch.Box.Empty() {
			continue
		} else if !manager.Memory.CanFit(into, memoryID) {
			memoryID = manager.Memory.StagingID
			manager.Memory.MakeCoherent(b, manager.Memory.EnsureAllocation(b, memoryID, patch.Box), patch.Box)
		}
		dst := manager.Memory.EnsureAuxiliary(into, memoryID)
		for _, src := range b.Placements[memoryID].Allocations {
			box := patch.Box.Intersect(src.Box)
			packed, lead := box, r.Schedule.RowAxis
			if r.Listed {
				first := r.Packed.Min[lead]
				packed = box.Slice(lead, first+sort.SearchInts(r.Rows, box.Min[lead]),
					first+sort.SearchInts(r.Rows, box.Max[lead]))
			}
			if box.Empty() || packed.Empty() {
				continue
			}
			into.Valid.Set(packed, 1<<memoryID)
			if r.Listed {
				manager.packRows(dst, src, box, packed, r, rows)
			} else {
				manager.Memory.CopyBox(dst, src, box)
			}
		}
	}
}

func (manager *Manager) packRows(dst, src *submission.TrackedAllocation, box, packed grid.Box, r *kernel.Route,
	rows *memory.AuxiliaryBuffer) {
	var in *instruction.Instruction
	if src.Device.HostAddressable() {
		in = manager.Begin(instruction.Pack)
		in.Dst = dst.Allocation
		in.Src = src.Allocation
		in.Box = packed
		in.Buffer = src.BufferID
		in.Route = r
	} else {
		// A device can also read the list in host memory.
		memoryID := src.MemoryID
		if !manager.Memory.CanFit(rows, memoryID) {
			memoryID = manager.Memory.StagingID
		}
		rows.Resident = manager.Memory.MakeAuxiliaryCoherent(rows, memoryID, rows.Extent)
		in = manager.Begin(instruction.Launch)
		in.Name, in.Device = "pack", src.Device
		in.Launch = kernel.Pack(&dst.Array, &src.Array, manager.Memory.RecordAuxiliaryAccess(rows, false), packed,
			r.Schedule.RowAxis)
	}
	manager.Graph.Read(&src.Uses, box)
	manager.Graph.Write(&dst.Uses, packed)
	manager.End(in)
}

// ReserveForScatter reserves the allocation for a Scatter of exchange, and reports whether a new one is needed.
func (manager *Manager) ReserveForScatter(id kernel.BufferID, exchange *kernel.Exchange) (allocates bool) {
	// The updates of all ranks are combined into the elements that this rank owns.
	var hull grid.Box
	for i := range exchange.Exports {
		hull = hull.BoundingBox(exchange.Exports[i].Box)
	}
	return !hull.Empty() && manager.ReserveForAwait(id, hull)
}

// Scatter merges the accumulators of a private use, on all ranks, into the elements at their owners.
func (manager *Manager) Scatter(call *kernel.Call, exchange *kernel.Exchange) {
	d := manager.getExchangeBuffers(call, exchange)
	accumulated := func(r *kernel.Route) *submission.TrackedAllocation {
		end, memoryID := d.getEndpoint(r)
		return manager.Memory.MakeAuxiliaryCoherent(end, memoryID, r.Packed)
	}
	for i := range d.Imports {
		if r := &d.Imports[i]; r.Peer != manager.Rank {
			manager.AddMessage(instruction.Send, accumulated(r), r.Peer, r.Packed)
		}
	}
	for i := range d.Exports {
		if r := &d.Exports[i]; r.Peer != manager.Rank {
			manager.receiveRoute(d.packBuffers[i].incoming, manager.Memory.StagingID, r)
		}
	}
	for i := range d.Exports {
		r := &d.Exports[i]
		p := &d.packBuffers[i]
		op := call.Shape.Buffers[exchange.Use].AtomicOp
		var src, old *submission.TrackedAllocation
		if r.Peer == manager.Rank {
			src = accumulated(r)
		} else {
			src = manager.Memory.EnsureAuxiliary(p.incoming, manager.Memory.StagingID)
		}
		if op == "" {
			old = manager.Memory.MakeAuxiliaryCoherent(p.outgoing, manager.Memory.StagingID, r.Packed)
		}
		dst := manager.Memory.EnsureAllocation(d.buffer, manager.Memory.StagingID, r.Box)
		manager.Memory.MakeCoherent(d.buffer, dst, r.Box)
		in := manager.Begin(instruction.ScatterReduce)
		in.Dst = dst.Allocation
		in.Src = src.Allocation
		in.Box = r.Box
		in.Buffer = dst.BufferID
		in.Route = r
		in.AtomicOp = op
		manager.Graph.Read(&src.Uses, r.Packed)
		if old != nil {
			in.Old = old.Allocation
			manager.Graph.Read(&old.Uses, r.Packed)
		}
		manager.Graph.Read(&dst.Uses, r.Box)
		manager.Graph.Write(&dst.Uses, r.Box)
		manager.End(in)
		d.buffer.Valid.Set(r.Box, 1<<manager.Memory.StagingID)
	}
	manager.Memory.PendingTransfers = manager.Memory.PendingTransfers[:0]
}

// GatherGhosts fills the ghosts and accumulators of one use, for the Execute that follows.
func (manager *Manager) GatherGhosts(call *kernel.Call, exchange *kernel.Exchange, parts []chunk.Part) {
	d := manager.getExchangeBuffers(call, exchange)
	for i := range parts {
		ghosts := &d.ghostBuffers[d.findNeedIndex(&parts[i].Items)]
		ghosts.MemoryID = manager.Memory.SelectMessageMemory(parts[i].GetAuxiliaryMemory(exchange.Use))
	}
	if op := call.Shape.Buffers[exchange.Use].AtomicOp; op != "" {
		identity := &kernel.Reducer{Identity: kernel.Identity(op, d.Elem), Count: 1}
		for _, h := range d.ghostBuffers {
			manager.resetAccumulator(h.core, h.MemoryID, identity)
			manager.resetAccumulator(h.ghosts, h.MemoryID, identity)
		}
		return
	}
	if exchange.Current {
		return
	}
	for i := range d.Exports {
		r, p := &d.Exports[i], &d.packBuffers[i]
		if r.Peer != manager.Rank {
			manager.packRoute(p.outgoing, d.buffer, r, p.rows)
			manager.AddMessage(instruction.Send,
				manager.Memory.MakeAuxiliaryCoherent(p.outgoing, manager.Memory.StagingID, r.Packed), r.Peer, r.Packed)
		} else if end, memoryID := d.getEndpoint(r); !d.private {
			manager.packRoute(end, d.buffer, r, p.rows)
		} else {
			manager.packRoute(p.outgoing, d.buffer, r, p.rows)
			manager.Memory.GatherBox(manager.Memory.EnsureAuxiliary(end, memoryID), p.outgoing.BufferState,
				r.Packed, true)
			end.Valid.Set(r.Packed, 1<<memoryID)
		}
	}
	for i := range d.Imports {
		if r := &d.Imports[i]; r.Peer != manager.Rank {
			end, memoryID := d.getEndpoint(r)
			manager.receiveRoute(end, memoryID, r)
		}
	}
}
