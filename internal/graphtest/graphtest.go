// Package graphtest queries a dependency graph for order and concurrency in tests.
package graphtest

import (
	"slices"
	"testing"

	"github.com/skein/skein/internal/grid/depend"
)

// Graph maps each node to its incoming edges.
type Graph map[depend.ID][]depend.Edge

// HasPath reports whether the node to depends, directly or transitively, on the node from.
func (g Graph) HasPath(from, to depend.ID) bool {
	return slices.ContainsFunc(g[to], func(edge depend.Edge) bool {
		return edge.Predecessor == from || edge.Predecessor > from && g.HasPath(from, edge.Predecessor)
	})
}

// AssertOrdered fails t unless each of ids depends on the previous one.
func (g Graph) AssertOrdered(t testing.TB, ids ...depend.ID) {
	t.Helper()
	for i := 1; i < len(ids); i++ {
		if !g.HasPath(ids[i-1], ids[i]) {
			t.Errorf("node %d does not depend on node %d", ids[i], ids[i-1])
		}
	}
}

// AssertConcurrent fails t if there is a path between first and second.
func (g Graph) AssertConcurrent(t testing.TB, first, second depend.ID) {
	t.Helper()
	if g.HasPath(first, second) || g.HasPath(second, first) {
		t.Errorf("nodes %d and %d are ordered, expected no path between them", first, second)
	}
}
