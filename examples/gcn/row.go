package main

import (
	"github.com/skein/skein"
	"github.com/skein/skein/sparse"
)

const hidden = 16

// row has a value for each hidden unit. It fills one cache line.
type row [hidden]float32

type (
	rows   = skein.Buffer1[row]
	matrix = sparse.Matrix[float32]
)

// addScaled returns r + factor·other.
func (r row) addScaled(factor float32, other row) row {
	for u := range hidden {
		r[u] += factor * other[u]
	}
	return r
}

// Combine returns r + other, so that row can be a reduction type.
func (r row) Combine(other row) row { return r.addScaled(1, other) }

func (r row) dot(other row) (sum float32) {
	for u := range hidden {
		sum += r[u] * other[u]
	}
	return sum
}

// multiplyRow returns row i of the product a·x.
func multiplyRow(a matrix, i int, x rows) (sum row) {
	for j, end := a.Starts.At(i), a.Starts.At(i+1); j < end; j++ {
		sum = sum.addScaled(a.Values.At(j), x.At(int(a.Columns.At(j))))
	}
	return sum
}

// dropout zeroes half of a layer's inputs. The mask depends only on Key and on global indices, so it is the same under
// any partition and in the backward pass.
type dropout struct {
	Key uint64
	// Setting all bits of Keep disables dropout. Scale compensates for the dropped inputs.
	Keep  uint64
	Scale float32
}

var noDropout = dropout{Keep: ^uint64(0), Scale: 1}

// computeMask returns a bit mask with a 1 for each retained input. The first layer calls it once per entry, so it uses
// SplitMix64, at a tenth of the cost of package rng.
func (d dropout) computeMask(node, feature int) uint64 {
	z := d.Key + (uint64(node)*maxFeatures+uint64(feature))*0x9e3779b97f4a7c15
	z = (z ^ z>>30) * 0xbf58476d1ce4e5b9
	z = (z ^ z>>27) * 0x94d049bb133111eb
	return z ^ z>>31 | d.Keep
}

// computeFactor returns the multiplier for input (node, feature): Scale or 0.
func (d dropout) computeFactor(node, feature int) float32 {
	return d.Scale * float32(int32(d.computeMask(node, feature)>>63))
}
