package generator

import (
	"github.com/skein/skein/instruction"
	"github.com/skein/skein/instruction/internal/chunk"
	"github.com/skein/skein/instruction/internal/memory"
	"github.com/skein/skein/internal/grid"
	"github.com/skein/skein/internal/kernel"
	"github.com/skein/skein/internal/submission"
)

// planWindows makes each window of the host task call lie in one allocation.
func (g *Generator) planWindows(call *kernel.Call, p *chunk.Part) {
	if !call.Native {
		p.MemoryID = g.Memory.StagingID
	}
	for slot, operand := range call.Operands {
		p.AllocationBoxes[operand.Use].AddBoundingBox(call.Shape.GetDeclaredStorageBox(slot, p.Items, operand.Use))
	}
}

func (g *Generator) addHostTask(call *kernel.Call, p *chunk.Part, buffers []*memory.BufferState,
	promise *submission.Promise) {
	in := g.Begin(instruction.HostTask)
	in.Name = call.Name
	in.Device = g.Memory.Memories[p.MemoryID]
	in.Closure = call.HostFunc
	in.Promise = promise
	in.Chunk = &kernel.Chunk{Items: p.Items, Device: p.DeviceIndex, Windows: make([]kernel.Window, len(call.Operands))}
	for slot, operand := range call.Operands {
		w := &in.Chunk.Windows[slot]
		w.Region = call.Shape.GetDeclaredRegion(slot, p.Items)
		w.Layout = call.Shape.Buffers[operand.Use].Layout
		if hull := call.Shape.GetDeclaredStorageBox(slot, p.Items, operand.Use); !hull.Empty() {
			w.Array = &buffers[operand.Use].Placements[p.UseMemories[operand.Use]].FindCovering(&hull).Array
		}
	}
	for use, b := range buffers {
		for _, a := range b.Placements[p.UseMemories[use]].Allocations {
			g.RecordAccesses(a, p.Read[use], p.Write[use])
		}
	}
	for _, object := range call.Effects {
		g.Graph.Write(&g.Memory.Buffers[object].Effects, grid.NewBox1D(0, 1))
	}
	g.End(in)
}
