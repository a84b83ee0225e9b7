package main

import (
	"math"
	"math/rand/v2"
	"testing"

	"github.com/skein/skein"
	"github.com/skein/skein/internal/testenv"
)

type denseMatrix [][]float64

func newDenseMatrix(rows, cols int, computeElement func(y, x int) float64) denseMatrix {
	t := make(denseMatrix, rows)
	for y := range t {
		for x := range cols {
			t[y] = append(t[y], computeElement(y, x))
		}
	}
	return t
}

func (a denseMatrix) multiply(b denseMatrix) denseMatrix {
	return newDenseMatrix(len(a), len(b[0]), func(y, x int) (sum float64) {
		for i := range b {
			sum += a[y][i] * b[i][x]
		}
		return sum
	})
}

// buildIndicatorMatrix returns a matrix with a 1 at each index in entries, and its row sums.
func buildIndicatorMatrix(rows, cols int, entries []entry) (denseMatrix, []float64) {
	t, sums := newDenseMatrix(rows, cols, func(int, int) float64 { return 0 }), make([]float64, rows)
	for _, e := range entries {
		sums[e.Row] += 1 - t[e.Row][e.Col]
		t[e.Row][e.Col] = 1
	}
	return t, sums
}

// newReferenceLoss returns a function that computes the loss of the directed graph g with dense matrices.
func newReferenceLoss(g *graph, inputDropout, hiddenDropout dropout) func(w0, w1 denseMatrix) float64 {
	n, edgesWithSelfLoops := len(g.nodes), g.edges
	for i := range int32(n) {
		edgesWithSelfLoops = append(edgesWithSelfLoops[:len(edgesWithSelfLoops):len(edgesWithSelfLoops)],
			entry{Row: i, Col: i})
	}
	edges, degrees := buildIndicatorMatrix(n, n, edgesWithSelfLoops)
	features, counts := buildIndicatorMatrix(n, g.featureCount, g.features)
	a := newDenseMatrix(n, n, func(y, x int) float64 { return edges[y][x] / math.Sqrt(degrees[y]*degrees[x]) })
	ax := a.multiply(newDenseMatrix(n, g.featureCount, func(y, x int) float64 {
		return features[y][x] / max(counts[y], 1) * float64(inputDropout.computeFactor(y, x))
	}))
	return func(w0, w1 denseMatrix) (loss float64) {
		h := ax.multiply(w0)
		h = newDenseMatrix(n, hidden, func(y, x int) float64 {
			return max(h[y][x], 0) * 2 * float64(hiddenDropout.computeMask(y, 0)>>x&1)
		})
		for i, logits := range a.multiply(h.multiply(w1)) {
			var total float64
			for _, z := range logits {
				total += math.Exp(z)
			}
			if g.nodes[i].Split == training {
				loss += (math.Log(total) - logits[g.nodes[i].Label]) / float64(g.countNodes(training))
			}
		}
		for _, weights := range w0 {
			for _, w := range weights {
				loss += 5e-4 / 2 * w * w
			}
		}
		return loss
	}
}

func TestGradientsMatchFiniteDifferences(t *testing.T) {
	g, r := &graph{directed: true, classes: 3, featureCount: 6}, rand.New(rand.NewPCG(1, 2))
	const nodes = 20
	for i := range nodes {
		g.nodes = append(g.nodes, node{uint8(r.IntN(g.classes)), split(i % 3)})
		for range 2 {
			g.edges = append(g.edges, entry{Row: r.Int32N(nodes), Col: r.Int32N(nodes)})
			g.features = append(g.features, entry{Row: r.Int32N(nodes), Col: r.Int32N(int32(g.featureCount))})
		}
	}
	check := func(q *skein.Queue) error {
		n, err := newNetwork(q, g, 1, 7)
		if err != nil {
			return err
		}
		inputDropout, hiddenDropout := n.newDropout(), n.newDropout()
		n.computeGradients(inputDropout, hiddenDropout)
		// Queue errors are sticky, so the last Wait returns any earlier error.
		fetch := func(b rows) []row { values, _ := b.Fence().Wait(); return values }
		first := fetch(n.first.Weights)
		second := fetch(n.second.Weights)
		firstGradient := fetch(n.first.Gradient)
		secondGradient := fetch(n.second.Gradient)
		actual, err := n.loss.Fence().Wait()
		if err != nil || q.Rank() > 0 {
			return err
		}
		w0 := newDenseMatrix(g.featureCount, hidden, func(f, u int) float64 { return float64(first[f][u]) })
		w1 := newDenseMatrix(hidden, g.classes, func(u, c int) float64 { return float64(second[c][u]) })
		loss := newReferenceLoss(g, inputDropout, hiddenDropout)
		if expected := loss(w0, w1); !(math.Abs(float64(actual)-expected) < 1e-5) {
			t.Errorf("the loss is %v, want %v", actual, expected)
		}
		compare := func(actual float32, weight *float64) {
			const step = 1e-7
			before := loss(w0, w1)
			*weight += step
			if expected := (loss(w0, w1) - before) / step; !(math.Abs(float64(actual)-expected) < 1e-6) {
				t.Errorf("on %d ranks, a slope is %v, want %v", q.Ranks(), actual, expected)
			}
			*weight -= step
		}
		for u := range hidden {
			for f := range w0 {
				compare(firstGradient[f][u], &w0[f][u])
			}
			for c := range g.classes {
				compare(secondGradient[c][u], &w1[u][c])
			}
		}
		return nil
	}
	testenv.EachBackend(t, func(t *testing.T, b testenv.Backend) {
		if testing.Short() && b != testenv.Go {
			t.Skip("the race detector does not see into compiled kernels")
		}
		if err := skein.Run(check, skein.WithRanks(3)); err != nil {
			t.Fatal(err)
		}
	})
}
