// Package sycl tests behaviour that is specific to SYCL devices. Compilation takes several seconds, so most tests share
// one program.
package sycl

import (
	"embed"
	"math"

	"github.com/skein/skein"
)

//go:embed *.go
var source embed.FS

func init() { skein.RegisterSource(source) }

type field = skein.Buffer2[float32]

type fillPattern struct{ Out field }

func (k fillPattern) Run(y, x int) { k.Out.Set(y, x, 1/float32(1+(y*131+x*7)%977)) }

type smooth struct {
	Out, In field
	Weight  float32
}

func (k smooth) Run(y, x int) {
	rows, cols := k.In.Size()
	k.Out.Set(y, x,
		k.In.At(y, x)+k.Weight*(k.In.At(max(y-1, 0), x)+k.In.At(min(y+1, rows-1), x)-k.In.At(y, (x+1)%cols)))
}

// reductions clamps its column index, so each row has a boundary part and an interior part.
type reductions struct {
	In         field
	Sum        skein.Reduction[float32]
	ComplexSum skein.Reduction[complex128]
	Bins       skein.Bins[float32]
}

func (k reductions) Run(y, x int) {
	v := k.In.At(y, max(x-3, 0))
	k.Sum.Combine(v)
	k.ComplexSum.Combine(complex(float64(v), 1/float64(v+3)))
	k.Bins.Combine((y+x)%k.Bins.Size(), v)
}

// rowReductions has floating-point loops that must not be reassociated. Its range is narrower than a SIMD vector.
type rowReductions struct{ Out, In field }

func (k rowReductions) Run(y, x int) {
	_, cols := k.In.Size()
	sum, product := float32(x), float32(1)
	for j := range cols {
		sum += k.In.At(y, j) * k.In.At(y, j)
	}
	for j := range cols {
		product *= 1 + k.In.At(y, j)/8
	}
	k.Out.Set(y, x, sum+product)
}

type scatter struct {
	In     field
	Counts skein.Buffer1[int16]
}

func (k scatter) Run(y, x int) { k.Counts.Add(int(math.Float32bits(k.In.At(y, x))%61), 1) }

// reverseInGroup exchanges values among more work-items than a work-group has threads. The work-item with the global
// index FaultingItem divides by zero.
type reverseInGroup struct {
	Out          skein.Buffer1[int]
	FaultingItem int
}

func (k reverseInGroup) Run(group int) {
	var values, reversed [300]int
	for i := range skein.Members1(300) {
		values[i] = 1000 / (group*300 + i - k.FaultingItem) // fails
	}
	for i := range skein.Members1(300) {
		reversed[i] = values[299-i] * i
	}
	k.Out.Set(group, reversed[group]+reversed[299-group])
}
