package random

import (
	"embed"

	"github.com/skein/skein"
)

//go:embed kernels_test.go
var source embed.FS

func init() { skein.RegisterSource(source) }

// The kernel bodies are generic over array, so the same code runs on buffers of each dimension and on the oracle's
// slices.
type array interface {
	size() (planes, rows, cols int)
	at(z, y, x int) uint32
	set(z, y, x int, v uint32)
	add(z, y, x int, v uint32)
	max(z, y, x int, v uint32)
}

type reducer interface{ Combine(uint32) }

type scalarAccessor interface {
	Get() uint32
	Set(uint32)
}

type array1 struct{ skein.Buffer1[uint32] }

func (a array1) size() (int, int, int)     { return 1, 1, a.Size() }
func (a array1) at(_, _, x int) uint32     { return a.At(x) }
func (a array1) set(_, _, x int, v uint32) { a.Set(x, v) }
func (a array1) add(_, _, x int, v uint32) { a.Add(x, v) }
func (a array1) max(_, _, x int, v uint32) { a.Max(x, v) }

type array2 struct{ skein.Buffer2[uint32] }

func (a array2) size() (int, int, int) {
	rows, cols := a.Size()
	return 1, rows, cols
}
func (a array2) at(_, y, x int) uint32     { return a.At(y, x) }
func (a array2) set(_, y, x int, v uint32) { a.Set(y, x, v) }
func (a array2) add(_, y, x int, v uint32) { a.Add(y, x, v) }
func (a array2) max(_, y, x int, v uint32) { a.Max(y, x, v) }

type array3 struct{ skein.Buffer3[uint32] }

func (a array3) size() (int, int, int)     { return a.Size() }
func (a array3) at(z, y, x int) uint32     { return a.At(z, y, x) }
func (a array3) set(z, y, x int, v uint32) { a.Set(z, y, x, v) }
func (a array3) add(z, y, x int, v uint32) { a.Add(z, y, x, v) }
func (a array3) max(z, y, x int, v uint32) { a.Max(z, y, x, v) }

type body interface{ runItem(z, y, x int) }

type kernel1[B body] struct{ body B }
type kernel2[B body] struct{ body B }
type kernel3[B body] struct{ body B }

func (k kernel1[B]) Run(x int)       { k.body.runItem(0, 0, x) }
func (k kernel2[B]) Run(y, x int)    { k.body.runItem(0, y, x) }
func (k kernel3[B]) Run(z, y, x int) { k.body.runItem(z, y, x) }

func mix(a, b uint32) uint32 { return (a^a>>15)*2654435761 + b*31 + 7 }

func clamp(i, n int) int { return min(max(i, 0), n-1) }

func wrap(i, n int) int { return (i%n + n) % n }

type operands[A array] struct {
	out, in    A
	dz, dy, dx int
	seed       uint32
}

type fill[A array] operands[A]

func (k fill[A]) runItem(z, y, x int) { k.out.set(z, y, x, mix(k.seed, uint32(z*9973+y*127+x))) }

// update is also launched with one buffer in both fields.
type update[A array] operands[A]

func (k update[A]) runItem(z, y, x int) { k.out.set(z, y, x, mix(k.out.at(z, y, x), k.in.at(z, y, x))) }

type halo[A array] operands[A]

func (k halo[A]) runItem(z, y, x int) {
	planes, rows, cols := k.in.size()
	v := k.in.at(clamp(z+k.dz, planes), clamp(y+k.dy, rows), clamp(x+k.dx, cols))
	if y > 0 {
		v = mix(v, k.in.at(z, y-1, x))
	}
	if x+1 < cols && z > 0 {
		v = mix(v, k.in.at(z-1, y, x+1))
	}
	k.out.set(z, y, x, mix(v, k.in.at(z, y, max(x-1, 0))))
}

type periodic[A array] operands[A]

func (k periodic[A]) runItem(z, y, x int) {
	planes, rows, cols := k.in.size()
	left := x - 1
	if left < 0 {
		left = cols - 1
	}
	k.out.set(z, y, x, mix(k.in.at(wrap(z+k.dz, planes), wrap(y+k.dy, rows), (x+1)%cols), k.in.at(z, y, left)))
}

type transposeRead[A array] operands[A]

func (k transposeRead[A]) runItem(z, y, x int) {
	if _, rows, cols := k.in.size(); x < rows && y < cols {
		k.out.set(z, y, x, mix(k.in.at(z, x, y), 1))
	}
}

type transposeWrite[A array] operands[A]

func (k transposeWrite[A]) runItem(z, y, x int) {
	if _, rows, cols := k.out.size(); x < rows && y < cols {
		k.out.set(z, x, y, mix(k.in.at(z, y, x), 2))
	}
}

type reverse[A array] operands[A]

func (k reverse[A]) runItem(z, y, x int) {
	_, rows, cols := k.out.size()
	k.out.set(z, rows-1-y, cols-1-x, mix(k.in.at(z, y, x), 3))
}

type rotate[A array] operands[A]

func (k rotate[A]) runItem(z, y, x int) {
	_, _, cols := k.out.size()
	k.out.set(z, y, (x+k.dx*k.dx)%cols, mix(k.in.at(z, y, x), 4))
}

type strided[A array] operands[A]

