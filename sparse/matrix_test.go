package sparse

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/skein/skein"
	"github.com/skein/skein/internal/testenv"
)

// newSkewedMatrix returns a matrix with some empty rows and one row that contains most of the entries.
func newSkewedMatrix(t *testing.T, r *rand.Rand, rows, cols int) *CSR[float64] {
	var entries []Entry[float64]
	for n := range rows * cols / 8 {
		entries = append(entries, Entry[float64]{[]int32{int32(rows / 3), r.Int32N(int32(rows))}[n%4/3],
			r.Int32N(int32(cols)), r.NormFloat64()})
	}
	a, err := NewCSR(rows, cols, entries)
	if err != nil {
		t.Fatal(err)
	}
	return a
}

func TestMultiplyIsBitwiseIdenticalToSequentialGo(t *testing.T) {
	testenv.EachBackend(t, func(t *testing.T, b testenv.Backend) {
		r := rand.New(rand.NewPCG(1, 2))
		for i, size := range [][2]int{{60, 45}, {40, 300}, {2, 50}, {90, 7}, {3, 1}, {0, 4}, {5, 0}} {
			host := newSkewedMatrix(t, r, size[0], size[1])
			x := make([]float64, size[1])
			expected := make([]float64, size[0])
			for j := range x {
				x[j] = r.NormFloat64()
			}
			for i, row := range convertToDense(host) {
				for j, value := range row {
					expected[i] += float64(value * x[j])
				}
			}
			err := skein.Run(func(q *skein.Queue) error {
				a, err := Distribute(q, host)
				if err != nil {
					return err
				}
				y := skein.NewBuffer1[float64](q, a.Rows)
				a.Multiply(q, y, skein.Buffer1From(q, x))
				a.Release()
				actual, err := y.Fence().Wait()
				if err == nil && !slices.Equal(actual, expected) {
					t.Errorf("%v on %d ranks gave %v, want %v", size, q.Ranks(), actual, expected)
				}
				return err
			}, skein.WithRanks(1+i%4), skein.WithDevices(b.Devices(1+i%2)))
			if err != nil {
				t.Errorf("%v: %v", size, err)
			}
		}
	})
}

func TestUsageErrors(t *testing.T) {
	newProgram := func(rows int, fill func(rank, i int, row *Row[int])) func(*skein.Queue) error {
		return func(q *skein.Queue) error {
			a, err := Generate(q, rows, 3, func(i int, row *Row[int]) { fill(q.Rank(), i, row) })
			if err == nil {
				a.Multiply(q, skein.NewBuffer1[int](q, rows), skein.NewBuffer1[int](q, 4))
			}
			return err
		}
	}
	for expected, program := range map[string]func(*skein.Queue) error{
		"not -1 × 3":              newProgram(-1, nil),
		"(3, 3) lies outside":     newProgram(4, func(_, i int, row *Row[int]) { row.Add(i, 1) }),
		"and 3 in x, not 2 and 4": newProgram(2, func(int, int, *Row[int]) {}),
		"must be the same at each call": newProgram(40, func(rank, _ int, row *Row[int]) {
			for col := range 1 + 2*rank {
				row.Add(col, 1)
			}
		}),
	} {
		if err := skein.Run(program, skein.WithRanks(2), skein.WithDevices("go")); err == nil ||
			!strings.Contains(err.Error(), expected) {
			t.Errorf("got %v, want %q", err, expected)
		}
	}
}

func TestRankStoresOwnedRowsAndSendsOnlyGhostElements(t *testing.T) {
	const side, rows, rankCount, productCount = 40, 40 * 40 * 40, 4, 10
	err := skein.Run(func(q *skein.Queue) error {
		a, err := Generate(q, rows, rows, func(i int, row *Row[float64]) {
			for _, offset := range []int{0, 1, -1, side, -side, side * side, -side * side} {
				row.Add((i+offset+rows)%rows, 1)
			}
		})
		if err != nil {
			return err
		}
		x, y := skein.NewBuffer1[float64](q, rows), skein.NewBuffer1[float64](q, rows)
		var sent [2]int64
		for phase := range sent {
			for range productCount {
				a.Multiply(q, y, x)
				x, y = y, x
			}
			err, sent[phase] = q.Wait(), q.Stats().SentBytes
		}
		const totalBytes, ghostBytes = rows * (7*12 + 3*8), 2 * side * side * 8
		peakBytes, bytesPerProduct := q.Stats().PeakAllocatedBytes, (sent[1]-sent[0])/productCount
		if peakBytes > totalBytes/rankCount*5/4 || bytesPerProduct < ghostBytes || bytesPerProduct > ghostBytes*6/5 {
			t.Errorf("rank %d held %d of %d bytes, and sent %d for %d bytes of ghosts", q.Rank(), peakBytes, totalBytes,
				bytesPerProduct, ghostBytes)
		}
		return err
	}, skein.WithRanks(rankCount), skein.WithDevices("cpu"), skein.WithCacheDir(testenv.CacheDir()))
	if err != nil {
		t.Fatal(err)
	}
}
