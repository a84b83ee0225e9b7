package grid

// Split partitions Box into a grid of nearly equal chunks, indexed in row-major order. Chunks are computed on demand,
// so the size of a Split does not depend on their count.
type Split struct {
	Box   Box
	Parts Point
	// Grain is the granularity: split points are multiples of Grain from Box.Min.
	Grain Point
	// SplitPoints, if set, gives explicit chunk boundaries for the only axis that is split.
	SplitPoints SplitPoints
	// First is the index of the first chunk.
	First int
	// OwnerCount, if non-zero, is the number of owners to which chunks are assigned round-robin. Otherwise the owner of
	// a chunk is its index.
	OwnerCount int
}

// splitCost is the relative cost of a chunk boundary on each axis. Faces normal to the later axes are strided in
// memory, and unequal costs break ties consistently for boxes of similar size.
var splitCost = [Axes]float64{1, 1.1, 1.25}

// NewSplit partitions box into as many chunks as possible, up to count, and minimizes the surface between them. Each
// axis gets at most limit[axis] parts. A zero in grain is treated as 1.
func NewSplit(box Box, count int, limit, grain Point) Split {
	grain = Point{max(grain[0], 1), max(grain[1], 1), max(grain[2], 1)}
	best := Split{Box: box, Parts: Point{1, 1, 1}, Grain: grain}
	minSurface := 0.0
	if box.Empty() || count == 1 {
		return best
	}
	factors := appendDivisors(make([]int, 0, 16), count)
	for _, z := range factors {
		for _, y := range factors {
			if count%(z*y) != 0 {
				continue
			}
			s := Split{Box: box, Parts: Point{z, y, count / (z * y)}, Grain: grain}
			surface := 0.0
			for a := range Axes {
				s.Parts[a] = min(s.Parts[a], s.countGrains(a), limit[a])
				surface += splitCost[a] * float64(s.Parts[a]-1) / float64(box.Len(a))
			}
			if s.Count() > best.Count() || s.Count() == best.Count() && surface < minSurface {
				best, minSurface = s, surface
			}
		}
	}
	return best
}

func appendDivisors(divisors []int, n int) []int {
	for d := 1; d*d <= n; d++ {
		if n%d == 0 {
			divisors = append(divisors, d, n/d)
		}
	}
	return divisors
}

// Count returns the number of chunks.
func (s *Split) Count() int { return s.Parts[0] * s.Parts[1] * s.Parts[2] }

// GetChunkIndex returns the index of the chunk at coordinate in the grid of chunks.
func (s *Split) GetChunkIndex(coordinate Point) int {
	return s.First + (coordinate[0]*s.Parts[1]+coordinate[1])*s.Parts[2] + coordinate[2]
}

// Chunk returns the chunk at index, or an empty box if index is out of range.
func (s *Split) Chunk(index int) Box {
	index -= s.First
	if index < 0 || index >= s.Count() || s.Box.Empty() {
		return Box{}
	}
	coordinate := Point{index / s.Parts[2] / s.Parts[1], index / s.Parts[2] % s.Parts[1], index % s.Parts[2]}
	return s.GetChunkBounds(Box{coordinate, Point{coordinate[0] + 1, coordinate[1] + 1, coordinate[2] + 1}})
}

// GetOwner returns the owner of the chunk at index.
func (s *Split) GetOwner(index int) int {
	if s.OwnerCount == 0 {
		return index
	}
	return index % s.OwnerCount
}

// ForEachChunk calls yield for each non-empty chunk of owner, in index order.
func (s *Split) ForEachChunk(owner int, yield func(Box)) {
	for index := owner; index < s.First+s.Count(); index += s.OwnerCount {
		if chunk := s.Chunk(index); !chunk.Empty() {
			yield(chunk)
		}
		if s.OwnerCount == 0 {
			return
		}
	}
}

func (s *Split) countGrains(axis int) int { return CeilDiv(s.Box.Len(axis), s.Grain[axis]) }

// GetChunkBounds returns the bounding box of the chunks at coordinates.
func (s *Split) GetChunkBounds(coordinates Box) Box {
	bounds := s.Box
	for a, parts := range s.Parts {
		if parts > 1 && s.SplitPoints != "" {
			bounds.Min[a] = s.SplitPoints.getPoint(coordinates.Min[a])
			bounds.Max[a] = s.SplitPoints.getPoint(coordinates.Max[a])
		} else if parts > 1 {
			size := s.countGrains(a) / parts
			remainder := s.countGrains(a) % parts
			bounds.Min[a] = s.Box.Min[a] + s.Grain[a]*(size*coordinates.Min[a]+min(coordinates.Min[a], remainder))
			end := s.Box.Min[a] + s.Grain[a]*(size*coordinates.Max[a]+min(coordinates.Max[a], remainder))
			bounds.Max[a] = min(end, s.Box.Max[a])
		}
	}
	return bounds
}

// GetChunkCoordinates is the inverse of GetChunkBounds: it returns the coordinates of the chunks that overlap items.
// items must lie within s.Box.
func (s *Split) GetChunkCoordinates(items Box) Box {
	coordinates := NewBoxFromSize(s.Parts)
	for a, parts := range s.Parts {
		if parts == 1 {
			continue
		}
		size := s.countGrains(a) / parts
		remainder := s.countGrains(a) % parts
		findCoordinate := func(index int) int {
			if s.SplitPoints != "" {
				return s.SplitPoints.findChunk(index)
			}
			grain := (index - s.Box.Min[a]) / s.Grain[a]
			if grain < remainder*(size+1) {
				return grain / (size + 1)
			}
			return (grain - remainder) / size
		}
		coordinates.Min[a] = findCoordinate(items.Min[a])
		coordinates.Max[a] = findCoordinate(items.Max[a]-1) + 1
	}
	return coordinates
}

// SearchChunks calls yield with the index of each chunk that satisfies predicate. predicate must be monotonic: if it
// holds for a box, it holds for every box that contains it. The search bisects, so each match costs O(log Count).
func (s *Split) SearchChunks(predicate func(items Box) bool, yield func(index int)) {
	var search func(coordinates Box)
	search = func(coordinates Box) {
		if !predicate(s.GetChunkBounds(coordinates)) {
			return
		}
		for a := range Axes {
			if coordinates.Len(a) > 1 {
				middle := coordinates.Min[a] + coordinates.Len(a)/2
				search(coordinates.Slice(a, coordinates.Min[a], middle))
				search(coordinates.Slice(a, middle, coordinates.Max[a]))
				return
			}
		}
		yield(s.GetChunkIndex(coordinates.Min))
	}
	search(NewBoxFromSize(s.Parts))
}

// FloorDiv returns a/b rounded towards negative infinity. b must be positive.
func FloorDiv(a, b int) int {
	q := a / b
	if a%b < 0 {
		q--
	}
	return q
}

// CeilDiv returns a/b rounded towards positive infinity. b must be positive.
func CeilDiv(a, b int) int { return -FloorDiv(-a, b) }
