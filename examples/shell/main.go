// Shell simulates heat conduction in a thin spherical shell with fixed surface temperatures. Its buffers allocate
// memory only for the cells of the shell.
package main

import (
	"flag"

	"github.com/skein/skein"
	"github.com/skein/skein/examples/internal/example"
	"github.com/skein/skein/examples/shell/conduction"
)

var (
	n     = flag.Int("n", 200, "cells along each side of the ball's cube")
	steps = flag.Int("steps", 50, "steps of time")
	dense = flag.Bool("dense", false, "store the whole cube, to compare")
)

func main() {
	example.Main(func(q *skein.Queue) error {
		shell := conduction.Shell(*n, 0.05)
		inside := conduction.Inside(shell)
		var fields [2]conduction.Field
		for i := range fields {
			if *dense {
				fields[i] = skein.NewBuffer3[float32](q, *n, *n, *n)
			} else {
				fields[i] = skein.NewCompact3[float32](q, shell)
			}
			q.Over3(shell, conduction.Warm{U: fields[i]})
		}
		u, next := fields[0], fields[1]
		for range *steps {
			q.Over3(inside, conduction.Step{Next: next, U: u})
			u, next = next, u
		}
		heat := skein.NewScalar[float64](q)
		q.Over3(shell, conduction.Total{U: u, Heat: skein.Sum(heat)})
		total, err := heat.Fence().Wait()
		if err == nil {
			example.Printf(q, "%d cells, on %d bytes of rank 0\nmean temperature %.6f\n", shell.Len(),
				q.Stats().PeakAllocatedBytes, total/float64(max(shell.Len(), 1)))
		}
		return err
	}, n, steps)
}
