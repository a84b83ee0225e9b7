// Package builder appends instructions to the graph, records their dependencies and pools their storage.
package builder

import (
	"slices"

	"github.com/skein/skein/instruction"
	"github.com/skein/skein/internal/grid"
	"github.com/skein/skein/internal/grid/depend"
	"github.com/skein/skein/internal/submission"
)

// Builder appends instructions to one rank's graph and recycles the finished ones.
type Builder struct {
	instruction.Config
	// Origin is assigned to each new instruction.
	Origin submission.Origin
	// Out collects instructions until the caller truncates it.
	Out   []*instruction.Instruction
	Graph depend.Graph
	// FreeList holds finished instructions for reuse.
	FreeList []*instruction.Instruction
}

// Recycle returns the finished instructions to their free lists.
func (builder *Builder) Recycle(finished []*instruction.Instruction) {
	// Writing all instructions first overlaps the cache misses on lines that the executor owns.
	for _, in := range finished {
		in.ID, in.InlineEdges[len(in.InlineEdges)-1].Predecessor = 0, 0
	}
	for _, in := range finished {
		spare := &builder.FreeList
		if in.Kind == instruction.Launch && in.TemplateFreeList != nil {
			spare = in.TemplateFreeList
		}
		*spare = append(*spare, in)
	}
}

// Begin starts an instruction. The graph's Read and Write apply to it until end.
func (builder *Builder) Begin(kind instruction.Kind) *instruction.Instruction {
	return builder.NewInstruction(kind, builder.Graph.Add())
}

// NewInstruction returns a pooled instruction with kind and id. Its other fields may hold stale values.
func (builder *Builder) NewInstruction(kind instruction.Kind, id depend.ID) *instruction.Instruction {
	in := TakeOrAllocate(&builder.FreeList)
	in.ID = id
	in.Kind = kind
	in.Origin = builder.Origin
	in.Launch = nil
	in.TemplateFreeList = nil
	return in
}

// TakeOrAllocate takes the last of some unused instructions, or makes one.
func TakeOrAllocate(spare *[]*instruction.Instruction) (in *instruction.Instruction) {
	if last := len(*spare) - 1; last >= 0 {
		in = (*spare)[last]
		*spare = (*spare)[:last]
		return in
	}
	return &instruction.Instruction{}
}

// End gives in the dependencies that have been recorded for it, and appends it to Out.
func (builder *Builder) End(in *instruction.Instruction) {
	if in.Edges == nil {
		in.Edges = in.InlineEdges[:]
	}
	in.Edges = append(in.Edges[:0], builder.Graph.Edges()...)
	builder.Out = append(builder.Out, in)
}

// RecordAccesses records the current instruction's read and write regions in a, and reports whether any overlaps a.
func (builder *Builder) RecordAccesses(a *submission.TrackedAllocation, read, write grid.Region) (touched bool) {
	for i := range read {
		if a.Box.Overlaps(&read[i]) {
			builder.Graph.Read(&a.Uses, read[i])
			touched = true
		}
	}
	for i := range write {
		if a.Box.Overlaps(&write[i]) {
			builder.Graph.Write(&a.Uses, write[i])
			touched = true
		}
	}
	return touched
}

// DropIDsBelowFloor removes from the sorted ids those that the graph's floor subsumes.
func (builder *Builder) DropIDsBelowFloor(ids []depend.ID) []depend.ID {
	old, _ := slices.BinarySearch(ids, builder.Graph.AppliedHorizon()+1)
	return slices.Delete(ids, 0, old)
}
