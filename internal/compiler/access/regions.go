package access

import (
	"errors"
	"fmt"
	"slices"

	"github.com/skein/skein/internal/grid"
	"github.com/skein/skein/scheduler/partition"
)

// BufferError describes an invalid use of the buffer bound to Parameter.
type BufferError struct {
	Parameter int
	// Message is a predicate whose subject is the buffer.
	Message string
}

func (e *BufferError) Error() string { return "a buffer " + e.Message }

// computeLaunchRegions sets the Read, Write, Owners and NeedsRegionCheck fields of buffers, and validates their range
// mappers. It returns the size of the table of boxes against which the kernel must check accesses.
func computeLaunchRegions(buffers bufferList, items grid.Box, p *partition.Partition) (boxCount int, err error) {
	// Rounding the table size up to a multiple of boxCountStep limits the number of kernel variants.
	const boxCountStep, maxBoxCount = 8, 128
	for i := range buffers {
		b := &buffers[i]
		if b.IsPrivatized || b.Ghosts != nil {
			b.Read = grid.Region{b.convertToStorage(b.computeAccessedBox())}
			if b.IsPrivatized {
				b.Write = b.Read
			}
			continue
		}
		needsOwnerList := len(b.declaredWrites) > 0 && len(b.WriteBoxes) == 0
		if needsOwnerList || slices.ContainsFunc(b.declaredReads, isFunctionMapper) {
			b.Read, b.Write = mergeChunkRegions(b, &p.Split)
			if needsOwnerList {
				if b.Owners, err = listOwners(b, p); err != nil {
					return 0, err
				}
			}
			err = checkRegionNesting(b, p)
		} else {
			b.Read, b.Write = b.ComputeRegions(items)
		}
		checkedBoxCount := countCheckedBoxes(b, p.DeviceChunks)
		b.NeedsRegionCheck = checkedBoxCount > 0
		boxCount += grid.CeilDiv(checkedBoxCount, boxCountStep) * boxCountStep
		if boxCount > maxBoxCount {
			message := fmt.Sprintf("has a mapper that returns %d boxes, but a kernel can be checked against "+
				"at most %d in total; return fewer, larger boxes", checkedBoxCount, maxBoxCount)
			err = errors.Join(err, &BufferError{b.Parameter, message})
		}
		if err != nil {
			return 0, err
		}
	}
	return boxCount, nil
}

// mergeChunkRegions returns the union of b's regions over the chunks of all ranks.
func mergeChunkRegions(b *BufferAccess, split *grid.Split) (read, write grid.Region) {
	for i := range split.Count() {
		chunkRead, chunkWrite := b.ComputeRegions(split.Chunk(split.First + i))
		read = append(read, chunkRead...)
		write = append(write, chunkWrite...)
	}
	return grid.Union(read), grid.Union(write)
}

func computeRankRegions(b *BufferAccess, p *partition.Partition) (read, write grid.Region) {
	if len(p.Chunks) == 1 {
		return b.ComputeRegions(p.Chunk)
	}
	for _, chunk := range p.Chunks {
		chunkRead, chunkWrite := b.ComputeRegions(chunk)
		read = append(read, chunkRead...)
		write = append(write, chunkWrite...)
	}
	return grid.Union(read), grid.Union(write)
}

// listOwners evaluates the write mappers of b for every chunk, and returns the rank that writes each box. It fails if
// the regions of two ranks, or of two local device chunks, overlap.
func listOwners(b *BufferAccess, p *partition.Partition) (owners grid.Map[int], err error) {
	var rankBoxes, deviceBoxes grid.Region
	for i := range p.Split.Count() {
		_, write := b.ComputeRegions(p.Split.Chunk(p.Split.First + i))
		for _, box := range write {
			owners = append(owners, grid.MapEntry[int]{Box: box, Value: p.Split.GetOwner(p.Split.First + i)})
		}
		rankBoxes = append(rankBoxes, write...)
	}
	for _, chunk := range p.DeviceChunks {
		_, write := b.ComputeRegions(chunk.Items)
		deviceBoxes = append(deviceBoxes, write...)
	}
	for _, boxes := range []grid.Region{rankBoxes, deviceBoxes} {
		if boxes.Volume() != grid.Union(slices.Clone(boxes)).Volume() {
			return nil, &BufferError{b.Parameter, overlappingWritesMessage}
		}
	}
	return owners, nil
}

// checkRegionNesting verifies that the local rank's regions of b contain those of its device chunks, and that the
// device chunks write all of the rank's write region.
func checkRegionNesting(b *BufferAccess, p *partition.Partition) error {
	read, write := computeRankRegions(b, p)
	isContained := true
	writtenCount := 0
	for _, chunk := range p.DeviceChunks {
		chunkRead, chunkWrite := b.ComputeRegions(chunk.Items)
		isContained = isContained && read.ContainsRegion(chunkRead) && write.ContainsRegion(chunkWrite)
		writtenCount += chunkWrite.Volume()
	}
	if !isContained || writtenCount != write.Volume() {
		return &BufferError{b.Parameter, fmt.Sprintf(
			"has a mapper whose region for the chunk %v is not made of its regions "+
				"for that chunk's subranges; map each item to the same elements in every chunk", p.Chunk)}
	}
	return nil
}

// countCheckedBoxes returns 0 if the accesses to b provably stay within the declared regions of chunks. Otherwise it
// returns the maximum number of boxes in the regions of one chunk, and at least 1.
func countCheckedBoxes(b *BufferAccess, chunks []partition.DeviceChunk) int {
	if b.Layout != nil || !b.hasDeclarations() {
		return 0
	}
	needsCheck := false
	boxCount := 1
	for _, chunk := range chunks {
		read, write := b.ComputeRegions(chunk.Items)
		needsCheck = needsCheck ||
			b.reads.mayExceedRegion(chunk.Items, read) || b.writes.mayExceedRegion(chunk.Items, write)
		boxCount = max(boxCount, len(read)+len(write))
	}
	if !needsCheck {
		return 0
	}
	return boxCount
}
