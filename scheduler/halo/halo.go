// Package halo plans deep halos, with which the ranks of a stencil loop exchange more rows in fewer messages.
//
// In a block of steps, each rank also computes a margin around its chunk, which
// shrinks from step to step. The command graph then finds that only the block's
// first steps need messages. Any margins give the right result, so a loop may end
// anywhere. They follow from the calls alone, so all ranks choose the same.
package halo

import (
	"slices"

	"github.com/skein/skein/internal/compiler/access"
	"github.com/skein/skein/internal/grid"
	"github.com/skein/skein/internal/kernel"
	"github.com/skein/skein/internal/stencil"
	"github.com/skein/skein/scheduler/replay"
)

const (
	maxBlockLength = 128
	// MaxMargin is the maximum distance outside its chunk at which a rank computes items.
	MaxMargin = 32
	// A chunk of fewer items waits for messages longer than it computes.
	smallChunk = 1 << 16
)

// Planner chooses margins. The zero value chooses none.
type Planner struct {
	// MaxBytes is how large a rank's share of a loop's buffers may be, since their allocations must grow.
	MaxBytes int

	recent   [2 * replay.MaxExactPeriod]call
	count    int
	detector replay.ExactDetector
	// margins has the margins of one block if the current loop is widened, and next is the index of the next one.
	next    int
	margins []int
}

type call struct {
	shape    *access.LaunchAnalysis
	operands []kernel.Operand
	// repeatable is set if an item gives the same result on every rank.
	repeatable bool
	variant    *kernel.Variant
}

func (c *call) equal(other *call) bool {
	return c.shape == other.shape && slices.EqualFunc(c.operands, other.operands, func(a, b kernel.Operand) bool {
		return a.Buffer == b.Buffer
	})
}

// getRecentCall returns the call that is distance calls before the latest.
func (p *Planner) getRecentCall(distance int) *call {
	return &p.recent[(p.count-distance+len(p.recent))%len(p.recent)]
}

// Widen expands the chunks of next by its margin.
func (p *Planner) Widen(next *kernel.Call) {
	if p.MaxBytes == 0 {
		return
	}
	p.count++
	c := p.getRecentCall(0)
	c.shape = next.Shape
	c.variant = next.Variant
	c.operands = append(c.operands[:0], next.Operands...)
	c.repeatable = next.HostFunc == nil && len(next.Reductions) == 0 && !next.Variant.FastMath
	period, isNew := p.detector.Add(func(distance int) bool { return c.equal(p.getRecentCall(distance)) })
	if period == 0 {
		p.margins = nil
	} else if isNew {
		p.margins = p.planMargins(period)
		p.next = 0
	}
	if p.margins != nil {
		next.Shape = next.Shape.WithOverlap(p.margins[p.next])
		p.next = (p.next + 1) % len(p.margins)
	}
}

// bufferAccess is an access of a call in the loop. Its radius on axis 0 is the maximum over all split axes.
type bufferAccess = stencil.Access[kernel.BufferID]

// listAccesses returns false unless c is a stencil with the same split as first.
func listAccesses(c *call, first *access.LaunchAnalysis) (accesses []bufferAccess, ok bool) {
	s := c.shape
	if !c.repeatable || s.CountDeclarations() > 0 || s.Split.Parts != first.Split.Parts || s.Split.OwnerCount != 0 ||
		s.Split.SplitPoints != first.Split.SplitPoints {
		return nil, false
	}
	footprints, ok := s.ComputeFootprints(func(slot int) grid.Point { return c.operands[slot].Size })
	for _, f := range footprints {
		a := bufferAccess{Key: c.operands[f.Parameter].Buffer, IsWritten: f.Write.HasAccesses}
		for axis, partCount := range s.Split.Parts {
			if partCount == 1 {
				continue
			}
			if f.Read.HasAccesses {
				// A different range has different split positions.
				shift := max(s.Range.Min[axis]-first.Range.Min[axis], first.Range.Min[axis]-s.Range.Min[axis],
					s.Range.Max[axis]-first.Range.Max[axis], first.Range.Max[axis]-s.Range.Max[axis])
				// A periodic read gets a radius that no margin covers.
				periodicRadius := min(f.Read.Period[axis], 1) * maxBlockLength * MaxMargin
				a.IsRead = true
				a.Radius[0] = max(a.Radius[0], stencil.ComputeRadius(&f.Read)[axis]+shift, periodicRadius)
			}
			ok = ok && (!a.IsWritten || f.Write.Offsets[axis].Lo == 0 && f.Write.Offsets[axis].Hi == 0)
		}
		accesses = append(accesses, a)
	}
	return accesses, ok
}

// computeMaxMargin returns the widest margin whose redundant items cost less than the messages that it saves.
func computeMaxMargin(split *grid.Split) int {
	minExtent := MaxMargin * 64
	splitAxisCount := 0
	share := 16
	for axis, parts := range split.Parts {
		if parts > 1 {
			minExtent = min(minExtent, split.Box.Len(axis)/parts)
			splitAxisCount++
		}
	}
	if split.Box.Volume()/split.Count() < smallChunk {
		share = 2
	}
	return min(MaxMargin, minExtent/share/max(splitAxisCount, 1)) * min(splitAxisCount, 1)
}

// planMargins returns the margins of a block that starts with the latest call, or nil.
func (p *Planner) planMargins(period int) []int {
	first := p.getRecentCall(0).shape
	loop := make([][]bufferAccess, period)
	bytesPerRank := map[kernel.BufferID]int{}
	for i := range loop {
		c := p.getRecentCall(period - i)
		accesses, ok := listAccesses(c, first)
		if !ok {
			return nil
		}
		loop[i] = accesses
		for slot, o := range c.operands {
			bytesPerRank[o.Buffer] = o.Whole().Volume() / first.Split.Count() * c.variant.Slots[slot].Type.Elem.Size
		}
	}
	totalBytes := 0
	for _, byteCount := range bytesPerRank {
		totalBytes += min(byteCount, p.MaxBytes+1)
	}
	if totalBytes > p.MaxBytes {
		return nil
	}
	return computeMargins(loop, computeMaxMargin(&first.Split))
}

// computeMargins returns the margin of each call in the longest sequence of iterations of loop
// whose margins are all below limit. It returns nil if none of those would be positive.
func computeMargins(loop [][]bufferAccess, limit int) (margins []int) {
	var propagator stencil.HaloPropagator[kernel.BufferID]
	for len(margins)+len(loop) <= maxBlockLength {
		var iterationMargins []int
		for _, accesses := range slices.Backward(loop) {
			iterationMargins = append(iterationMargins, propagator.PrependStep(accesses)[0])
		}
		if slices.Max(iterationMargins) >= limit {
			break
		}
		margins = append(margins, iterationMargins...)
	}
	slices.Reverse(margins)
	if len(margins) == 0 || slices.Max(margins) == 0 {
		return nil
	}
	return margins
}
