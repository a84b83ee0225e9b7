package main

import (
	"embed"

	"github.com/skein/skein"
	"github.com/skein/skein/examples/matmul/product"
)

//go:embed sequences.go
var sequencesSource embed.FS

func init() {
	skein.RegisterSource(sequencesSource)
	workloads["heat3d"] = newHeat3DWorkload
	workloads["chain"] = newChainWorkload
	workloads["product"] = newProductWorkload
}

type field3D = skein.Buffer3[float32]

type fillPattern3D struct{ Out field3D }

func (k fillPattern3D) Run(z, y, x int) { k.Out.Set(z, y, x, float32(1+(z+2*y+3*x)%7)) }

// sevenPoint is a 7-point stencil that does not update the boundary.
type sevenPoint struct{ Next, Now field3D }

func (k sevenPoint) Run(z, y, x int) {
	u := k.Now
	neighbourSum := u.At(z-1, y, x) + u.At(z+1, y, x) + u.At(z, y-1, x) + u.At(z, y+1, x) + u.At(z, y, x-1) +
		u.At(z, y, x+1)
	k.Next.Set(z, y, x, 0.25*u.At(z, y, x)+0.125*neighbourSum)
}

type sumSquares3D struct {
	In  field3D
	Sum skein.Reduction[float64]
}

func (k sumSquares3D) Run(z, y, x int) {
	value := float64(k.In.At(z, y, x))
	k.Sum.Combine(value * value)
}

func newField3D(q *skein.Queue, n int) field3D {
	c := skein.NewBuffer3[float32](q, n, n, n)
	q.For3(c.Range(), fillPattern3D{c})
	return c
}

func newSquareSumResult(q *skein.Queue, c *field3D) func() (float64, error) {
	return func() (float64, error) {
		sum := skein.NewScalar[float64](q)
		q.For3(c.Range(), sumSquares3D{*c, skein.Sum(sum)})
		return sum.Fence().Wait()
	}
}

func newHeat3DWorkload(q *skein.Queue, n int) (func(), func() (float64, error)) {
	k := sevenPoint{newField3D(q, n), newField3D(q, n)}
	inner := skein.Span(1, n-1)
	return func() {
		q.For3(skein.Box(inner, inner, inner), k)
		k.Next, k.Now = k.Now, k.Next
	}, newSquareSumResult(q, &k.Now)
}

type (
	operands  struct{ Out, A, B vector }
	blend     operands
	square    operands
	subtractA operands
	scaleByB  operands
)

func (k blend) Run(i int)     { k.Out.Set(i, 2*k.A.At(i)+k.B.At(i)) }
func (k square) Run(i int)    { k.Out.Set(i, k.Out.At(i)*k.Out.At(i)) }
func (k subtractA) Run(i int) { k.Out.Set(i, k.Out.At(i)-k.A.At(i)) }
func (k scaleByB) Run(i int)  { k.Out.Set(i, k.Out.At(i)*k.B.At(i)) }

// newChainWorkload waits after its four kernels, so that consecutive repeats are not fused. Queue errors are sticky, so
// the caller still receives them.
func newChainWorkload(q *skein.Queue, n int) (func(), func() (float64, error)) {
	k := operands{newRamp(q, n), newRamp(q, n), newRamp(q, n)}
	return func() {
		q.For1(k.Out.Range(), blend(k))
		q.For1(k.Out.Range(), square(k))
		q.For1(k.Out.Range(), subtractA(k))
		q.For1(k.Out.Range(), scaleByB(k))
		_ = q.Wait()
	}, newSumResult(q, k.Out)
}

func newProductWorkload(q *skein.Queue, n int) (func(), func() (float64, error)) {
	k := product.Plain{C: skein.NewBuffer2[float32](q, n, n)}
	k.A, k.B = product.Operands(q, n)
	return func() { q.For2(k.C.Range(), k) }, func() (float64, error) { return computeEnergy(q, k.C) }
}
