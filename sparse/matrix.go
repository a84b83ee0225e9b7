package sparse

import (
	"embed"
	"fmt"

	"github.com/skein/skein"
)

//go:embed matrix.go
var source embed.FS

func init() { skein.RegisterSource(source) }

// Matrix is a [CSR] stored in buffers. It can be a field of a kernel. Each rank stores the rows of the chunk that
// [Matrix.ByEntries] assigns to it.
type Matrix[T skein.Number] struct {
	Rows, Cols int
	Starts     skein.Buffer1[int]
	Columns    skein.Buffer1[int32]
	Values     skein.Buffer1[T]
}

// ByEntries returns a hint that splits a range of rows into chunks with equal entry counts. Pass it to every kernel
// over the rows, so that they share one partition and need no redistribution.
func (a Matrix[T]) ByEntries() skein.Hint { return skein.WeightedBy(a.Starts) }

// RowTimes returns element i of A·x, summed by ascending column. Only kernels can call it.
func (a Matrix[T]) RowTimes(i int, x skein.Buffer1[T]) (sum T) {
	for j, end := a.Starts.At(i), a.Starts.At(i+1); j < end; j++ {
		sum += a.Values.At(j) * x.At(int(a.Columns.At(j)))
	}
	return sum
}

// Multiply submits y = A·x, where x and y are different buffers.
func (a Matrix[T]) Multiply(q *skein.Queue, y, x skein.Buffer1[T], hints ...skein.Hint) {
	defer q.SetCallSite(skein.Caller())()
	if y.Size() != a.Rows || x.Size() != a.Cols {
		q.Fail(fmt.Errorf("y = A·x for a matrix of %d × %d needs %[1]d elements in y and %[2]d in x, not %d and %d",
			a.Rows, a.Cols, y.Size(), x.Size()))
		return
	}
	q.For1(y.Range(), product[T]{a, y, x}, append([]skein.Hint{a.ByEntries()}, hints...)...)
}

// Release frees the buffers of a after all submitted tasks that use them have completed.
func (a Matrix[T]) Release() {
	a.Starts.Release()
	a.Columns.Release()
	a.Values.Release()
}

type product[T skein.Number] struct {
	A    Matrix[T]
	Y, X skein.Buffer1[T]
}

func (k product[T]) Run(i int) { k.Y.Set(i, k.A.RowTimes(i, k.X)) }
