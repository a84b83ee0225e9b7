// Gcn trains Kipf and Welling's graph convolutional network to classify the nodes
// of a graph, and prints its accuracy on the test nodes.
//
// The graph is generated, or read from a directory with two text files, in which #
// starts a comment:
//
//	nodes.txt  ID LABEL SPLIT FEATURE...  for each node, in any order
//	edges.txt  FROM TO                    for each edge
//
// Ids count from 0. A label is from 0 to 249, or -1 for none. A split is train, val,
// test or none. The features are the columns, below 2²⁰, in which the node has a 1.
package main

import (
	"embed"
	"flag"
	"fmt"
	"time"

	"github.com/skein/skein"
	"github.com/skein/skein/examples/internal/example"
)

//go:embed *.go
var source embed.FS

func init() { skein.RegisterSource(source) }

var (
	data     = flag.String("data", "", "read nodes.txt and edges.txt from this `directory`, instead of generating a graph")
	size     = flag.Int("nodes", 10_000, "nodes of the generated graph")
	directed = flag.Bool("directed", false, "let features flow only from an edge's first node to its second")
	epochs   = flag.Int("epochs", 200, "passes over the graph")
	seed     = flag.Uint64("seed", 1, "seed of the first weights and of dropout")
)

func loadGraph() (*graph, error) {
	const minNodeCount, maxNodeCount = 32, 1 << 26
	switch {
	case *data != "":
		return readGraph(*data, *directed)
	case *size < minNodeCount || *size > maxNodeCount:
		return nil, fmt.Errorf("-nodes takes a number from %d to %d, not %d", minNodeCount, maxNodeCount, *size)
	}
	return generateGraph(*size, *directed), nil
}

func trainAndEvaluate(q *skein.Queue) error {
	g, err := loadGraph()
	if err != nil {
		return err
	}
	example.Printf(q, "%d nodes, %d edges, %d features, %d classes\n", len(g.nodes), len(g.edges),
		g.featureCount, g.classes)
	n, err := newNetwork(q, g, *seed, min(cachedNodeCount, len(g.nodes)/q.Ranks()+1))
	if err != nil {
		return err
	}
	// The first epoch compiles and inspects the kernels, so it is not timed.
	var startTime time.Time
	for n.epoch < *epochs {
		n.train()
		if n.epoch > 1 && n.epoch%20 != 0 && n.epoch < *epochs {
			continue
		}
		if err := q.Wait(); err != nil {
			return err
		}
		loss, err := n.loss.Fence().Wait()
		if err != nil {
			return err
		}
		example.Printf(q, "epoch %d of %d: loss %.4f\n", n.epoch, *epochs, loss)
		switch n.epoch {
		case 1:
			startTime = time.Now()
		case *epochs:
			example.Printf(q, "seconds per epoch %.3g\n", time.Since(startTime).Seconds()/float64(*epochs-1))
		}
	}
	accuracy, err := n.computeAccuracy()
	if err != nil {
		return err
	}
	if n.counts[validation] > 0 {
		example.Printf(q, "validation accuracy %.4f\n", accuracy[validation])
	}
	example.Printf(q, "test accuracy %.4f\n", accuracy[test])
	return nil
}

func main() { example.Main(trainAndEvaluate, epochs) }
