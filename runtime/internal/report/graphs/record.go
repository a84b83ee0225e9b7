// Package graphs records a rank's three graphs, and writes them in Graphviz's DOT.
package graphs

import (
	"fmt"
	"slices"

	"github.com/skein/skein/backend"
	"github.com/skein/skein/instruction"
	"github.com/skein/skein/internal/grid"
	"github.com/skein/skein/internal/grid/depend"
	"github.com/skein/skein/internal/kernel"
	"github.com/skein/skein/scheduler/command"
	"github.com/skein/skein/scheduler/task"
)

// MaxNodes is the maximum number of recorded nodes in each graph.
const MaxNodes = 2000

// Graph is the first nodes of a graph, in the order of their IDs.
type Graph struct {
	Nodes []Node
	// Omitted counts the nodes beyond MaxNodes.
	Omitted int
}

// Node is a task, command or instruction.
type Node struct {
	Kind  string
	Lines []string
	Edges []depend.Edge
	// Peer is set for a push or an await.
	Peer int
}

// Recorder collects the graphs of one rank.
type Recorder struct {
	Names *Names
	// Memories has the host's memory, and then the devices.
	Memories                      []backend.Device
	Tasks, Commands, Instructions Graph
}

// addNode returns the node to describe, or nil if the graph is full.
func (g *Graph) addNode(kind string, edges []depend.Edge) *Node {
	if len(g.Nodes) == MaxNodes {
		g.Omitted++
		return nil
	}
	g.Nodes = append(g.Nodes, Node{Kind: kind, Edges: slices.Clone(edges)})
	return &g.Nodes[len(g.Nodes)-1]
}

func (n *Node) addLine(format string, args ...any) {
	n.Lines = append(n.Lines, fmt.Sprintf(format, args...))
}

// describeAccesses adds to n the regions that items of call read and write.
func (r *Recorder) describeAccesses(n *Node, call *kernel.Call, items grid.Box,
	regions func(use int) (read, write grid.Region)) {
	n.addLine("%s %s", call.Name, FormatItems(items))
	for use := range call.Shape.Buffers {
		read, write := regions(use)
		for i, region := range []grid.Region{read, write} {
			if verb := []string{"reads", "writes"}[i]; len(region) > 3 {
				n.addLine("%s %d boxes within %s", verb, len(region), r.Names.FormatRegion(call.Buffer(use), region.BoundingBox()))
			} else {
				for _, box := range region {
					n.addLine("%s %s", verb, r.Names.FormatRegion(call.Buffer(use), box))
				}
			}
		}
	}
	for _, slot := range call.Reductions {
		n.addLine("reduces into %s", r.Names.FormatBuffer(call.Operands[slot].Buffer))
	}
}

// RecordTask adds t to the task graph.
func (r *Recorder) RecordTask(t *task.Task) {
	n := r.Tasks.addNode(t.Kind.String(), t.Edges)
	switch {
	case n == nil || t.Kind == task.Horizon || t.Kind == task.Epoch:
	case t.Kind == task.Call:
		uses := t.Call.Shape.Buffers
		r.describeAccesses(
			n,
			&t.Call,
			t.Call.Shape.Range,
			func(use int) (_, _ grid.Region) { return uses[use].Read, uses[use].Write },
		)
	default:
		n.addLine("%s", r.Names.FormatRegion(t.Buffer, t.Box))
	}
}

// RecordCommand adds c to the command graph.
func (r *Recorder) RecordCommand(c *command.Command) {
	n := r.Commands.addNode(c.Kind.String(), c.Edges)
	if n == nil {
		return
	}
	switch c.Kind {
	case command.Horizon, command.Epoch:
	case command.Execute:
		shape := c.Task.Call.Shape
		r.describeAccesses(
			n,
			&c.Task.Call,
			c.Box,
			func(use int) (_, _ grid.Region) { return shape.ComputeRankRegions(&shape.Buffers[use]) },
		)
	case command.Fence:
		n.addLine("%s", r.Names.FormatBuffer(c.Buffer))
	case command.Push, command.Await:
		n.Peer = c.Peer
		direction := "from"
		if c.Kind == command.Push {
			direction = "to"
		}
		n.addLine("%s rank %d", direction, c.Peer)
		fallthrough
	default:
		n.addLine("%s", r.Names.FormatRegion(c.Buffer, c.Box))
	}
}

// RecordInstruction adds in to the instruction graph.
func (r *Recorder) RecordInstruction(in *instruction.Instruction) {
	if n := r.Instructions.addNode(in.Kind.String(), in.Edges); n != nil {
		n.Lines = r.DescribeInstruction(in)
	}
}

// FormatMemory returns "host", or "device" with an index.
func (r *Recorder) FormatMemory(d backend.Device) string {
	if i := slices.Index(r.Memories, d); i > 0 {
		return fmt.Sprint("device ", i-1)
	}
	return "host"
}

// DescribeInstruction returns the operands of in as lines of text.
func (r *Recorder) DescribeInstruction(in *instruction.Instruction) []string {
	switch in.Kind {
	case instruction.Alloc, instruction.Free, instruction.Suballocate, instruction.ReleaseSuballocation:
		return []string{
			r.Names.FormatRegion(in.Buffer, in.Dst.Box),
			fmt.Sprintf("%d bytes on %s", in.Bytes(), r.FormatMemory(in.Dst.Device)),
		}
	case instruction.Copy:
		from := "zeros"
		if in.Src != nil {
			from = r.FormatMemory(in.Src.Device)
		}
		return []string{r.Names.FormatRegion(in.Buffer, in.Box), from + " to " + r.FormatMemory(in.Dst.Device)}
	case instruction.Launch:
		return []string{in.Name, FormatItems(in.Launch.Chunk) + " on " + r.FormatMemory(in.Device)}
	case instruction.HostTask:
		return []string{in.Name, FormatItems(in.Chunk.Items) + " on " + r.FormatMemory(in.Device)}
	case instruction.Send:
		return []string{r.Names.FormatRegion(in.Buffer, in.Box), fmt.Sprintf("%d bytes to rank %d", in.Bytes(), in.Peer)}
	case instruction.Receive:
		return []string{r.Names.FormatRegion(in.Buffer, in.Box), fmt.Sprintf("%d bytes from rank %d", in.Bytes(), in.Peer)}
	case instruction.Pack, instruction.ScatterReduce:
		return []string{r.Names.FormatRegion(in.Buffer, in.Box)}
	case instruction.Reduce, instruction.Fence:
		return []string{r.Names.FormatBuffer(in.Buffer)}
	default:
		return nil
	}
}
