package transfer

import (
	"slices"

	"github.com/skein/skein/instruction/internal/chunk"
	"github.com/skein/skein/instruction/internal/memory"
	"github.com/skein/skein/internal/grid"
	"github.com/skein/skein/internal/kernel"
)

// exchangeBuffers holds the auxiliary buffers of one buffer and one communication schedule. It is released with
// either.
type exchangeBuffers struct {
	*kernel.CommSchedule
	buffer  *memory.BufferState
	private bool
	// ghostBuffers has an entry for each need, and packBuffers for each route that is served.
	ghostBuffers []ghostBuffers
	packBuffers  []packBuffers
}

// ghostBuffers is what one part has outside the buffer's own allocations. Any may be nil.
type ghostBuffers struct {
	// MemoryID is the memory in which the host accesses these buffers.
	MemoryID            int
	core, ghosts, table *memory.AuxiliaryBuffer
}

// packBuffers are the owner's buffers of a route: row indices, outgoing values and incoming contributions.
type packBuffers struct{ rows, outgoing, incoming *memory.AuxiliaryBuffer }

// maxAccumulators limits the exchangeBuffers of private uses per buffer. They keep no state between launches, so
// ranks may evict different ones.
const maxAccumulators = 3

func (manager *Manager) getExchangeBuffers(call *kernel.Call, exchange *kernel.Exchange) *exchangeBuffers {
	b := manager.Memory.Buffers[call.Buffer(exchange.Use)]
	private := call.Shape.Buffers[exchange.Use].IsPrivatized
	if i := slices.IndexFunc(manager.exchanges[b.ID], func(d *exchangeBuffers) bool {
		return d.CommSchedule == exchange.CommSchedule
	}); i >= 0 {
		return manager.exchanges[b.ID][i]
	}
	if others := slices.DeleteFunc(slices.Clone(manager.exchanges[b.ID]), func(d *exchangeBuffers) bool {
		return !d.private
	}); private && len(others) >= maxAccumulators {
		manager.releaseExchange(others[0])
	}
	d := &exchangeBuffers{CommSchedule: exchange.CommSchedule, buffer: b, private: private,
		packBuffers: make([]packBuffers, len(exchange.Exports))}
	for _, need := range exchange.Needs {
		h := ghostBuffers{MemoryID: manager.Memory.StagingID,
			ghosts: manager.Memory.NewAuxiliary(b.ElemSize, exchange.Whole.Slice(exchange.RowAxis, 0, len(need.GhostRows)))}
		if private {
			h.core = manager.Memory.NewAuxiliary(b.ElemSize, need.DenseRange)
		}
		if h.ghosts != nil {
			h.table = memory.NewTable(manager.Memory, 0, kernel.BuildGhostTable(need.GhostRows))
		}
		d.ghostBuffers = append(d.ghostBuffers, h)
	}
	for i, r := range exchange.Exports {
		d.packBuffers[i] = packBuffers{memory.NewTable(manager.Memory, r.Packed.Min[exchange.RowAxis], r.Rows),
			manager.Memory.NewAuxiliary(b.ElemSize, r.Packed), manager.Memory.NewAuxiliary(b.ElemSize, r.Packed)}
	}
	manager.exchanges[b.ID] = append(manager.exchanges[b.ID], d)
	manager.exchanges[exchange.ID] = append(manager.exchanges[exchange.ID], d)
	return d
}

func (manager *Manager) releaseExchange(d *exchangeBuffers) {
	for _, holder := range []kernel.BufferID{d.buffer.ID, d.ID} {
		manager.exchanges[holder] = slices.DeleteFunc(manager.exchanges[holder], func(other *exchangeBuffers) bool {
			return other == d
		})
	}
	for _, h := range d.ghostBuffers {
		manager.Memory.ReleaseAuxiliaries(h.core, h.ghosts, h.table)
	}
	for _, p := range d.packBuffers {
		manager.Memory.ReleaseAuxiliaries(p.rows, p.outgoing, p.incoming)
	}
}

