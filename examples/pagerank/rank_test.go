package main

import (
	"math"
	"testing"

	"github.com/skein/skein"
	"github.com/skein/skein/internal/testenv"
)

// The PageRank vector must be a fixed point of one reference iteration.
func TestPageRankIsFixedPoint(t *testing.T) {
	const pages, damping = 300, 0.85
	links, err := generateLinks(pages)
	if err != nil {
		t.Fatal(err)
	}
	check := func(q *skein.Queue) error {
		scores, _, err := computePageRank(q, links, damping)
		var next [pages]float64
		var total, danglingMass float64
		for from, score := range scores {
			targets, _ := links.Row(from)
			for _, to := range targets {
				next[to] += damping * score / float64(len(targets))
			}
			total += score
			if len(targets) == 0 {
				danglingMass += damping * score / pages
			}
		}
		for page, score := range scores {
			if expected := next[page] + danglingMass + (1-damping)/pages; !(math.Abs(score-expected) < 1e-10 &&
				math.Abs(total-1) < 1e-10) {
				t.Errorf("page %d has %v of %v, want %v of 1", page, score, total, expected)
			}
		}
		if err == nil && q.Rank() == 0 && len(scores) != pages {
			t.Errorf("got %d ranks", len(scores))
		}
		return err
	}
	testenv.EachBackend(t, func(t *testing.T, _ testenv.Backend) {
		if err := skein.Run(check, skein.WithRanks(3)); err != nil {
			t.Fatal(err)
		}
	})
}
