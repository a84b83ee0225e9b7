// Package conduction provides kernels for heat conduction in a solid of arbitrary shape. They work on both dense and
// compact buffers.
package conduction

import (
	"embed"
	"math"

	"github.com/skein/skein"
)

//go:embed conduction.go
var source embed.FS

func init() { skein.RegisterSource(source) }

// Solid is a set of cells.
type Solid = skein.Space[skein.Range3]

// Shell returns a spherical shell that occupies the given fraction of a cube of n × n × n cells.
func Shell(n int, fraction float64) Solid {
	side, outer := skein.Span(0, n), float64(n)/2
	inner := outer * math.Cbrt(1-fraction*6/math.Pi)
	return skein.Where3(skein.Box(side, side, side), func(z, y, x int) bool {
		dz, dy, dx := float64(z)+0.5-outer, float64(y)+0.5-outer, float64(x)+0.5-outer
		distance := math.Sqrt(dz*dz + dy*dy + dx*dx)
		return inner <= distance && distance < outer
	})
}

// Inside returns the cells of s whose six neighbours are also in s.
func Inside(s Solid) Solid {
	return s.Shrink(1, 0, 0).Intersection(s.Shrink(0, 1, 0)).Intersection(s.Shrink(0, 0, 1))
}

// Field has a temperature for each cell.
type Field = skein.Buffer3[float32]

// Warm initializes U with a banded temperature pattern.
type Warm struct{ U Field }

// Run sets one cell.
func (k Warm) Run(z, y, x int) { k.U.Set(z, y, x, float32((z/2+y/3+x/5)%4*25)) }

// Step computes one time step of heat diffusion from U into Next.
type Step struct{ Next, U Field }

// Run updates one cell.
func (k Step) Run(z, y, x int) {
	neighbourSum := k.U.At(z-1, y, x) + k.U.At(z+1, y, x) + k.U.At(z, y-1, x) + k.U.At(z, y+1, x) +
		k.U.At(z, y,
			x-1) + k.U.At(z, y, x+1)
	k.Next.Set(z, y, x, 0.25*k.U.At(z, y, x)+0.125*neighbourSum)
}

// Total sums the temperatures of U into Heat.
type Total struct {
	U    Field
	Heat skein.Reduction[float64]
}

// Run adds the temperature of one cell to Heat.
func (k Total) Run(z, y, x int) { k.Heat.Combine(float64(k.U.At(z, y, x))) }
