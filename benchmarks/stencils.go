package main

import (
	"embed"

	"github.com/skein/skein"
)

// The optimizations were not tuned on these stencils. Each is compared with Skein without fusion and tiling.

//go:embed stencils.go
var stencilsSource embed.FS

func init() {
	skein.RegisterSource(stencilsSource)
	workloads["box9"] = newBox9Workload
	workloads["star25"] = newStar25Workload
	workloads["maxwell"] = newMaxwellWorkload
	workloads["reaction"] = newReactionWorkload
	workloads["line9"] = newLine9Workload
	registerCases(func(s *suite) error {
		for i, workload := range []string{"box9", "star25", "maxwell", "reaction", "line9"} {
			size := []int{5003, 403, 6007, 4099, 50_000_017}[i]
			s.addCase("untuned", workload, size, 32, s.newSkeinImplementation("", "cpu"),
				s.newSkeinImplementation("one pass for each kernel", "cpu", unoptimizedSettings...))
		}
		return nil
	})
}

type (
	field2D       = skein.Buffer2[float32]
	doubleField2D = skein.Buffer2[float64]

	fillPattern2D[T float32 | float64] struct{ Out skein.Buffer2[T] }
	weightedSum2D[T float32 | float64] struct {
		In  skein.Buffer2[T]
		Sum skein.Reduction[float64]
	}
)

func (k fillPattern2D[T]) Run(y, x int) { k.Out.Set(y, x, T(1+(3*y+x)%5)/8) }
func (k weightedSum2D[T]) Run(y, x int) { k.Sum.Combine(float64(k.In.At(y, x)) * float64(1+x%3)) }

func newField2D[T float32 | float64](q *skein.Queue, n int) skein.Buffer2[T] {
	b := skein.NewBuffer2[T](q, n, n)
	q.For2(b.Range(), fillPattern2D[T]{b})
	return b
}

func newWeightedSumResult[T float32 | float64](q *skein.Queue, b *skein.Buffer2[T]) func() (float64, error) {
	return func() (float64, error) {
		sum := skein.NewScalar[float64](q)
		q.For2(b.Range(), weightedSum2D[T]{*b, skein.Sum(sum)})
		return sum.Fence().Wait()
	}
}

// boxMean is a 3×3 mean in float64, with clamped edges.
type boxMean struct{ Next, Now doubleField2D }

func (k boxMean) Run(y, x int) {
	rows, cols := k.Now.Size()
	sum := 0.0
	for dy := -1; dy <= 1; dy++ {
		for dx := -1; dx <= 1; dx++ {
			sum += k.Now.At(min(max(y+dy, 0), rows-1), min(max(x+dx, 0), cols-1))
		}
	}
	k.Next.Set(y, x, sum*(1.0/9))
}

func newBox9Workload(q *skein.Queue, n int) (func(), func() (float64, error)) {
	k := boxMean{newField2D[float64](q, n), newField2D[float64](q, n)}
	return func() {
		q.For2(k.Now.Range(), k)
		k.Next, k.Now = k.Now, k.Next
	}, newWeightedSumResult(q, &k.Now)
}

// acoustic is a three-dimensional star stencil of radius 4, with a wave speed per cell.
type acoustic struct{ Other, Now, Speed field3D }

func (k acoustic) Run(z, y, x int) {
	u, weights := k.Now, [...]float32{1.6, -0.2, 8.0 / 315, -1.0 / 560}
	sum := -3 * 205.0 / 72 * u.At(z, y, x)
	for d := 1; d <= 4; d++ {
		sum += weights[d-1] *
			(u.At(z-d, y, x) + u.At(z+d, y, x) + u.At(z, y-d, x) + u.At(z, y+d, x) + u.At(z, y, x-d) + u.At(z, y, x+d))
	}
	k.Other.Set(z, y, x, 2*u.At(z, y, x)-k.Other.At(z, y, x)+0.02*k.Speed.At(z, y, x)*sum)
}

