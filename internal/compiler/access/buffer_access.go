package access

import (
	"slices"

	"github.com/skein/skein/internal/compiler/indirect"
	"github.com/skein/skein/internal/compiler/ir"
	"github.com/skein/skein/internal/grid"
	"github.com/skein/skein/internal/grid/space"
)

// BufferAccess contains all accesses of a launch to one buffer.
type BufferAccess struct {
	// Parameter is the first kernel parameter bound to the buffer.
	Parameter int
	// Read and Write are the regions of the launch's whole range.
	Read, Write grid.Region
	// WriteBoxes are disjoint, and contain every element that the launch may write.
	WriteBoxes []WriteBox
	// Owners maps written boxes to ranks. It replaces WriteBoxes if ownership has no closed form.
	Owners grid.Map[int]
	// NeedsRegionCheck is set if accesses must be checked against the declared regions at run time.
	NeedsRegionCheck bool
	// AtomicOp is the operator of the atomic updates, if there are any.
	AtomicOp ir.AtomicOp
	// IsPrivatized is set if each device chunk writes to a private accumulator, which is then merged on the owning
	// ranks. ComputeRegions returns empty regions for such a buffer.
	IsPrivatized bool
	// Ghosts, if not nil, is the inspection result that lists accessed rows outside the regions.
	Ghosts *indirect.InspectionResult
	// Layout is the layout of a compact buffer. Its regions are ranges of storage offsets, while its WriteBoxes
	// remain in index coordinates.
	Layout *space.Layout

	// size is the buffer's extent in index coordinates. It is set only in a sparse launch.
	size grid.Point
	// maySkipWrites is set if a relation that is dense in index coordinates does not imply an overwrite.
	maySkipWrites bool
	// hasOverlappingWrites is set if no split gives the chunks disjoint write regions.
	hasOverlappingWrites          bool
	reads, writes                 relationList
	declaredReads, declaredWrites []*boundDeclaration
}

// bufferList contains the buffers of a launch, in order of first access.
type bufferList []BufferAccess

func (list bufferList) findIndex(parameter int) int {
	for i := range list {
		if list[i].Parameter == parameter {
			return i
		}
	}
	return -1
}

// getOrAdd returns the entry whose first parameter is parameter. The pointer is valid until an entry is added.
func (list *bufferList) getOrAdd(parameter int) *BufferAccess {
	i := list.findIndex(parameter)
	if i < 0 {
		i = len(*list)
		*list = append(*list, BufferAccess{Parameter: parameter})
	}
	return &(*list)[i]
}

func (b *BufferAccess) hasDeclarations() bool { return len(b.declaredReads)+len(b.declaredWrites) > 0 }

func (b *BufferAccess) listRelations() relationList { return slices.Concat(b.writes, b.reads) }

// computeAccessedBox returns the bounding box of the images of all relations, in index coordinates.
func (b *BufferAccess) computeAccessedBox() (box grid.Box) {
	for _, relations := range [...]relationList{b.writes, b.reads} {
		for i := range relations {
			box = box.BoundingBox(relations[i].boundingBox)
		}
	}
	return box
}

// ComputeRegions returns the regions that must be valid before chunk executes, and that chunk may modify. read
// includes the elements of write that chunk may leave unchanged.
func (b *BufferAccess) ComputeRegions(chunk grid.Box) (read, write grid.Region) {
	if b.IsPrivatized {
		return nil, nil
	}
	// Intermediate boxes use stack storage, and the results share one heap allocation.
	readBoxes, writeBoxes := b.appendRegions(make(grid.Region, 0, 8), make(grid.Region, 0, 4), chunk)
	boxes := append(append(make(grid.Region, 0, len(readBoxes)+len(writeBoxes)), readBoxes...), writeBoxes...)
	read, write = slices.Clip(boxes[:len(readBoxes)]), boxes[len(readBoxes):]
	if b.Layout != nil {
		return b.convertRegionsToStorage(read, write)
	}
	return read, write
}

