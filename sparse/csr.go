// Package sparse provides matrices in compressed sparse row format: [CSR] in host memory, which [ReadFile] reads from
// Matrix Market files, and [Matrix] in Skein buffers, where each rank stores only the rows that it owns.
package sparse

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"github.com/skein/skein"
)

// MaxSize is the maximum row count and the maximum column count of a matrix.
const MaxSize = math.MaxInt32

// Entry is a matrix element with zero-based row and column indices.
type Entry[T skein.Number] struct {
	Row, Col int32
	Value    T
}

// CSR is a matrix in host memory. Row i is stored at indices [Starts[i], Starts[i+1]) of Columns and Values, with
// strictly increasing column indices.
type CSR[T skein.Number] struct {
	Rows, Cols int
	Starts     []int
	Columns    []int32
	Values     []T
}

// NewCSR builds a rows × cols matrix from entries, which may be unsorted. Entries with equal indices are summed in
// input order. Explicit zeros are stored.
func NewCSR[T skein.Number](rows, cols int, entries []Entry[T]) (*CSR[T], error) {
	if err := checkSize(rows, cols); err != nil {
		return nil, err
	}
	for _, e := range entries {
		if e.Row < 0 || int(e.Row) >= rows || e.Col < 0 || int(e.Col) >= cols {
			return nil, newOutOfBoundsError(int(e.Row), int(e.Col), rows, cols)
		}
	}
	a := groupByRow(rows, cols, entries)
	var row Row[T]
	storedCount := 0
	for i := range rows {
		row.columns, row.values = a.Row(i)
		row.sortAndMerge()
		a.Starts[i] = storedCount
		copy(a.Columns[storedCount:], row.columns)
		storedCount += copy(a.Values[storedCount:], row.values)
	}
	a.Starts[rows], a.Columns, a.Values = storedCount, a.Columns[:storedCount], a.Values[:storedCount]
	return a, nil
}

func checkSize(rows, cols int) error {
	if min(rows, cols) < 0 || max(rows, cols) > MaxSize {
		return fmt.Errorf("a sparse matrix has from 0 to %d rows and columns, not %d × %d", MaxSize, rows, cols)
	}
	return nil
}

func newOutOfBoundsError(row, col, rows, cols int) error {
	return fmt.Errorf("the entry (%d, %d) lies outside a matrix of %d × %d; rows and columns count from 0", row,
		col, rows, cols)
}

// groupByRow groups entries by row index with a stable counting sort.
func groupByRow[T skein.Number](rows, cols int, entries []Entry[T]) *CSR[T] {
	a := &CSR[T]{rows, cols, make([]int, rows+1), make([]int32, len(entries)), make([]T, len(entries))}
	for _, e := range entries {
		a.Starts[e.Row]++
	}
	for i := range rows {
		a.Starts[i+1] += a.Starts[i]
	}
	for _, e := range slices.Backward(entries) {
		a.Starts[e.Row]--
		a.Columns[a.Starts[e.Row]], a.Values[a.Starts[e.Row]] = e.Col, e.Value
	}
	return a
}

// Row returns the column indices and values of row i. The slices alias the storage of a.
func (a *CSR[T]) Row(i int) (columns []int32, values []T) {
	return a.Columns[a.Starts[i]:a.Starts[i+1]], a.Values[a.Starts[i]:a.Starts[i+1]]
}

// Transpose returns the transpose of a as a new matrix.
func (a *CSR[T]) Transpose() *CSR[T] {
	entries := make([]Entry[T], 0, len(a.Columns))
	for i := range a.Rows {
		columns, values := a.Row(i)
		for j, col := range columns {
			entries = append(entries, Entry[T]{col, int32(i), values[j]})
		}
	}
	return groupByRow(a.Cols, a.Rows, entries)
}

// Row collects the entries of one row for [Generate].
type Row[T skein.Number] struct {
	columns []int32
	values  []T
	// index is the row index in a matrix of size rows × cols.
	index, rows, cols int
	err               error
	// sortKeys and unsorted are scratch buffers for sortAndMerge.
	sortKeys []uint64
	unsorted []T
}

// Add adds value to column col. Columns may be added in any order, and more than once.
func (r *Row[T]) Add(col int, value T) {
	if col < 0 || col >= r.cols {
		r.err = cmp.Or(r.err, newOutOfBoundsError(r.index, col, r.rows, r.cols))
		return
	}
	r.columns, r.values = append(r.columns, int32(col)), append(r.values, value)
}

// sortAndMerge sorts the row by column in place, and sums duplicate columns in insertion order.
func (r *Row[T]) sortAndMerge() {
	if !slices.IsSorted(r.columns) {
		r.sortKeys, r.unsorted = r.sortKeys[:0], append(r.unsorted[:0], r.values...)
		for j, col := range r.columns {
			r.sortKeys = append(r.sortKeys, uint64(col)<<indexBits|uint64(j))
		}
		slices.Sort(r.sortKeys)
		for j, key := range r.sortKeys {
			r.columns[j], r.values[j] = int32(key>>indexBits), r.unsorted[key&(1<<indexBits-1)]
		}
	}
	uniqueCount := 0
	for j, col := range r.columns {
		if uniqueCount > 0 && r.columns[uniqueCount-1] == col {
			r.values[uniqueCount-1] += r.values[j]
		} else {
			r.columns[uniqueCount], r.values[uniqueCount] = col, r.values[j]
			uniqueCount++
		}
	}
	r.columns, r.values = r.columns[:uniqueCount], r.values[:uniqueCount]
}

// indexBits is the number of low bits of a sort key that hold the entry's index. The high bits hold its column.
const indexBits = 33
