package rng

import (
	"math"
	"testing"
)

// The expected values are the known-answer vectors of Random123.
func TestKnownAnswers(t *testing.T) {
	const ones = math.MaxUint32
	for _, c := range []struct {
		counter, expected [4]uint32
		key               [2]uint32
	}{
		{expected: [4]uint32{0x6627e8d5, 0xe169c58d, 0xbc57ac4c, 0x9b00dbd8}},
		{
			[4]uint32{ones, ones, ones, ones},
			[4]uint32{0x408f276d, 0x41c83b0e, 0xa20bc7c6, 0x6d5451fd},
			[2]uint32{ones, ones},
		},
		{
			[4]uint32{0x243f6a88, 0x85a308d3, 0x13198a2e, 0x03707344},
			[4]uint32{0xd16cfe09, 0x94fdcceb, 0x5001e420, 0x24126ea1},
			[2]uint32{0xa4093822, 0x299f31d0},
		},
	} {
		if actual := Philox(c.counter, c.key); actual != c.expected {
			t.Errorf("Philox returned %x, expected %x", actual, c.expected)
		}
	}
}

func TestMoments(t *testing.T) {
	const n = 100_000
	var sums [5]float64
	for i := range n {
		s := New(1, i)
		normal := s.NormFloat64()
		for j, v := range [...]float64{
			s.Float64(),
			float64(s.Float32()),
			float64(s.IntN(3)) / 2,
			normal + 0.5,
			normal * normal / 2,
		} {
			sums[j] += v / n
		}
	}
	for j, mean := range sums {
		if math.Abs(mean-0.5) > 0.01 {
			t.Errorf("mean %d is %g, expected 0.5 ± 0.01", j, mean)
		}
	}
}
