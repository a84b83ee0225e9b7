package grid

import "math/bits"

// Digest is a 64-bit hash of a state, used to detect that the state recurs.
type Digest uint64

// With returns the hash of d followed by values. For an order-independent hash, add the digests of the elements.
func (d Digest) With(values ...int) Digest {
	for _, n := range values {
		// d may be a small integer such as an ID, so it is multiplied first: otherwise n could cancel it.
		high, low := bits.Mul64(uint64(d)*0x9e3779b97f4a7c15^uint64(n)^0x2d358dccaa6c78a5, 0x8bb84b93962eacc9)
		d = Digest(high^low) + d>>7
	}
	return d
}

// WithBox returns the hash of d followed by the bounds of b.
func (d Digest) WithBox(b *Box) Digest { return d.With(b.Min[:]...).With(b.Max[:]...) }
