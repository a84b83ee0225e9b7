package passes_test

import (
	"embed"

	"github.com/skein/skein"
)

//go:embed kernels_test.go
var source embed.FS

func init() { skein.RegisterSource(source) }

type (
	vector = skein.Buffer1[float32]
	matrix = skein.Buffer2[float32]
)

type clampedShift struct{ Output, Input vector }

func (k clampedShift) Run(i int) { k.Output.Set(i, k.Input.At(max(i-1, 0))) }

type absoluteValue struct{ Output vector }

func computeAbsolute(x float32) float32 {
	if x < 0 {
		return -x
	}
	return x
}

func (k absoluteValue) Run(i int) { k.Output.Set(i, computeAbsolute(k.Output.At(i))) }

type fibonacci struct{ Output skein.Buffer1[int] }

func (k fibonacci) Run(i int) {
	a, b, sum := 0, 1, 0
	for range i {
		a, b = b, a+b
		sum += a
	}
	k.Output.Set(i, sum)
}

type matrixProduct struct{ C, A, B matrix }

func (k matrixProduct) Run(y, x int) {
	_, length := k.A.Size()
	var sum float32
	for i := range length {
		sum += k.A.At(y, i) * k.B.At(i, x)
	}
	k.C.Set(y, x, sum)
}

type rowSum struct{ Output, Input skein.Buffer1[[8]float32] }

func (k rowSum) Run(i int) {
	var sum [8]float32
	for j := range k.Input.Size() {
		row := k.Input.At(j)
		for element := range sum {
			sum[element] += row[element]
		}
	}
	k.Output.Set(i, sum)
}

type segmentSum struct {
	Output, Values vector
	Ends           skein.Buffer1[int]
}

func (k segmentSum) Run(i int) {
	var sum float32
	for j, end := i, k.Ends.At(i); j < end; j++ {
		sum += k.Values.At(j)
	}
	k.Output.Set(i, sum)
}

type histogram struct{ Counts, Keys skein.Buffer1[int] }

func (k histogram) Run(i int) { k.Counts.Add(k.Keys.At(i), 1) }

type reversal struct{ Rows matrix }

func (k reversal) Run(y int) {
	var staged [32]float32
	for x := range skein.Members1(32) {
		staged[x] = k.Rows.At(y, x)
	}
	for x := range skein.Members1(32) {
		k.Rows.Set(y, x, staged[31-x])
	}
}

type largeTable struct{ Output skein.Buffer1[int] }

func (k largeTable) Run(i int) {
	var table [2048]int
	table[i&2047] = i
	k.Output.Set(i, table[7])
}
