package engine

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/skein/skein/instruction"
	"github.com/skein/skein/internal/grid/depend"
)

// Under any order of completions, exactly the instructions whose predecessors
// have completed or are ahead of them on their own lane get issued. A horizon is
// ahead on its lane once its own predecessors are.
func TestInstructionsAreIssuedWhenReady(t *testing.T) {
	const count = 300
	for seed := range uint64(50) {
		r := rand.New(rand.NewPCG(seed, 0))
		e, all, lanes := New(), []*instruction.Instruction{nil}, []int{0}
		var issued, completed [count + 1]bool
		var running []depend.ID
		var borrowed [count + 1]int
		var mayJoin func(id depend.ID, lane int) bool
		mayJoin = func(id depend.ID, lane int) bool {
			return !slices.ContainsFunc(all[id].Edges, func(edge depend.Edge) bool {
				ahead := issued[edge.Predecessor] && lane == lanes[edge.Predecessor]
				if all[edge.Predecessor].Kind == instruction.Horizon && !completed[edge.Predecessor] {
					ahead = lane == borrowed[edge.Predecessor] && mayJoin(edge.Predecessor, lane)
				}
				return !completed[edge.Predecessor] && (!ahead || lane == NoLane)
			})
		}
		mayIssue := func(id depend.ID) bool { return mayJoin(id, lanes[id]) }
		for len(all) <= count || len(running) > 0 {
			if id := len(all); id <= count && r.IntN(4) > 0 {
				in := &instruction.Instruction{ID: depend.ID(id)}
				for _, predecessor := range r.Perm(id - 1)[:min(id-1, r.IntN(4))] {
					in.Edges = append(in.Edges, depend.Edge{Predecessor: depend.ID(predecessor + 1)})
				}
				all, lanes = append(all, in), append(lanes, r.IntN(3)-1)
				if lanes[id] == NoLane && r.IntN(2) == 0 {
					in.Kind = instruction.Horizon
				}
				e.Add(in, lanes[id])
				borrowed[id] = e.getNode(in.ID).lane
			} else if len(running) > 0 {
				i := r.IntN(len(running))
				if lane := lanes[running[i]]; lane != NoLane {
					i = slices.IndexFunc(running, func(id depend.ID) bool { return lanes[id] == lane })
				}
				completed[running[i]] = true
				e.Complete(running[i])
				running = slices.Delete(running, i, i+1)
			}
			for in, lane := e.Next(); in != nil; in, lane = e.Next() {
				if issued[in.ID] || !mayIssue(in.ID) || lane != lanes[in.ID] {
					t.Fatalf("seed %d: %d was issued wrongly", seed, in.ID)
				}
				issued[in.ID], running = true, append(running, in.ID)
			}
			for _, in := range all[1:] {
				if !issued[in.ID] && mayIssue(in.ID) {
					t.Fatalf("seed %d: %d is held back", seed, in.ID)
				}
			}
		}
		if e.Oldest() != nil {
			t.Fatalf("seed %d: %d never finished", seed, e.Oldest().ID)
		}
	}
}

func TestHorizonsDoNotBlockLaneAndExternalConsumersAreMarked(t *testing.T) {
	e, queued := New(), []*instruction.Instruction{}
	add := func(id depend.ID, kind instruction.Kind, lane int) {
		e.Add(&instruction.Instruction{ID: id, Kind: kind, Edges: []depend.Edge{{Predecessor: id - 1}}}, lane)
		for in, _ := e.Next(); in != nil; in, _ = e.Next() {
			queued = append(queued, in)
		}
	}
	for id := depend.ID(1); id < 20; id += 2 {
		add(id, instruction.Launch, 0)
		add(id+1, instruction.Horizon, NoLane)
	}
	add(21, instruction.Launch, 0)
	e.Add(&instruction.Instruction{ID: 22, Kind: instruction.Send,
		Edges: []depend.Edge{{Predecessor: 17}, {Predecessor: 21}, {Predecessor: 19}}}, NoLane)
	if awaited := slices.IndexFunc(queued, func(in *instruction.Instruction) bool {
		return in.HasExternalConsumer
	}); len(queued) != 11 || awaited != 10 {
		t.Fatalf("%d instructions were issued, of which number %d is awaited; expected the 11 launches, and the last",
			len(queued), awaited)
	}
}
