package access

import "github.com/skein/skein/internal/grid"

// ExpandByOverlap returns items expanded by s.OverlapDepth on every axis, clipped to s.Range.
func (s *LaunchAnalysis) ExpandByOverlap(items grid.Box) grid.Box {
	if s.OverlapDepth == 0 || items.Empty() {
		return items
	}
	return items.Grow(s.OverlapDepth).Intersect(s.Range)
}

// CloneWithoutCaches returns a shallow copy of s without the cache of WithOverlap.
func (s *LaunchAnalysis) CloneWithoutCaches() LaunchAnalysis {
	clone := *s
	clone.overlapCache = nil
	return clone
}

// WithOverlap returns the analysis in which each rank also executes the items within depth of its chunk. The rank
// then has their results without communication, although it does not own them.
func (s *LaunchAnalysis) WithOverlap(depth int) *LaunchAnalysis {
	if depth == 0 {
		return s
	}
	if s.overlapCache == nil {
		s.overlapCache = map[int]*LaunchAnalysis{}
	}
	if s.overlapCache[depth] == nil {
		expanded := *s
		expanded.OverlapDepth = depth
		expanded.Partition = s.ExpandChunk(expanded.ExpandByOverlap(s.Chunk))
		s.overlapCache[depth] = &expanded
	}
	return s.overlapCache[depth]
}
