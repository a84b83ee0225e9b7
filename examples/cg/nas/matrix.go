// Package nas implements the conjugate gradient benchmark of the NAS Parallel Benchmarks, which estimates an eigenvalue
// of a random sparse matrix by inverse iteration.
package nas

import (
	"math"
	"math/bits"
	"slices"

	"github.com/skein/skein"
	"github.com/skein/skein/sparse"
)

// Class is a problem size with its published reference value, Zeta.
type Class struct {
	Rows, Draws, Iterations int
	Shift, Zeta             float64
}

// Classes maps each class name to its parameters.
var Classes = map[string]Class{
	"S": {1400, 7, 15, 10, 8.5971775078648},
	"W": {7000, 8, 15, 12, 10.362595087124},
	"A": {14000, 11, 15, 20, 17.130235054029},
	"B": {75000, 13, 75, 60, 22.712745482631},
	"C": {150000, 15, 75, 110, 28.973605592845},
}

// Verifies reports whether zeta is within the benchmark's relative tolerance, 1e-10, of c.Zeta.
func (c Class) Verifies(zeta float64) bool { return math.Abs(zeta-c.Zeta) <= 1e-10*c.Zeta }

// randomGenerator is the benchmark's linear congruential generator.
type randomGenerator uint64

func (r *randomGenerator) next() float64 {
	*r = *r * 1220703125 % (1 << 46)
	return float64(*r) / (1 << 46)
}

// generateVectors returns the random vectors v as the rows of a matrix.
func (c Class) generateVectors() (*sparse.CSR[float64], error) {
	r, positions := randomGenerator(314159265), float64(int(1)<<bits.Len(uint(c.Rows-1)))
	r.next()
	var entries []sparse.Entry[float64]
	for i := range int32(c.Rows) {
		first := len(entries)
		findColumn := func(col int32) int {
			return slices.IndexFunc(entries[first:], func(e sparse.Entry[float64]) bool { return e.Col == col })
		}
		for len(entries) < first+c.Draws {
			if value, col := r.next(), int32(positions*r.next()); int(col) < c.Rows && findColumn(col) < 0 {
				entries = append(entries, sparse.Entry[float64]{Row: i, Col: col, Value: value})
			}
		}
		if diagonalIndex := findColumn(i); diagonalIndex >= 0 {
			entries[first+diagonalIndex].Value = 0.5
		} else {
			entries = append(entries, sparse.Entry[float64]{Row: i, Col: i, Value: 0.5})
		}
	}
	return sparse.NewCSR(c.Rows, c.Rows, entries)
}

// Matrix returns Σ ω·v·vᵀ + (0.1 − shift)·I. The vectors v are small relative to the matrix, so every rank generates
// all of them.
func (c Class) Matrix(q *skein.Queue) (sparse.Matrix[float64], error) {
	vectors, err := c.generateVectors()
	if err != nil {
		return sparse.Matrix[float64]{}, err
	}
	weighted, omega, ratio := vectors.Transpose(), make([]float64, c.Rows), math.Pow(0.1, 1/float64(c.Rows))
	for i, w := 0, 1.0; i < c.Rows; i, w = i+1, w*ratio {
		omega[i] = w
	}
	for j, v := range weighted.Columns {
		weighted.Values[j] *= omega[v]
	}
	return sparse.Generate(q, c.Rows, c.Rows, func(i int, row *sparse.Row[float64]) {
		row.Add(i, 0.1-c.Shift)
		vectorIndices, factors := weighted.Row(i)
		for n, v := range vectorIndices {
			columns, values := vectors.Row(int(v))
			for j, col := range columns {
				row.Add(int(col), factors[n]*values[j])
			}
		}
	})
}
