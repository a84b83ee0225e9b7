package generator

import (
	"testing"

	"github.com/skein/skein/backend"
	"github.com/skein/skein/backend/reference"
	"github.com/skein/skein/instruction"
	"github.com/skein/skein/internal/graphtest"
	"github.com/skein/skein/internal/grid"
	"github.com/skein/skein/internal/grid/depend"
)

// newTestGenerator returns the generator of rank 0 of 3, with buffer 1 allocated for 8 elements.
func newTestGenerator(tagCount int) *Generator {
	g := New(instruction.Config{
		Ranks: 3, Tags: tagCount, Host: reference.New(nil), Devices: []backend.Device{reference.New(nil)},
	})
	g.CreateBuffer(1, 4, nil)
	g.Transfers.ReserveForAwait(1, grid.NewBox1D(0, 8))
	return g
}

// indexOutput returns the IDs of the instructions of g by kind, and their edges.
func indexOutput(g *Generator) (map[instruction.Kind][]depend.ID, graphtest.Graph) {
	ids, edges := map[instruction.Kind][]depend.ID{}, graphtest.Graph{}
	for _, in := range g.Out {
		ids[in.Kind] = append(ids[in.Kind], in.ID)
		edges[in.ID] = in.Edges
	}
	return ids, edges
}

func TestMessagesDependOnlyOnTheirRegion(t *testing.T) {
	g := newTestGenerator(8)
	g.Transfers.Await(1, 1, grid.NewBox1D(0, 4))
	g.Transfers.Await(1, 2, grid.NewBox1D(4, 8))
	g.Transfers.Push(1, 2, grid.NewBox1D(0, 4))
	g.Release(1)
	ids, edges := indexOutput(g)
	if count := len(ids[instruction.Alloc]); count != 1 {
		t.Fatalf("got %d allocations, expected 1", count)
	}
	receives, send, free := ids[instruction.Receive], ids[instruction.Send][0], ids[instruction.Free][0]
	edges.AssertOrdered(t, ids[instruction.Alloc][0], receives[0], send, free)
	edges.AssertOrdered(t, receives[1], free)
	edges.AssertConcurrent(t, receives[0], receives[1])
	edges.AssertConcurrent(t, receives[1], send)
}

func TestMessagesWithEqualTagsAreOrdered(t *testing.T) {
	g := newTestGenerator(2)
	for i := range 3 {
		g.Transfers.Await(1, 1, grid.NewBox1D(i, i+1))
	}
	ids, edges := indexOutput(g)
	receives := ids[instruction.Receive]
	edges.AssertConcurrent(t, receives[0], receives[1])
	edges.AssertOrdered(t, receives[0], receives[2])
}

func TestReallocationIsReported(t *testing.T) {
	g := newTestGenerator(8)
	g.Transfers.Await(1, 1, grid.NewBox1D(0, 8))
	g.Transfers.Await(1, 1, grid.NewBox1D(4, 16))
	ids, edges := indexOutput(g)
	edges.AssertOrdered(t, ids[instruction.Receive][0], ids[instruction.Copy][0], ids[instruction.Free][0])
	if len(g.Reallocations) != 1 || g.Reallocations[0] != (instruction.Reallocation{Buffer: 1, Count: 1}) {
		t.Errorf("got reallocations %v, expected one of buffer 1", g.Reallocations)
	}
}
