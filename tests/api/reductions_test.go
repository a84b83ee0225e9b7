package api

import (
	"fmt"
	"math"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/skein/skein"
	"github.com/skein/skein/internal/testenv"
)

type statistics[T skein.Real] struct {
	In  skein.Buffer2[T]
	All [3]skein.Reduction[T]
}

func (k statistics[T]) Run(y, x int) {
	for _, r := range k.All {
		r.Combine(k.In.At(y, max(x-1, 0)))
	}
}

// computeStatistics returns the sum, minimum and maximum of the statistics kernel over data, and checks that all ranks
// agree.
func computeStatistics[T skein.Real](t *testing.T, data []T, rowCount, rankCount int, options ...skein.Option) [3]T {
	t.Helper()
	results := make([][3]T, rankCount)
	runProgram(t, func(q *skein.Queue) (err error) {
		in := skein.Buffer2From(q, data, rowCount, len(data)/rowCount)
		s := [3]skein.Scalar[T]{skein.NewScalar[T](q), skein.NewScalar[T](q), skein.NewScalar[T](q)}
		// The second reduction overwrites the first, whose messages may still be in flight.
		for range 2 {
			q.For2(in.Range(), statistics[T]{in,
				[3]skein.Reduction[T]{skein.Sum(s[0]), skein.Min(s[1]), skein.Max(s[2])}})
		}
		for i := 0; i < len(s) && err == nil; i++ {
			results[q.Rank()][i], err = s[i].Fence().Wait()
		}
		return err
	}, append(options, skein.WithRanks(rankCount), skein.WithMessageDelay(time.Millisecond, 1))...)
	for _, r := range results {
		if fmt.Sprint(r) != fmt.Sprint(results[0]) {
			t.Errorf("ranks disagree: %v", results)
		}
	}
	return results[0]
}

type level int8

func TestReductionsOfEmptyRangesAndSpecialValues(t *testing.T) {
	testenv.EachBackend(t, func(t *testing.T, _ testenv.Backend) {
		actual := fmt.Sprint(
			computeStatistics(t, []float32{}, 1, 2), computeStatistics(t, []level{}, 1, 1),
			computeStatistics(t, []uint64{}, 1, 1),
			computeStatistics(t, []float64{0, math.Copysign(0, -1), 0}, 3, 5),
			computeStatistics(t, []float64{1, math.NaN(), 2}, 3, 2),
			computeStatistics(t, []level{-100, -100, -3}, 3, 1), computeStatistics(t, []uint64{7}, 1, 3))
		expected := "[0 +Inf -Inf] [0 127 -128] [0 18446744073709551615 0] [0 -0 0] [NaN NaN NaN] [53 -100 -3] [7 7 7]"
		if actual != expected {
			t.Errorf("got  %s\nwant %s", actual, expected)
		}
	})
}

func TestFloatSumDependsOnlyOnRangeAndPartition(t *testing.T) {
	r := rand.New(rand.NewPCG(5, 6))
	for _, size := range [][2]int{{1, 70_001}, {333, 517}, {5000, 3}} {
		data, exact := make([]float32, size[0]*size[1]), 0.0
		for i := range data {
			data[i] = r.Float32()
			exact += float64(data[i-min(i%size[1], 1)])
		}
		var first [3]float32
		testenv.EachBackend(t, func(t *testing.T, b testenv.Backend) {
			for _, threads := range []int{1, 3} {
				actual := computeStatistics(t, data, size[0], 3, skein.WithThreads(threads),
					skein.WithDevices(strings.Split(b.Devices(2), ",")...))
				if first == [3]float32{} {
					first = actual
				}
				if actual != first || math.Abs(float64(actual[0])/exact-1) > 1e-6 {
					t.Errorf("size %v: got %v, and before %v; the exact sum is %v", size, actual, first, exact)
				}
			}
		})
	}
}

type spiral struct {
	Sum   skein.Reduction[complex64]
	Scale skein.Scalar[complex64]
}

func (k spiral) Run(i int) { k.Sum.Combine(complex(float32(i), 1) * (k.Scale.Get() + 1)) }

type tally struct{ Items skein.Reduction[int] }

func (k tally) Run(i int) { k.Items.Combine(1 + i>>32) }

func TestComplexSumIsReadByLaterKernel(t *testing.T) {
	testenv.EachBackend(t, func(t *testing.T, _ testenv.Backend) {
		runProgram(t, func(q *skein.Queue) error {
			a, b := skein.NewScalar[complex64](q), skein.NewScalar[complex64](q)
			q.For1(skein.Span(0, 4), spiral{skein.Sum(a), b})
			q.For1(skein.Span(-50, 50), spiral{skein.Sum(b), a})
			actual, err := b.Fence().Wait()
			if expected := (-50 + 100i) * complex64(7+4i); actual != expected {
				t.Errorf("got %v, want %v", actual, expected)
			}
			return err
		}, skein.WithRanks(3))
	})
}

func TestOverFourBillionItems(t *testing.T) {
	testenv.EachBackend(t, func(t *testing.T, b testenv.Backend) {
		items := skein.Span(1<<32-1000, 1<<32+5)
		if b == testenv.CPU || b == testenv.CUDA {
			items.Lo = 0
		}
		runProgram(t, func(q *skein.Queue) error {
			n := skein.NewScalar[int](q)
			q.For1(items, tally{skein.Sum(n)})
			actual, err := n.Fence().Wait()
			if actual != items.Len()+5 {
				t.Errorf("got %d for %v", actual, items)
			}
			return err
		})
	})
}
