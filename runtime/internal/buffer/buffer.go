// Package buffer defines the runtime's record of a buffer, and the limits on sizes.
package buffer

import (
	"fmt"
	"math/bits"

	"github.com/skein/skein/internal/grid"
	"github.com/skein/skein/internal/grid/space"
	"github.com/skein/skein/internal/kernel"
)

// Storage is the part of a record that is needed to release the buffer's memory.
type Storage struct {
	ID kernel.BufferID
	// Box is the stored index range. That of a compact buffer is its range of offsets.
	Box         grid.Box
	ElementSize int
}

// CountBytes returns the size of the whole buffer.
func (s Storage) CountBytes() int { return s.Box.Volume() * s.ElementSize }

// Record describes a buffer or a scalar. A pointer to it keeps the buffer from being garbage collected.
type Record struct {
	Storage
	// Size is the exclusive upper bound of the indices.
	Size grid.Point
	// Layout is nil unless the buffer is compact.
	Layout *space.Layout
	// ValueMask identifies the padding of an element for fingerprints.
	ValueMask []byte
	Name      string
	// Version is the number of the last step that wrote the buffer.
	Version int64
}

// String returns the buffer's name for error messages.
func (r *Record) String() string {
	if r.Name != "" {
		return fmt.Sprintf("buffer %q", r.Name)
	}
	return fmt.Sprint("buffer ", r.ID)
}

// IsWithinLimits reports whether box has coordinates within ±2^48, and up to 2^58 bytes with elements of elementSize.
// These limits keep the access analysis from overflowing.
func IsWithinLimits(box grid.Box, elementSize int) bool {
	const maxExtent, maxVolume = 1 << 48, 1 << 58
	volume := uint64(elementSize)
	for axis := range grid.Axes {
		if min(box.Min[axis], box.Max[axis]) < -maxExtent || max(box.Min[axis], box.Max[axis]) > maxExtent {
			return false
		}
		var overflow uint64
		overflow, volume = bits.Mul64(volume, uint64(max(box.Len(axis), 0)))
		if overflow != 0 || volume > maxVolume {
			return false
		}
	}
	return true
}