// appendRegions computes the regions of chunk in index coordinates, using the storage of the empty read and write.
func (b *BufferAccess) appendRegions(read, write grid.Region, chunk grid.Box) (_, _ grid.Region) {
	if len(b.declaredWrites) == 0 {
		for i := range b.WriteBoxes {
			write = append(write, b.WriteBoxes[i].Owners.GetOwnedBox(b.WriteBoxes[i].Box, chunk))
		}
	}
	for _, declaration := range b.declaredWrites {
		write = append(write, declaration.mapChunk(chunk)...)
	}
	write = grid.Union(write)
	read = append(read, write...)
	for i := range b.writes {
		if box, isOverwritten := b.writes[i].computeImage(chunk); isOverwritten && !b.maySkipWrites {
			read = read.Difference(&box)
		}
	}
	for _, declaration := range b.declaredWrites {
		if declaration.Mode == Overwrite {
			for _, box := range declaration.mapChunk(chunk) {
				read = read.Difference(&box)
			}
		}
	}
	return grid.Union(b.appendLoadedBoxes(read, chunk)), write
}

// appendLoadedBoxes appends possibly overlapping boxes that contain the elements that chunk loads.
func (b *BufferAccess) appendLoadedBoxes(boxes []grid.Box, chunk grid.Box) []grid.Box {
	if b.IsPrivatized {
		return boxes
	}
	for _, declaration := range b.declaredReads {
		boxes = append(boxes, declaration.mapChunk(chunk)...)
	}
	if len(b.declaredReads) == 0 {
		for i := range b.reads {
			box, _ := b.reads[i].computeImage(chunk)
			boxes = append(boxes, box)
		}
	}
	return boxes
}

// MayRead reports whether the read region of any chunk within items may overlap box.
func (b *BufferAccess) MayRead(items, box grid.Box) bool {
	if len(b.Owners) > 0 || slices.ContainsFunc(b.declaredReads, isFunctionMapper) {
		return true
	}
	overlapsBox := func(accessed grid.Box) bool { return !b.convertToStorage(accessed).Intersect(box).Empty() }
	return slices.ContainsFunc(b.appendLoadedBoxes(make([]grid.Box, 0, 8), items), overlapsBox) ||
		slices.ContainsFunc(b.WriteBoxes, func(w WriteBox) bool { return overlapsBox(w.Owners.GetOwnedBox(w.Box, items)) })
}

// GetBoundingBox returns a box that contains the regions of every chunk. isKnown is false if the buffer has a range
// mapper, in which case box is not valid.
func (b *BufferAccess) GetBoundingBox() (box grid.Box, isKnown bool) {
	box = b.computeAccessedBox()
	for _, written := range b.WriteBoxes {
		box = box.BoundingBox(written.Box)
	}
	return b.convertToStorage(box), !b.hasDeclarations()
}

// ComputeAccumulatorBox returns the box of the private accumulator that items need.
func (b *BufferAccess) ComputeAccumulatorBox(items grid.Box) grid.Box {
	return b.convertToStorage(b.listRelations().ComputeBoundingBox(items))
}

// FindUnboundedLoad returns a data-dependent load that makes chunk read a whole buffer of the given size, or nil.
func (b *BufferAccess) FindUnboundedLoad(chunk grid.Box, size grid.Point) *ir.Access {
	if len(b.declaredReads) > 0 {
		return nil
	}
	for i := range b.reads {
		r := &b.reads[i]
		box, _ := r.computeImage(chunk)
		if box == grid.NewBoxFromSize(size) && r.inspectionResult == nil && r.site.HasDataDependentIndex() {
			return r.site.Access
		}
	}
	return nil
}

// SupportsSubchunks reports whether items, a subset of a device chunk, access only the regions computed for items.
func (b *BufferAccess) SupportsSubchunks(items grid.Box) bool {
	if !b.hasDeclarations() {
		return !b.hasOverlappingWrites
	}
	if b.NeedsRegionCheck || slices.ContainsFunc(slices.Concat(b.declaredReads, b.declaredWrites), isFunctionMapper) {
		return false
	}
	read, write := b.ComputeRegions(items)
	return !b.reads.mayExceedRegion(items, read) && !b.writes.mayExceedRegion(items, write)
}
