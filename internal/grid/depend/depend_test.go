package depend

import (
	"math/big"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/skein/skein/internal/grid"
)

// Conflicting nodes must be ordered across any number of horizons. Without horizons, only conflicting nodes may share
// an edge.
func TestEdgesOrderOnlyConflictingNodes(t *testing.T) {
	type use struct {
		box    grid.Box
		writes bool
	}
	for seed := range uint64(120) {
		r := rand.New(rand.NewPCG(seed, 0))
		var g Graph
		var tracker Tracker
		horizons := seed%2 == 1
		uses := map[ID]use{}
		ancestors := map[ID]*big.Int{}
		// A width of 200 gives enough accesses to fill blocks of the index.
		width := []int{20, 20, 200}[seed%3]
		for range 60 + 2*width {
			lo := r.IntN(width)
			u := use{grid.NewBox1D(lo, lo+r.IntN(6)), r.IntN(3) == 0}
			if r.IntN(100) == 0 {
				u.box = grid.NewBox1D(0, width)
			}
			var id ID
			if horizons && r.IntN(width/4) == 0 {
				id = g.AddHorizon()
				u = use{}
			} else if u.writes {
				id = g.Add()
				g.Write(&tracker, u.box)
			} else {
				id = g.Add()
				g.Read(&tracker, u.box)
			}
			conflicts := func(o use) bool { return o.box.Overlaps(&u.box) && (o.writes || u.writes) }
			before := new(big.Int)
			ancestors[id] = before
			for i, e := range g.Edges() {
				if slices.ContainsFunc(g.Edges()[:i], func(o Edge) bool { return o.Predecessor == e.Predecessor }) {
					t.Fatalf("seed %d: node %d has two edges from node %d", seed, id, e.Predecessor)
				}
				before.Or(before, ancestors[e.Predecessor]).SetBit(before, int(e.Predecessor), 1)
				if !horizons && !conflicts(uses[e.Predecessor]) {
					t.Fatalf("seed %d: node %d depends on non-conflicting node %d", seed, id, e.Predecessor)
				}
			}
			for earlier, o := range uses {
				if conflicts(o) && before.Bit(int(earlier)) == 0 {
					t.Fatalf("seed %d: node %d does not depend on conflicting node %d", seed, id, earlier)
				}
			}
			uses[id] = u
		}
	}
}

func TestHorizonsBoundReaderCount(t *testing.T) {
	var g Graph
	var tracker Tracker
	for range 1000 {
		g.Add()
		g.Read(&tracker, grid.NewBox1D(0, 1))
		if g.FrontSize() == 8 {
			g.AddHorizon()
		}
	}
	if readerCount := len(tracker.readers.tail) + blockSize*len(tracker.readers.blocks); readerCount > 24 {
		t.Errorf("tracker stores %d readers, expected at most 24", readerCount)
	}
}
