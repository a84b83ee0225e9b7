// Package stencil propagates dependence distances through a sequence of stencil steps.
//
// HaloPropagator works backward, for schemes that compute a margin redundantly: overlapped
// tiling on a GPU, and deep halos between ranks. Skew and Frontier work forward, for split
// tiling, which runs every item once and in place.
package stencil

import (
	"github.com/skein/skein/internal/compiler/access"
	"github.com/skein/skein/internal/grid"
)

// Access describes how one step uses the buffer that Key identifies.
type Access[K comparable] struct {
	Key K
	// IsWritten means that each item writes the element at its own index.
	IsWritten bool
	// IsRead means that each item reads elements at most Radius from its own index.
	IsRead bool
	Radius grid.Point
}

// ComputeRadius returns the largest absolute value of offsets along each axis.
func ComputeRadius(offsets *access.OffsetRange) (radius grid.Point) {
	for axis, interval := range offsets.Offsets {
		radius[axis] = max(-interval.Lo, interval.Hi, 0)
	}
	return radius
}

// HaloPropagator computes how far outside a box each step must run, so that the last step's
// results inside the box need no data exchange. The zero value is an empty sequence.
type HaloPropagator[K comparable] struct {
	// requiredHalos has, for each buffer, how far outside the box the steps so far read it.
	requiredHalos map[K]grid.Point
}

// PrependStep adds a step with accesses before all steps so far. It returns
// the step's margin: how far outside the box its items must run.
func (p *HaloPropagator[K]) PrependStep(accesses []Access[K]) (margin grid.Point) {
	if p.requiredHalos == nil {
		p.requiredHalos = map[K]grid.Point{}
	}
	for _, a := range accesses {
		if a.IsWritten {
			margin = maxPerAxis(margin, p.requiredHalos[a.Key])
		}
	}
	for _, a := range accesses {
		if !a.IsRead {
			continue
		}
		halo := margin
		for axis := range halo {
			halo[axis] += a.Radius[axis]
		}
		p.requiredHalos[a.Key] = maxPerAxis(p.requiredHalos[a.Key], halo)
	}
	return margin
}

// ComputeMaxHalo returns how far outside the box the steps so far read any buffer.
func (p *HaloPropagator[K]) ComputeMaxHalo() (maxHalo grid.Point) {
	for _, halo := range p.requiredHalos {
		maxHalo = maxPerAxis(maxHalo, halo)
	}
	return maxHalo
}

func maxPerAxis(a, b grid.Point) grid.Point {
	return grid.Point{max(a[0], b[0]), max(a[1], b[1]), max(a[2], b[2])}
}