func (k strided[A]) runItem(z, y, x int) {
	if _, _, cols := k.out.size(); 3*x+1 < cols {
		k.out.set(z, y, 3*x+1, mix(k.in.at(z/2, y/3, 2*x), 5))
	}
}

type conditional[A array] operands[A]

func (k conditional[A]) runItem(z, y, x int) {
	if v := k.in.at(z, y, x); v>>9&1 == 0 {
		k.out.set(z, y, x, mix(v, 6))
	}
}

type gather[A array] operands[A]

func (k gather[A]) runItem(z, y, x int) {
	planes, rows, cols := k.in.size()
	v := int(k.in.at(z, y, x))
	k.out.set(z, y, x, mix(k.in.at(v%planes, v/7%rows, v/49%cols), k.in.at(0, 0, 0)))
}

type scatter[A array] operands[A]

func (k scatter[A]) runItem(z, y, x int) {
	planes, rows, cols := k.out.size()
	v := int(k.in.at(z, y, x))
	k.out.add(v%planes, v/7%rows, v/49%cols, mix(k.seed, uint32(x)))
}

// drawNearbyIndex returns an index in [0, n) that is within 2 of i for 15 of 16 values of v.
func drawNearbyIndex(i, n int, v uint32) int {
	if v%16 == 0 {
		return int(v/16) % n
	}
	return (i + int(v%3)) % n
}

type nearGather[A array] operands[A]

func (k nearGather[A]) runItem(z, y, x int) {
	planes, rows, cols := k.in.size()
	v := k.in.at(z, y, x)
	k.out.set(z, y, x,
		mix(k.in.at(drawNearbyIndex(z, planes, v), drawNearbyIndex(y, rows, v), drawNearbyIndex(x, cols, v)), 11))
}

type nearScatter[A array] operands[A]

func (k nearScatter[A]) runItem(z, y, x int) {
	planes, rows, cols := k.in.size()
	v := k.in.at(z, y, x)
	k.out.add(drawNearbyIndex(z, planes, v), drawNearbyIndex(y, rows, v), drawNearbyIndex(x, cols, v), mix(v, k.seed))
}

type atomicMax[A array] operands[A]

func (k atomicMax[A]) runItem(z, y, x int) {
	k.out.max(z/2, y, max(x+k.dx*k.dx-4, 0), mix(k.in.at(z, y, x), k.seed))
}

// shuffle writes at distinct, data-dependent indices.
type shuffle[A array] operands[A]

func (k shuffle[A]) runItem(z, y, x int) {
	planes, rows, cols := k.in.size()
	shift := int(k.in.at(0, 0, 0))
	k.out.set((z+shift)%planes, (y+shift)%rows, (x+shift)%cols, mix(k.in.at(z, y, x), 12))
}

type window[A array] operands[A]

func (k window[A]) runItem(z, y, x int) {
	var v uint32
	for j := max(x-k.dx*k.dx, 0); j <= x; j++ {
		v = mix(v, k.in.at(z, y, j))
	}
	k.out.set(z, y, x, v)
}

type redBlack[A array] operands[A]

func (k redBlack[A]) runItem(z, y, x int) {
	if (z+y+x)%2 != int(k.seed&1) {
		return
	}
	planes, rows, _ := k.out.size()
	v := k.out.at(z, y, max(x-1, 0))
	k.out.set(z, y, x, mix(mix(v, k.out.at(z, min(y+1, rows-1), x)), k.out.at(min(z+1, planes-1), y, x)))
}

// downsample cannot be split along x.
type downsample[A array] operands[A]

func (k downsample[A]) runItem(z, y, x int) {
	if x%2 == 0 {
		k.out.set(z, y, x/2, mix(k.in.at(z, y, x), 8))
	}
}

type border[A array] operands[A]

func (k border[A]) runItem(z, y, x int) {
	if _, rows, cols := k.out.size(); x == 0 || x == cols-1 || y == rows/2 {
		k.out.set(z, y, x, mix(k.in.at(z, y, x), 9))
	}
}

type reduce[A array, S reducer] struct {
	in     A
	target S
}

func (k reduce[A, S]) runItem(z, y, x int) {
	k.target.Combine(mix(k.in.at(z, y, x), k.in.at(z, y, max(x-1, 0))))
}

type broadcast[A array, C scalarAccessor] struct {
	out  A
	from C
}

func (k broadcast[A, C]) runItem(z, y, x int) {
	k.out.set(z, y, x, mix(k.out.at(z, y, x), k.from.Get()))
}

// group stages three elements in local memory, and stores them in reverse.
type group[A array] operands[A]

func (k group[A]) runItem(z, y, x int) {
	_, _, cols := k.out.size()
	if 3*x+3 > cols {
		return
	}
	var staged [3]uint32
	for i := range skein.Members1(3) {
		staged[i] = k.in.at(z, y, 3*x+i)
	}
	for i := range skein.Members1(3) {
		k.out.set(z, y, 3*x+i, mix(staged[2-i], 10))
	}
}

type setScalar[A array, C scalarAccessor] struct {
	in     A
	target C
}

func (k setScalar[A, C]) runItem(z, y, x int) { k.target.Set(mix(k.in.at(z, y, x), k.target.Get())) }
