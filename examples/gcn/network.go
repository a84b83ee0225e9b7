package main

import (
	"math"

	"github.com/skein/skein"
	"github.com/skein/skein/rng"
	"github.com/skein/skein/sparse"
)

// network is softmax(Â·ReLU(Â·X·W₀)·W₁) on one graph.
type network struct {
	queue  *skein.Queue
	random rng.Stream
	epoch  int
	counts [test + 1]int

	adjacency, transposed, inputs matrix
	// tiles stacks Xᵀ for each tile of nodes. partialGradients has each tile's contribution to the gradient with
	// respect to W₀.
	tiles            matrix
	partialGradients skein.Buffer2[row]
	nodes            skein.Buffer1[node]

	first, second layer
	// scratch and gradients hold intermediate results between kernels.
	hidden, scratch, gradients rows
	loss                       skein.Scalar[float32]
}

// cachedNodeCount is the number of rows that fit in the cache of one CPU core.
const cachedNodeCount = 8192

func newNetwork(q *skein.Queue, g *graph, seed uint64, tileNodes int) (*network, error) {
	n := &network{queue: q, random: rng.New(seed, 0), loss: skein.NewScalar[float32](q)}
	if err := n.distributeGraph(g, tileNodes); err != nil {
		return nil, err
	}
	for s := range n.counts {
		n.counts[s] = g.countNodes(split(s))
	}
	for _, b := range []*rows{&n.hidden, &n.scratch, &n.gradients} {
		*b = skein.NewBuffer1[row](q, len(g.nodes))
	}
	n.first, n.second = n.newLayer(g.featureCount), n.newLayer(g.classes)
	return n, nil
}

// distributeGraph submits host tasks that store each rank's partition of g.
func (n *network) distributeGraph(g *graph, tileNodes int) error {
	q := n.queue
	adjacency, err := g.buildAdjacency()
	if err != nil {
		return err
	}
	n.adjacency, err = sparse.Distribute(q, adjacency)
	if err != nil {
		return err
	}
	n.transposed = n.adjacency
	if g.directed {
		n.transposed, err = sparse.Distribute(q, adjacency.Transpose())
		if err != nil {
			return err
		}
	}
	n.nodes = skein.NewBuffer1[node](q, len(g.nodes))
	out := n.nodes.Overwrite(skein.OneToOne())
	q.Host1(n.nodes.Range(), func(t *skein.Task, chunk skein.Range1) error {
		copy(out.In(t).Row(), g.nodes[chunk.Lo:])
		return nil
	}, out, n.adjacency.ByEntries())

	inputs, err := g.buildInputs()
	if err != nil {
		return err
	}
	n.inputs, err = sparse.Distribute(q, inputs)
	if err != nil {
		return err
	}
	tiles, err := transposeTiles(inputs, tileNodes)
	if err != nil {
		return err
	}
	n.partialGradients = skein.NewBuffer2[row](q, tiles.Rows/inputs.Cols, inputs.Cols)
	n.tiles, err = sparse.Distribute(q, tiles)
	return err
}

// transposeTiles splits x into tiles of at least minRows rows, and stacks their transposes. With an untiled transpose,
// every rank would read every node's gradient, with a cache miss per read.
func transposeTiles(x *sparse.CSR[float32], minRows int) (*sparse.CSR[float32], error) {
	// Enlarge the tiles until their transposes average entriesPerRow entries per row, which amortizes the partial sums.
	const entriesPerRow = 2
	size := max(minRows, entriesPerRow*x.Cols*x.Rows/len(x.Values))
	entries := make([]entry, 0, len(x.Values))
	for i := range x.Rows {
		features, values := x.Row(i)
		for j, feature := range features {
			entries = append(entries, entry{Row: int32(i/size*x.Cols) + feature, Col: int32(i), Value: values[j]})
		}
	}
	return sparse.NewCSR((x.Rows+size-1)/size*x.Cols, x.Rows, entries)
}

func (n *network) newLayer(size int) (l layer) {
	for _, b := range []*rows{&l.Weights, &l.Gradient, &l.Mean, &l.Square} {
		*b = skein.NewBuffer1[row](n.queue, size)
	}
	n.queue.For1(l.Weights.Range(), glorot{l.Weights, n.random.Uint64()})
	return l
}

func (n *network) submitOverNodes(k skein.Kernel1) {
	n.queue.For1(n.nodes.Range(), k, n.adjacency.ByEntries())
}

// runForwardPass submits the first layer, and returns the operands of the second layer.
func (n *network) runForwardPass(inputDropout, hiddenDropout dropout) output {
	n.submitOverNodes(project{n.scratch, n.first.Weights, n.inputs, inputDropout})
	n.submitOverNodes(propagate{n.hidden, n.scratch, n.adjacency})
	n.submitOverNodes(activate{n.hidden, hiddenDropout})
	return output{n.hidden, n.second.Weights, n.adjacency, n.nodes}
}

// computeGradients submits the kernels that compute the loss and the gradients of both layers.
func (n *network) computeGradients(inputDropout, hiddenDropout dropout) {
	out := n.runForwardPass(inputDropout, hiddenDropout)
	n.submitOverNodes(crossEntropy{out, n.gradients, skein.ReduceBins(n.second.Gradient, row{}), skein.Sum(n.loss),
		1 / float32(n.counts[training])})
	n.submitOverNodes(propagate{n.scratch, n.gradients, n.transposed})
	n.submitOverNodes(deactivate{n.scratch, n.hidden, hiddenDropout.Scale})
	n.submitOverNodes(propagate{n.gradients, n.scratch, n.transposed})
	var splitHint skein.Hint
	if tiles, _ := n.partialGradients.Size(); tiles > 1 {
		splitHint = skein.Split1D()
	}
	n.queue.For2(n.partialGradients.Range(),
		unproject{n.partialGradients, n.gradients, n.tiles, inputDropout}, splitHint)
	n.queue.For1(n.first.Weights.Range(),
		sumTiles{n.first.Gradient, n.first.Weights, n.partialGradients, skein.Sum(n.loss).WithOld()})
}

func (n *network) newDropout() dropout { return dropout{Key: n.random.Uint64(), Scale: 2} }

// train submits one epoch.
func (n *network) train() {
	n.computeGradients(n.newDropout(), n.newDropout())
	n.epoch++
	computeBiasCorrection := func(decay float64) float32 {
		return float32(1 / (1 - math.Pow(decay, float64(n.epoch))))
	}
	for _, l := range []layer{n.first, n.second} {
		n.queue.For1(l.Weights.Range(), adam{l, computeBiasCorrection(meanDecay), computeBiasCorrection(squareDecay)})
	}
}

// computeAccuracy returns the fraction of correct predictions in each split. It blocks until the result is available.
func (n *network) computeAccuracy() (fractions [test + 1]float64, err error) {
	correctCounts := skein.NewBuffer1[int](n.queue, len(fractions))
	n.submitOverNodes(score{n.runForwardPass(noDropout, noDropout), skein.SumBins(correctCounts)})
	counts, err := correctCounts.Fence().Wait()
	for s, count := range counts {
		fractions[s] = float64(count) / float64(n.counts[s])
	}
	return fractions, err
}
