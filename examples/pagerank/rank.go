package main

import (
	"fmt"
	"math"

	"github.com/skein/skein"
	"github.com/skein/skein/sparse"
)

type vector = skein.Buffer1[float64]

// step performs one power iteration. The spread kernel then distributes the remaining probability mass, from damping
// and from dangling pages, uniformly over all pages.
type step struct {
	// Links holds the transition probability from page j to page i at (i, j).
	Links     sparse.Matrix[float64]
	Next, Now vector
	Followed  skein.Reduction[float64]
}

func (k step) Run(i int) {
	inflow := k.Links.RowTimes(i, k.Now)
	k.Next.Set(i, inflow)
	k.Followed.Combine(inflow)
}

type spread struct {
	Next, Now vector
	Followed  skein.Scalar[float64]
	Change    skein.Reduction[float64]
}

func (k spread) Run(i int) {
	next := k.Next.At(i) + (1-k.Followed.Get())/float64(k.Next.Size())
	k.Next.Set(i, next)
	k.Change.Combine(math.Abs(next - k.Now.At(i)))
}

// computePageRank returns the PageRank vector on rank 0, and the number of iterations until convergence.
func computePageRank(
	q *skein.Queue, links *sparse.CSR[float64], damping float64,
) (scores []float64, steps int, err error) {
	if links.Rows != links.Cols {
		return nil, 0, fmt.Errorf("the matrix is %d × %d, but links between pages make a square one",
			links.Rows, links.Cols)
	}
	outDegrees, incoming := make([]int, links.Rows), links.Transpose()
	for j, from := range incoming.Columns {
		if incoming.Values[j] != 0 {
			outDegrees[from]++
		}
	}
	a, err := sparse.Generate(q, links.Rows, links.Rows, func(i int, row *sparse.Row[float64]) {
		sources, values := incoming.Row(i)
		for j, from := range sources {
			if values[j] != 0 {
				row.Add(int(from), damping/float64(outDegrees[from]))
			}
		}
	})
	if err != nil {
		return nil, 0, err
	}

	// Starting from the zero vector, the first iteration yields the uniform distribution.
	current, next := skein.NewBuffer1[float64](q, a.Rows), skein.NewBuffer1[float64](q, a.Rows)
	followed, change := skein.NewScalar[float64](q), skein.NewScalar[float64](q)
	for residual := 1.0; residual > 1e-10 && err == nil; residual, err = change.Fence().Wait() {
		// Checking convergence only every 5 iterations lets the ranks run ahead.
		for range 5 {
			q.For1(current.Range(), step{a, next, current, skein.Sum(followed)}, a.ByEntries())
			q.For1(current.Range(), spread{next, current, followed, skein.Sum(change)}, a.ByEntries())
			current, next, steps = next, current, steps+1
		}
	}
	// Queue errors are sticky, so this Wait also returns an error from the loop.
	scores, err = current.Fence(skein.ToRank(0)).Wait()
	return scores, steps, err
}
