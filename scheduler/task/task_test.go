package task

import (
	"testing"

	"github.com/skein/skein/internal/grid"
	"github.com/skein/skein/internal/kernel"
)

func TestAHorizonIsDueByDepthOrByWidth(t *testing.T) {
	for name, c := range map[string]struct {
		kind           Kind
		buffers, tasks int
	}{"a chain": {Assign, 1, 4}, "independent tasks": {Assign, 1000, 64}, "nothing but fences": {Fence, 1, 64}} {
		g, since, horizons := Graph{Horizons: Horizons{Step: 4, Width: 64}}, 0, 0
		for i := range 640 {
			g.Add(&Task{Kind: c.kind, Buffer: kernel.BufferID(1 + i%c.buffers), Box: grid.NewBox1D(0, 1)})
			since++
			if g.HorizonDue() {
				// The last horizon may itself count, as a step or as a part of the front.
				if since < c.tasks-1 || since > c.tasks {
					t.Fatalf("%s: a horizon was due after %d tasks, expected %d", name, since, c.tasks)
				}
				g.Add(&Task{Kind: Horizon})
				since, horizons = 0, horizons+1
			}
		}
		if horizons < 640/c.tasks {
			t.Errorf("%s got %d horizons", name, horizons)
		}
	}
}