func newStar25Workload(q *skein.Queue, n int) (func(), func() (float64, error)) {
	k := acoustic{newField3D(q, n), newField3D(q, n), newField3D(q, n)}
	inner := skein.Span(4, n-4)
	return func() {
		q.For3(skein.Box(inner, inner, inner), k)
		k.Other, k.Now = k.Now, k.Other
	}, newSquareSumResult(q, &k.Now)
}

// The magnetic and electric kernels alternately update three staggered fields in place.
type (
	staggered struct{ Ez, Hx, Hy field2D }
	magnetic  staggered
	electric  staggered
)

func (k magnetic) Run(y, x int) {
	k.Hx.Set(y, x, k.Hx.At(y, x)-0.5*(k.Ez.At(y+1, x)-k.Ez.At(y, x)))
	k.Hy.Set(y, x, k.Hy.At(y, x)+0.5*(k.Ez.At(y, x+1)-k.Ez.At(y, x)))
}

func (k electric) Run(y, x int) {
	k.Ez.Set(y, x, k.Ez.At(y, x)+0.5*(k.Hy.At(y, x)-k.Hy.At(y, x-1)-k.Hx.At(y, x)+k.Hx.At(y-1, x)))
}

func newMaxwellWorkload(q *skein.Queue, n int) (func(), func() (float64, error)) {
	k := staggered{newField2D[float32](q, n), newField2D[float32](q, n), newField2D[float32](q, n)}
	return func() {
		q.For2(skein.Rect(skein.Span(0, n-1), skein.Span(0, n-1)), magnetic(k))
		q.For2(skein.Rect(skein.Span(1, n-1), skein.Span(1, n-1)), electric(k))
	}, newWeightedSumResult(q, &k.Ez)
}

// react is a reaction-diffusion step for two species, with periodic boundaries.
type react struct{ NextU, NextV, U, V field2D }

func computeLaplacian(f field2D, y, x int) float32 {
	n, _ := f.Size()
	return f.At((y+n-1)%n, x) + f.At((y+1)%n, x) + f.At(y, (x+n-1)%n) + f.At(y, (x+1)%n) - 4*f.At(y, x)
}

func (k react) Run(y, x int) {
	u, v := k.U.At(y, x), k.V.At(y, x)
	k.NextU.Set(y, x, u+0.16*computeLaplacian(k.U, y, x)-u*v*v+0.035*(1-u))
	k.NextV.Set(y, x, v+0.08*computeLaplacian(k.V, y, x)+u*v*v-0.1*v)
}

func newReactionWorkload(q *skein.Queue, n int) (func(), func() (float64, error)) {
	k := react{
		newField2D[float32](q, n),
		newField2D[float32](q, n),
		newField2D[float32](q, n),
		newField2D[float32](q, n),
	}
	return func() {
		q.For2(k.U.Range(), k)
		k = react{k.U, k.V, k.NextU, k.NextV}
	}, newWeightedSumResult(q, &k.V)
}

// smooth is a one-dimensional filter of radius 4. A guard skips the 4 elements at each end.
type smooth struct{ Next, Now vector }

func (k smooth) Run(i int) {
	if i < 4 || i >= k.Now.Size()-4 {
		return
	}
	sum := 5 * k.Now.At(i)
	for d := 1; d <= 4; d++ {
		sum += float32(5-d) * (k.Now.At(i-d) + k.Now.At(i+d))
	}
	k.Next.Set(i, sum*0.04)
}

func newLine9Workload(q *skein.Queue, n int) (func(), func() (float64, error)) {
	k := smooth{newRamp(q, n), newRamp(q, n)}
	return func() {
		q.For1(k.Now.Range(), k)
		k.Next, k.Now = k.Now, k.Next
	}, func() (float64, error) { return newSumResult(q, k.Now)() }
}