// findNeedIndex returns the index of the need that some items belong to.
func (d *exchangeBuffers) findNeedIndex(items *grid.Box) int {
	for i := range d.Needs {
		if d.Needs[i].Items.ContainsBox(items) {
			return i
		}
	}
	panic("instruction: a part lies outside those that were inspected")
}

// getEndpoint returns where a part of this rank keeps the elements of a route.
func (d *exchangeBuffers) getEndpoint(r *kernel.Route) (a *memory.AuxiliaryBuffer, memoryID int) {
	h := &d.ghostBuffers[r.Part]
	if r.Listed {
		return h.ghosts, h.MemoryID
	}
	return h.core, h.MemoryID
}

// BindExchangeBuffers binds the accumulators and ghosts of use, if any, to the launch l of p.
func (manager *Manager) BindExchangeBuffers(l *kernel.Launch, call *kernel.Call, use int, p *chunk.Part) {
	i := slices.IndexFunc(call.Exchanges, func(exchange kernel.Exchange) bool { return exchange.Use == use })
	if i < 0 {
		return
	}
	d := manager.getExchangeBuffers(call, &call.Exchanges[i])
	number := d.findNeedIndex(&p.Items)
	h, need := &d.ghostBuffers[number], &d.Needs[number]
	if h.core != nil {
		l.Allocations = append(
			l.Allocations,
			kernel.BoundAllocation{Array: manager.Memory.RecordAuxiliaryAccess(h.core, true)},
		)
	}
	if entry := call.Shape.Plan.FindGhostPlan(call.Shape.Buffers[use].Parameter); entry >= 0 {
		ghosts := &l.Ghosts[entry]
		*ghosts = (kernel.Ghosts{RowAxis: d.RowAxis, DenseRange: need.DenseRange})
		if h.ghosts != nil {
			ghosts.First = need.GhostRows[0]
			ghosts.Table = manager.Memory.RecordAuxiliaryAccess(h.table, false)
			ghosts.Values = manager.Memory.RecordAuxiliaryAccess(h.ghosts, d.private)
		}
	}
}

func hashAuxiliaries(digest grid.Digest, auxiliaries ...*memory.AuxiliaryBuffer) grid.Digest {
	for _, a := range auxiliaries {
		if a != nil {
			digest = a.ComputeDigest(digest)
		}
	}
	return digest
}

// PrepareExchanges makes the exchange buffers of call resident for p.
func (manager *Manager) PrepareExchanges(call *kernel.Call, p *chunk.Part) {
	for i := range call.Exchanges {
		d := manager.getExchangeBuffers(call, &call.Exchanges[i])
		h := &d.ghostBuffers[d.findNeedIndex(&p.Items)]
		for _, a := range [...]*memory.AuxiliaryBuffer{h.core, h.ghosts, h.table} {
			manager.Memory.MakeResident(a, p.GetAuxiliaryMemory(call.Exchanges[i].Use))
		}
	}
}

// ReleaseExchanges frees the exchange buffers that depend on the buffer id.
func (manager *Manager) ReleaseExchanges(id kernel.BufferID) {
	for len(manager.exchanges[id]) > 0 {
		manager.releaseExchange(manager.exchanges[id][0])
	}
	delete(manager.exchanges, id)
}

// ComputeDigest extends digest by the state of the exchange buffers of the buffer id.
func (manager *Manager) ComputeDigest(digest grid.Digest, id kernel.BufferID) grid.Digest {
	for _, d := range manager.exchanges[id] {
		for _, h := range d.ghostBuffers {
			digest = hashAuxiliaries(digest, h.core, h.ghosts, h.table)
		}
		for _, p := range d.packBuffers {
			digest = hashAuxiliaries(digest, p.rows, p.outgoing, p.incoming)
		}
	}
	return digest
}
