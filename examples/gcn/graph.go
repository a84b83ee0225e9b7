package main

import (
	"math"
	"math/rand/v2"

	"github.com/skein/skein/sparse"
)

// split identifies the data set that a node belongs to: training, validation or test.
type split uint8

const (
	unused split = iota
	training
	validation
	test
)

type node struct {
	Label uint8
	Split split
}

type entry = sparse.Entry[float32]

// graph is the input in host memory. edges and features may contain duplicates, and their values are unused.
type graph struct {
	nodes []node
	// Features propagate along an edge from node Col to node Row.
	edges, features       []entry
	directed              bool
	classes, featureCount int
}

func (g *graph) countNodes(s split) (n int) {
	for _, v := range g.nodes {
		if v.Split == s {
			n++
		}
	}
	return n
}

// buildAdjacency returns D^-½·(A+I)·D^-½, where D is the diagonal matrix of the row sums of A+I.
func (g *graph) buildAdjacency() (*sparse.CSR[float32], error) {
	entries := append(make([]entry, 0, 2*len(g.edges)+len(g.nodes)), g.edges...)
	for i := 0; i < len(g.edges) && !g.directed; i++ {
		entries = append(entries, entry{Row: g.edges[i].Col, Col: g.edges[i].Row})
	}
	for i := range int32(len(g.nodes)) {
		entries = append(entries, entry{Row: i, Col: i})
	}
	return buildWeightedMatrix(len(g.nodes), len(g.nodes), entries, func(a *sparse.CSR[float32], row, col int) float64 {
		return 1 / math.Sqrt(countRowEntries(a, row)*countRowEntries(a, col))
	})
}

// buildInputs returns the feature matrix, with each row normalized to sum to 1.
func (g *graph) buildInputs() (*sparse.CSR[float32], error) {
	return buildWeightedMatrix(len(g.nodes), g.featureCount, g.features,
		func(a *sparse.CSR[float32], row, _ int) float64 { return 1 / countRowEntries(a, row) })
}

func countRowEntries(a *sparse.CSR[float32], row int) float64 {
	return float64(a.Starts[row+1] - a.Starts[row])
}

// buildWeightedMatrix returns a matrix with the sparsity pattern of entries and the values that weight returns.
func buildWeightedMatrix(
	rows, cols int, entries []entry, weight func(a *sparse.CSR[float32], row, col int) float64,
) (*sparse.CSR[float32], error) {
	a, err := sparse.NewCSR(rows, cols, entries)
	for i := 0; i < rows && err == nil; i++ {
		columns, values := a.Row(i)
		for j, col := range columns {
			values[j] = float32(weight(a, i, int(col)))
		}
	}
	return a, err
}

// generateGraph returns a graph in which most edges, and some features, are specific to a class. Neighbour indices are
// uniformly distributed, which is the worst case for cache locality.
func generateGraph(nodes int, directed bool) *graph {
	const (
		classes, topicSize            = 8, 128
		edgesPerNode, featuresPerNode = 5, 16
		edgesInClass, featuresOnTopic = 0.7, 0.15
	)
	g := &graph{directed: directed, classes: classes, featureCount: classes * topicSize, nodes: make([]node, nodes),
		edges: make([]entry, 0, edgesPerNode*nodes), features: make([]entry, 0, featuresPerNode*nodes)}
	r := rand.New(rand.NewPCG(1, 2))
	for i := range nodes {
		class := i % classes
		g.nodes[i] = node{uint8(class), [10]split{training, validation, test, test}[i/classes%10]}
		for range edgesPerNode {
			other := r.IntN(nodes)
			if r.Float64() < edgesInClass {
				other = class + classes*r.IntN((nodes-class+classes-1)/classes)
			}
			g.edges = append(g.edges, entry{Row: int32(i), Col: int32(other)})
		}
		for range featuresPerNode {
			feature := r.IntN(g.featureCount)
			if r.Float64() < featuresOnTopic {
				feature = class*topicSize + feature%topicSize
			}
			g.features = append(g.features, entry{Row: int32(i), Col: int32(feature)})
		}
	}
	return g
}
