package task

import (
	"testing"

	"github.com/skein/skein/internal/graphtest"
	"github.com/skein/skein/internal/grid"
	"github.com/skein/skein/internal/grid/depend"
)

func TestOnlyConflictingTasksAreOrdered(t *testing.T) {
	var graph Graph
	edges := graphtest.Graph{}
	addTask := func(kind Kind, begin, end int) depend.ID {
		added := Task{Kind: kind, Buffer: 1, Box: grid.NewBox1D(begin, end)}
		graph.Add(&added)
		edges[added.ID] = added.Edges
		return added.ID
	}
	writeLow := addTask(Assign, 0, 4)
	writeHigh := addTask(Assign, 4, 8)
	readLow := addTask(Fence, 0, 4)
	readAll := addTask(Fence, 0, 8)
	overwriteLow := addTask(Assign, 0, 4)
	epoch := addTask(Epoch, 0, 0)
	afterEpoch := addTask(Assign, 8, 9)

	edges.AssertConcurrent(t, writeLow, writeHigh)
	edges.AssertConcurrent(t, writeHigh, readLow)
	edges.AssertConcurrent(t, readLow, readAll)
	edges.AssertOrdered(t, writeLow, readLow, overwriteLow, epoch, afterEpoch)
	edges.AssertOrdered(t, writeHigh, readAll, overwriteLow)
}
