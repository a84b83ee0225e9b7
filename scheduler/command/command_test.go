package command

import (
	"testing"

	"github.com/skein/skein/internal/graphtest"
	"github.com/skein/skein/internal/grid"
	"github.com/skein/skein/internal/grid/depend"
	"github.com/skein/skein/scheduler/task"
)

// generateFence returns the commands of rank, of 2 ranks, for a fence on a buffer that is split evenly.
func generateFence(rank, root int) (map[Kind]Command, graphtest.Graph) {
	generator := NewGenerator(rank, 2)
	generator.EnableEdges()
	generator.AssignOwners(1, grid.NewBox1D(0, 8), 2)
	generator.Add(&task.Task{Kind: task.Fence, Buffer: 1, Box: grid.NewBox1D(0, 8), Root: root})
	commands, edges := map[Kind]Command{}, map[depend.ID][]depend.Edge{}
	for _, command := range generator.Out {
		commands[command.Kind] = command
		edges[command.ID] = command.Edges
	}
	return commands, edges
}

func TestFenceReceivesConcurrentlyWithSending(t *testing.T) {
	commands, edges := generateFence(0, task.EveryRank)
	edges.AssertOrdered(t, commands[Capture].ID, commands[Push].ID, commands[Fence].ID)
	edges.AssertOrdered(t, commands[Await].ID, commands[Fence].ID)
	edges.AssertConcurrent(t, commands[Await].ID, commands[Push].ID)
}

func TestPushMatchesAwaitOnRoot(t *testing.T) {
	receiver, _ := generateFence(0, 0)
	sender, _ := generateFence(1, 0)
	expected := grid.NewBox1D(4, 8)
	if sender[Push].Box != expected || receiver[Await].Box != expected {
		t.Errorf("pushed %v and awaited %v, expected %v", sender[Push].Box, receiver[Await].Box, expected)
	}
	if _, found := receiver[Push]; found {
		t.Error("the root has a Push command")
	}
}
