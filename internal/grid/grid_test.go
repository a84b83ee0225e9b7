package grid

import (
	"maps"
	"math/rand/v2"
	"slices"
	"testing"
)

func newRandomBox(r *rand.Rand) (b Box) {
	for a := range Axes {
		b.Min[a] = r.IntN(6) - 1
		b.Max[a] = b.Min[a] + r.IntN(6)
	}
	return b
}

// collectPoints returns the set of points in boxes. It fails the test if two boxes overlap.
func collectPoints(t *testing.T, boxes []Box) map[Point]bool {
	t.Helper()
	points := map[Point]bool{}
	for _, b := range boxes {
		for p := range b.Points {
			if points[p] {
				t.Fatalf("boxes %v contain point %v twice", boxes, p)
			}
			points[p] = true
		}
	}
	return points
}

func TestRegionMatchesPointSet(t *testing.T) {
	for seed := range uint64(300) {
		r := rand.New(rand.NewPCG(seed, 0))
		var region Region
		var entries Map[int]
		expected := map[Point]int{}
		for range 8 {
			box := newRandomBox(r)
			value := r.IntN(3)
			region.Subtract(box)
			for p := range box.Points {
				expected[p] = value
				if value == 0 {
					delete(expected, p)
				}
			}
			if value == 0 {
				entries.Delete(box)
			} else {
				region.Add(box)
				entries.Set(box, value)
			}
		}
		actual := map[Point]int{}
		boxes := []Box{}
		for _, entry := range entries {
			boxes = append(boxes, entry.Box)
			for p := range entry.Box.Points {
				actual[p] = entry.Value
			}
		}
		if !maps.Equal(actual, expected) || !maps.Equal(collectPoints(t, boxes), collectPoints(t, region)) {
			t.Fatalf("seed %d: map is %v and region is %v, expected %v", seed, entries, region, expected)
		}
		union := Union(slices.Concat(boxes, boxes))
		if !maps.Equal(collectPoints(t, union), collectPoints(t, region)) || !slices.Equal(union, Union(region)) {
			t.Fatalf("seed %d: union %v is incorrect or not canonical", seed, union)
		}
	}
}

func TestSplitAndOwnerMapPartitionAndInvert(t *testing.T) {
	for seed := range uint64(500) {
		r := rand.New(rand.NewPCG(seed, 1))
		items := newRandomBox(r)
		if items.Empty() {
			continue
		}
		s := NewSplit(items, 1+r.IntN(12), Point{9, 9, 9}, Point{r.IntN(3), r.IntN(3), r.IntN(3)})
		var ownerMap OwnerMap
		for a, dim := range r.Perm(Axes) {
			ownerMap[a] = AxisMap{dim, []int{1, 2, -1, -3}[r.IntN(4)], r.IntN(5) - 2}
		}
		bufferBox := ownerMap.GetOwnedBox(Box{}.Grow(100), items)
		probe := newRandomBox(r)
		var ownedBoxes []Box
		var expected, found, inverted []int
		for i := range s.Count() {
			ownedBoxes = append(ownedBoxes, ownerMap.GetOwnedBox(bufferBox, s.Chunk(i)))
			if ownedBoxes[i].Overlaps(&probe) {
				expected = append(expected, i)
			}
		}
		s.SearchChunks(func(items Box) bool { return !ownerMap.GetOwnedBox(probe, items).Empty() }, func(i int) {
			found = append(found, i)
		})
		if within := probe.Intersect(bufferBox); !within.Empty() {
			for coordinate := range s.GetChunkCoordinates(ownerMap.GetOwners(within, items)).Points {
				inverted = append(inverted, s.GetChunkIndex(coordinate))
			}
		}
		if len(collectPoints(t, ownedBoxes)) != bufferBox.Volume() || !slices.Equal(found, expected) ||
			!slices.Equal(inverted, expected) {
			t.Fatalf("seed %d: split %v, owner map %v: search found %v, inversion found %v, expected %v", seed, s,
				ownerMap, found, inverted, expected)
		}
	}
}

func TestSplitMinimizesSurface(t *testing.T) {
	unlimited := Point{99, 99, 99}
	for _, c := range []struct {
		size         Point
		count        int
		limit, parts Point
	}{
		{Point{1, 100, 100}, 2, unlimited, Point{1, 2, 1}},
		{Point{1, 100, 100}, 6, unlimited, Point{1, 3, 2}},
		{Point{1, 100, 100}, 4, Point{1, 1, 4}, Point{1, 1, 4}},
		{Point{1, 8, 10000}, 4, unlimited, Point{1, 1, 4}},
		{Point{64, 64, 64}, 8, unlimited, Point{2, 2, 2}},
		{Point{1, 1, 3}, 7, unlimited, Point{1, 1, 3}},
	} {
		if actual := NewSplit(NewBoxFromSize(c.size), c.count, c.limit, Point{}).Parts; actual != c.parts {
			t.Errorf("size %v in %d chunks: Parts is %v, expected %v", c.size, c.count, actual, c.parts)
		}
	}
}

func TestBlocksPartitionBox(t *testing.T) {
	box := Box{Point{1, -2, 3}, Point{4, 3, 14}}
	for size := 1; size < 200; size++ {
		blocks := NewBlocks(box, size)
		var boxes []Box
		for i := range blocks.Count {
			blocks.ForEachBox(i, func(b Box) { boxes = append(boxes, b) })
		}
		if !maps.Equal(collectPoints(t, boxes), collectPoints(t, []Box{box})) {
			t.Fatalf("blocks of size %d do not partition the box: %v", size, boxes)
		}
	}
}
