package sparse

import (
	"fmt"

	"github.com/skein/skein"
)

// Distribute calls [Generate] with the rows of a, which must be identical on every rank. It retains no reference to a.
func Distribute[T skein.Number](q *skein.Queue, a *CSR[T]) (Matrix[T], error) {
	defer q.SetCallSite(skein.Caller())()
	return Generate(q, a.Rows, a.Cols, func(i int, row *Row[T]) {
		columns, values := a.Row(i)
		for j, col := range columns {
			row.Add(int(col), values[j])
		}
	})
}

// Generate builds a rows × cols matrix whose row i is produced by fill, and waits for q. No rank stores the entries of
// another rank's rows.
//
// Host tasks call fill twice per row, possibly on different ranks: once to count the entries and once to store them.
// fill must add the same columns in both calls.
func Generate[T skein.Number](q *skein.Queue, rows, cols int, fill func(i int, row *Row[T])) (Matrix[T], error) {
	defer q.SetCallSite(skein.Caller())()
	if err := checkSize(rows, cols); err != nil {
		q.Fail(err)
		return Matrix[T]{}, q.Wait()
	}
	g := generator[T]{rows, cols, fill}
	starts, err := g.computeRowStarts(q)
	if err != nil {
		return Matrix[T]{}, err
	}
	a := Matrix[T]{rows, cols, skein.NewBuffer1[int](q, rows+1).Named("row starts"),
		skein.NewBuffer1[int32](q, starts[rows]).Named("columns"), skein.NewBuffer1[T](q, starts[rows]).Named("values")}
	startsOut := a.Starts.Overwrite(skein.OneToOne())
	q.Host1(a.Starts.Range(), func(t *skein.Task, chunk skein.Range1) error {
		copy(startsOut.In(t).Row(), starts[chunk.Lo:])
		return nil
	}, startsOut, skein.Name("storing row starts"))
	g.storeEntries(q, a, starts)
	return a, q.Wait()
}

type generator[T skein.Number] struct {
	rows, cols int
	fill       func(int, *Row[T])
}

func (g generator[T]) forEachRow(chunk skein.Range1, visit func(*Row[T])) error {
	row := Row[T]{rows: g.rows, cols: g.cols}
	for row.index = chunk.Lo; row.index < chunk.Hi && row.err == nil; row.index++ {
		row.columns, row.values = row.columns[:0], row.values[:0]
		g.fill(row.index, &row)
		row.sortAndMerge()
		visit(&row)
	}
	return row.err
}

// computeRowStarts returns the g.rows+1 row offsets on every rank.
func (g generator[T]) computeRowStarts(q *skein.Queue) ([]int, error) {
	lengths := skein.NewBuffer1[int32](q, g.rows)
	defer lengths.Release()
	out := lengths.Overwrite(skein.OneToOne())
	q.Host1(lengths.Range(), func(t *skein.Task, chunk skein.Range1) error {
		localLengths := out.In(t).Row()
		return g.forEachRow(chunk, func(row *Row[T]) { localLengths[row.index-chunk.Lo] = int32(len(row.columns)) })
	}, out, skein.Name("counting a matrix's entries"))
	allLengths, err := lengths.Fence().Wait()
	starts := make([]int, len(allLengths)+1)
	for i, length := range allLengths {
		starts[i+1] = starts[i] + int(length)
	}
	return starts, err
}

func (g generator[T]) storeEntries(q *skein.Queue, a Matrix[T], starts []int) {
	entries := skein.MapFunc(func(rows skein.Range1) []skein.Range1 {
		return []skein.Range1{skein.Span(starts[rows.Lo], starts[rows.Hi])}
	})
	columnsOut, valuesOut := a.Columns.Overwrite(entries), a.Values.Overwrite(entries)
	q.Host1(skein.Span(0, g.rows), func(t *skein.Task, chunk skein.Range1) error {
		columns, values := columnsOut.In(t).Row(), valuesOut.In(t).Row()
		return g.forEachRow(chunk, func(row *Row[T]) {
			if expectedCount := starts[row.index+1] - starts[row.index]; len(row.columns) == expectedCount {
				columns, values = columns[copy(columns, row.columns):], values[copy(values, row.values):]
			} else if row.err == nil {
				row.err = fmt.Errorf("row %d had %d entries, and now has %d; a row must be the same at each call and on every rank",
					row.index, expectedCount, len(row.columns))
			}
		})
	}, columnsOut, valuesOut, a.ByEntries(), skein.Name("storing a matrix's entries"))
}
