// Package product multiplies square matrices.
package product

import (
	"embed"

	"github.com/skein/skein"
)

//go:embed *.go
var source embed.FS

func init() { skein.RegisterSource(source) }

// Matrix is a square matrix.
type Matrix = skein.Buffer2[float32]

// Plain sets C to A·B, with an item for each element.
type Plain struct{ C, A, B Matrix }

// Run implements skein.Kernel2.
func (k Plain) Run(y, x int) {
	n, _ := k.C.Size()
	var sum float32
	for i := range n {
		sum += k.A.At(y, i) * k.B.At(i, x)
	}
	k.C.Set(y, x, sum)
}

// Tile is the side length of a work-group of Tiled.
const Tile = 16

// Tiled sets C to A·B with one work-group per tile, which stages tiles of A and B in group-local memory. The matrix
// size must be a multiple of Tile.
type Tiled struct{ C, A, B Matrix }

// Groups returns the range to submit k over.
func (k Tiled) Groups() skein.Range2 {
	n, _ := k.C.Size()
	return skein.Rect(skein.Span(0, n/Tile), skein.Span(0, n/Tile))
}

// Run implements skein.Kernel2.
func (k Tiled) Run(tileY, tileX int) {
	n, _ := k.C.Size()
	var a, b, c [Tile][Tile]float32
	for t := range n / Tile {
		for y, x := range skein.Members2(Tile, Tile) {
			a[y][x], b[y][x] = k.A.At(tileY*Tile+y, t*Tile+x), k.B.At(t*Tile+y, tileX*Tile+x)
		}
		for y, x := range skein.Members2(Tile, Tile) {
			sum := c[y][x]
			for i := range Tile {
				sum += a[y][i] * b[i][x]
			}
			c[y][x] = sum
		}
	}
	for y, x := range skein.Members2(Tile, Tile) {
		k.C.Set(tileY*Tile+y, tileX*Tile+x, c[y][x])
	}
}

// Operands returns matrices of small integers, whose product is exact in any order.
func Operands(q *skein.Queue, n int) (a, b Matrix) {
	a, b = skein.NewBuffer2[float32](q, n, n).Named("A"), skein.NewBuffer2[float32](q, n, n).Named("B")
	q.For2(a.Range(), fill{a, b})
	return a, b
}

type fill struct{ A, B Matrix }

func (k fill) Run(y, x int) {
	k.A.Set(y, x, float32(y%5+x%2))
	k.B.Set(y, x, float32(x%7-y%2))
}

// Mistakes counts the elements of c that differ from the product of the matrices that Operands returns.
func Mistakes(q *skein.Queue, c Matrix) skein.Scalar[int] {
	mismatchCount := skein.NewScalar[int](q)
	q.For2(c.Range(), compare{c, skein.Sum(mismatchCount)})
	return mismatchCount
}

type compare struct {
	C     Matrix
	Wrong skein.Reduction[int]
}

func (k compare) Run(y, x int) {
	n, _ := k.C.Size()
	if k.C.At(y, x) != float32((n+1)/2*(y%5)*(x%7)+n/2*(y%5+1)*(x%7-1)) {
		k.Wrong.Combine(1)
	}
}
