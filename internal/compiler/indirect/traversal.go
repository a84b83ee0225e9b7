package indirect

import (
	"math"
	"slices"

	"github.com/skein/skein/internal/compiler/symbolic"
	"github.com/skein/skein/internal/grid"
)

// traversal enumerates the iterations of the loop nest around a site, in batches.
type traversal struct {
	remainingIterations int
	// visitBatch receives each batch of the innermost level.
	visitBatch func(*loopLevel)
	// visitRange, if not nil, receives the range [lo, hi) of an unguarded unit-stride innermost loop instead.
	visitRange func(lo, hi int64)
}

// traverseSite visits the iterations of site for items. It returns false if it exceeds t.remainingIterations, or if a
// loop counter may overflow.
func (t *traversal) traverseSite(in *Inspection, site *Site, items grid.Box) bool {
	root := buildLoopNest(in, site)
	for z := items.Min[0]; z < items.Max[0]; z++ {
		for y := items.Min[1]; y < items.Max[1]; y++ {
			for x := items.Min[2]; x < items.Max[2]; {
				end := min(batchSize, root.count+items.Max[2]-x)
				for i := root.count; i < end; i++ {
					root.indices[0][i], root.indices[1][i], root.indices[2][i] = int64(z), int64(y), int64(x)
					x++
				}
				root.count = end
				if end == batchSize && !t.flushBatch(root) {
					return false
				}
			}
		}
	}
	return t.flushBatch(root)
}

// buildLoopNest returns the level of the items, linked to one level per counter of site. Each guard condition is
// assigned to the outermost level that can evaluate it.
func buildLoopNest(in *Inspection, site *Site) *loopLevel {
	root := newLoopLevel(in, nil, nil)
	level := root
	remaining := slices.Clone(site.conditions)
	for _, counter := range site.counters {
		remaining = slices.DeleteFunc(remaining, func(cond *symbolic.Symbol) bool {
			isInvariant := cond.MaxVariableID < counter.ID
			if isInvariant {
				level.conditions = append(level.conditions, cond)
			}
			return isInvariant
		})
		level.inner = newLoopLevel(in, level, counter)
		level = level.inner
	}
	level.conditions = remaining
	return root
}

// flushBatch filters the batch of level, passes it to the inner level or to t.visitBatch, and empties it.
func (t *traversal) flushBatch(level *loopLevel) bool {
	t.remainingIterations -= level.count
	if level.count == 0 || t.remainingIterations < 0 {
		return t.remainingIterations >= 0
	}
	level.clearCache()
	level.filterBatch()
	completed := true
	if level.inner == nil {
		t.visitBatch(level)
	} else {
		completed = t.expandLoop(level, level.inner)
	}
	level.count = 0
	return completed
}

// expandLoop enumerates the iterations of inner for each iteration in the batch of outer.
func (t *traversal) expandLoop(outer, inner *loopLevel) bool {
	counter := inner.counter
	starts := outer.evaluateBatch(counter.Args[0])
	steps := outer.evaluateBatch(counter.Args[1])
	limits := outer.evaluateBatch(counter.Args[2])
	direction := int64(1)
	if counter.Op == symbolic.OpCountDown {
		direction = -1
	}
	typeRange := symbolic.GetTypeRange(counter.Type)
	minValue, maxValue := int64(typeRange.Lo), int64(typeRange.Hi)
	acceptsRanges := inner.inner == nil && len(inner.conditions) == 0 && t.visitRange != nil
	for i, value := range starts {
		step, limit := steps[i], limits[i]
		if step <= 0 || step > math.MaxInt32 || min(value, limit) < minValue || max(value, limit) > maxValue {
			return false
		}
		tripCount := (limit-value)*direction + counter.Value
		if step > 1 {
			tripCount = (tripCount + step - 1) / step
		}
		if tripCount <= 0 {
			continue
		}
		step *= direction
		exitValue := value + tripCount*step
		if exitValue < minValue || exitValue > maxValue {
			return false
		}
		if acceptsRanges && step == 1 {
			t.visitRange(value, exitValue)
			continue
		}
		for tripCount > 0 {
			count := int(min(tripCount, int64(batchSize-inner.count)))
			parents := inner.parents[inner.count:][:count]
			values := inner.indices[2][inner.count:][:count]
			for j := range parents {
				parents[j] = uint16(i)
				values[j] = value
				value += step
			}
			inner.count += count
			tripCount -= int64(count)
			if inner.count == batchSize && !t.flushBatch(inner) {
				return false
			}
		}
	}
	return t.flushBatch(inner)
}
