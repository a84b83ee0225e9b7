// Pagerank computes the PageRank of a generated link graph, or of a Matrix Market file in which each nonzero entry (i,
// j) is a link from page i to page j.
package main

import (
	"cmp"
	"embed"
	"errors"
	"flag"
	"fmt"
	"log"
	"math/rand/v2"
	"slices"

	"github.com/skein/skein"
	"github.com/skein/skein/examples/internal/example"
	"github.com/skein/skein/sparse"
)

//go:embed rank.go
var source embed.FS

func init() { skein.RegisterSource(source) }

var (
	pages   = flag.Int("pages", 100_000, "pages of the generated web")
	damping = flag.Float64("damping", 0.85, "the chance of following a link")
	top     = flag.Int("top", 5, "pages to print")
)

// generateLinks returns a link matrix in which low page indices have the most incoming links, and some pages have no
// outgoing link.
func generateLinks(pages int) (*sparse.CSR[float64], error) {
	r := rand.New(rand.NewPCG(1, 2))
	var links []sparse.Entry[float64]
	for from := range int32(pages) {
		for range r.IntN(16) {
			u := r.Float64()
			links = append(links, sparse.Entry[float64]{Row: from, Col: int32(u * u * u * float64(pages)), Value: 1})
		}
	}
	return sparse.NewCSR(pages, pages, links)
}

func loadLinks() (*sparse.CSR[float64], error) {
	const maxPageCount = 1 << 26
	switch {
	case flag.NArg() > 1 || *top < 0:
		return nil, errors.New("usage: pagerank [-damping CHANCE] [-top COUNT] [-pages COUNT | FILE]")
	case !(*damping >= 0 && *damping <= 0.999):
		return nil, fmt.Errorf("-damping takes a number from 0 to 0.999, not %v", *damping)
	case flag.NArg() == 1:
		return sparse.ReadFile(flag.Arg(0))
	case *pages < 1 || *pages > maxPageCount:
		return nil, fmt.Errorf("-pages takes a number from 1 to %d, not %d", maxPageCount, *pages)
	}
	return generateLinks(*pages)
}

func printTopPages(q *skein.Queue, links *sparse.CSR[float64]) error {
	scores, steps, err := computePageRank(q, links, *damping)
	if err != nil {
		return err
	}
	example.Printf(q, "%d pages, settled after %d steps\n", links.Rows, steps)
	order := make([]int, len(scores))
	for i := range order {
		order[i] = i
	}
	slices.SortFunc(order, func(a, b int) int { return cmp.Or(cmp.Compare(scores[b], scores[a]), a-b) })
	for _, page := range order[:min(*top, len(order))] {
		example.Printf(q, "page %d rank %.6g\n", page+1, scores[page])
	}
	return nil
}

func main() {
	log.SetFlags(0)
	flag.Parse()
	links, err := loadLinks()
	if err == nil {
		err = skein.Run(func(q *skein.Queue) error { return printTopPages(q, links) })
	}
	if err != nil {
		log.Fatal(err)
	}
}
