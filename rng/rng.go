// Package rng generates random numbers in kernels. A stream is a pure function of a seed and an index, so results do
// not depend on how a range is split.
//
// The generator is Philox4x32-10, from "Parallel random numbers: as easy as
// 1, 2, 3" by Salmon, Moraes, Dror and Shaw (2011).
package rng

import (
	"embed"
	"math"
	"math/bits"

	"github.com/skein/skein"
)

//go:embed rng.go
var source embed.FS

func init() { skein.RegisterSource(source) }

// Philox returns the four random words for counter and key.
func Philox(counter [4]uint32, key [2]uint32) [4]uint32 {
	for round := range uint32(10) {
		hi0, lo0 := bits.Mul32(0xD2511F53, counter[0])
		hi1, lo1 := bits.Mul32(0xCD9E8D57, counter[2])
		counter = [4]uint32{
			hi1 ^ counter[1] ^ (key[0] + round*0x9E3779B9),
			lo1,
			hi0 ^ counter[3] ^ (key[1] + round*0xBB67AE85),
			lo0,
		}
	}
	return counter
}

// Stream is a sequence of random numbers.
type Stream struct {
	seed, index, block uint64
	// buffered is the second half of the last block. It is valid if hasBuffered is set.
	buffered    uint64
	hasBuffered bool
}

// New returns the stream for seed and index, which is usually the item index. To get different numbers in each time
// step, change seed.
func New(seed uint64, index int) Stream { return Stream{seed: seed, index: uint64(index)} }

// Uint64 returns the next 64 random bits.
func (s *Stream) Uint64() uint64 {
	s.hasBuffered = !s.hasBuffered
	if !s.hasBuffered {
		return s.buffered
	}
	w := Philox([4]uint32{uint32(s.block), uint32(s.block >> 32), uint32(s.index), uint32(s.index >> 32)},
		[2]uint32{uint32(s.seed), uint32(s.seed >> 32)})
	s.block, s.buffered = s.block+1, uint64(w[2])|uint64(w[3])<<32
	return uint64(w[0]) | uint64(w[1])<<32
}

// Float64 returns a number in [0, 1).
func (s *Stream) Float64() float64 { return float64(int64(s.Uint64()>>11)) * 0x1p-53 }

// Float32 returns a number in [0, 1).
func (s *Stream) Float32() float32 { return float32(int32(s.Uint64()>>40)) * 0x1p-24 }

// IntN returns a number in [0, n), with a bias of at most n/2^64. It panics if n <= 0.
func (s *Stream) IntN(n int) int {
	if n <= 0 {
		panic("IntN needs a positive n")
	}
	scaled, _ := bits.Mul64(s.Uint64(), uint64(n))
	return int(scaled)
}

// NormFloat64 returns a normally distributed number with mean 0 and variance 1. Its least significant bits differ
// between back ends.
func (s *Stream) NormFloat64() float64 {
	return math.Sqrt(-2*math.Log(1-s.Float64())) * math.Cos(2*math.Pi*s.Float64())
}
