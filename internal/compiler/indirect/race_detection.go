package indirect

import (
	"fmt"
	"math/bits"

	"github.com/skein/skein/internal/compiler/ir"
	"github.com/skein/skein/internal/grid"
)

// ElementAccess is one access by an item. Element and Item are row-major indices, and Site is an index into
// AccessGroup.Sites.
type ElementAccess struct{ Element, Item, Site int }

func linearizePoint(box *grid.Box, p grid.Point) int {
	return (&grid.Array{Box: *box, ElemSize: 1}).Offset(p)
}

// formatLinearIndex returns the last dimCount coordinates of the point of box with the given row-major index.
func formatLinearIndex(box grid.Box, dimCount, index int) string {
	p := grid.Point{index / box.Len(2) / box.Len(1), index / box.Len(2) % box.Len(1), index % box.Len(2)}
	for axis := range p {
		p[axis] += box.Min[axis]
	}
	return fmt.Sprint(p[grid.Axes-max(dimCount, 1):])
}

// ForEachAccess calls yield for each in-bounds access by items. It fails if a site exceeds the iteration limit.
func (in *Inspection) ForEachAccess(items grid.Box, yield func(ElementAccess)) error {
	for siteIndex, site := range in.Sites {
		t := traversal{remainingIterations: in.computeIterationLimit(items), visitBatch: func(level *loopLevel) {
			zs := level.evaluateBatch(site.Indices[0])
			ys := level.evaluateBatch(site.Indices[1])
			xs := level.evaluateBatch(site.Indices[2])
			for i := range xs {
				element := grid.Point{int(zs[i]), int(ys[i]), int(xs[i])}
				if in.Buffer.Contains(element) {
					item := linearizePoint(&in.Range, level.getItem(i))
					yield(ElementAccess{linearizePoint(&in.Buffer, element), item, siteIndex})
				}
			}
		}}
		if !t.traverseSite(in, site, items) {
			return &ir.Error{Pos: site.Pos, Message: "the loops around this access exceed the iteration limit of the " +
				"collision check; check their bounds, " +
				"or pass skein.NoCollisions if no two items access the same element"}
		}
	}
	return nil
}

// GetCheckingRank returns the rank in [0, rankCount) that checks the accesses to element.
func (in *Inspection) GetCheckingRank(element, rankCount int) int {
	return element / grid.CeilDiv(in.Buffer.Volume(), rankCount)
}

// FindRace returns an error if accesses contains a store and an access to the same element by different items.
func (in *Inspection) FindRace(accesses []ElementAccess) error {
	// firstStores is an open-addressing hash table by element. Stores are inserted first, so each access is compared
	// only with the first store to its element.
	hashBits := bits.Len(uint(2 * len(accesses)))
	firstStores := make([]*ElementAccess, 1<<hashBits)
	for _, isStore := range []bool{true, false} {
		for i := range accesses {
			access := &accesses[i]
			if (in.Sites[access.Site].Kind == ir.Store) != isStore {
				continue
			}
			bucket := uint64(access.Element) * 0x9e3779b97f4a7c15 >> (64 - hashBits)
			for firstStores[bucket] != nil && firstStores[bucket].Element != access.Element {
				bucket = (bucket + 1) % uint64(len(firstStores))
			}
			switch store := firstStores[bucket]; {
			case store != nil && store.Item != access.Item:
				return in.newRaceError(store, access)
			case store == nil && isStore:
				firstStores[bucket] = access
			}
		}
	}
	return nil
}

func (in *Inspection) newRaceError(store, other *ElementAccess) error {
	kernel := in.Summary.Kernel
	storeSite, otherSite := in.Sites[store.Site], in.Sites[other.Site]
	predicate := "collides"
	hint := FormatRaceHint(otherSite.Access)
	if !storeSite.isExact || !otherSite.isExact {
		predicate = "may collide"
		hint += ", or pass skein.NoCollisions if a condition on floats or on earlier iterations prevents the collision"
	}
	return &ir.Error{Pos: storeSite.Pos, Message: fmt.Sprintf(
		"%s.Set of item %s %s with %s.%s of item %s at %s:%d, on the element %s; %s",
		kernel.Slots[storeSite.Buffer.Value-1].Name, formatLinearIndex(in.Range, kernel.Dims, store.Item), predicate,
		kernel.Slots[otherSite.Buffer.Value-1].Name, otherSite.Method(),
		formatLinearIndex(in.Range, kernel.Dims, other.Item), otherSite.Pos.Filename, otherSite.Pos.Line,
		formatLinearIndex(in.Buffer, len(storeSite.Index), store.Element), hint)}
}

// FormatRaceHint returns a suggested fix for a race between a store and other.
func FormatRaceHint(other *ir.Access) string {
	if other.Kind == ir.Store {
		return "write disjoint elements in each item, or use a reduction or Add"
	}
	return "write to a second buffer and swap the two"
}
