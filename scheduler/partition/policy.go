package partition

import (
	"encoding/binary"

	"github.com/skein/skein/internal/grid"
)

// Policy specifies the ranks and devices over which a range is split, and the constraints on the split.
type Policy struct {
	Rank, Ranks, Devices int
	// FirstRank is the rank that receives the first chunk.
	FirstRank int
	// UnsplitAxes is set for each axis that must not be split.
	UnsplitAxes [grid.Axes]bool
	// RequiresAllRanks makes it an error if a rank receives no chunk.
	RequiresAllRanks bool
	// Grain aligns chunk boundaries to its multiples, measured from the start of the range. 0 is equivalent to 1.
	Grain grid.Point
	// Oversubscribe, if greater than 1, is the number of device chunks per device.
	Oversubscribe int
	// Weights, if not nil, restricts the split to Weights.Axis and balances the chunks by weight.
	Weights *grid.Weights
	// Decision, if not nil, replaces the default of equal blocks on all devices. The mapper is called only after a
	// cache miss, so AppendKey omits it.
	Decision *MappingDecision
}

// MappingDecision is the distribution that a mapper has selected for a launch.
type MappingDecision struct {
	OverRanks, OverDevices Slicing
	// Devices contains the indices of the devices over which OverDevices distributes a chunk.
	Devices []int
}

// Slicing distributes items over ranks or devices. The zero value specifies equal blocks.
type Slicing struct {
	// Weights, if not nil, contains one weight per rank or device. At least one is positive.
	Weights []float64
	// Rounds, if greater than 1, is the number of slices per rank or device in a block-cyclic distribution.
	Rounds int
}

// AppendKey appends the fields of p that can differ between the launches of one process to the cache key.
func (p *Policy) AppendKey(key []byte) []byte {
	if *p == (Policy{Rank: p.Rank, Ranks: p.Ranks, Devices: p.Devices, Decision: p.Decision}) {
		return append(key, 0)
	}
	for _, value := range append(p.Grain[:], p.FirstRank, p.Oversubscribe) {
		key = binary.AppendUvarint(key, uint64(value)+1)
	}
	var flags byte
	options := [...]bool{p.Weights != nil, p.UnsplitAxes[0], p.UnsplitAxes[1], p.UnsplitAxes[2], p.RequiresAllRanks}
	for bit, isSet := range options {
		if isSet {
			flags |= 1 << bit
		}
	}
	key = append(key, flags)
	if p.Weights != nil {
		key = append(binary.AppendVarint(key, p.Weights.ID), byte(p.Weights.Axis))
	}
	return key
}
