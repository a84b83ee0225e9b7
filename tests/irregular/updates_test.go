package irregular

import (
	"errors"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/skein/skein"
)

// push scatters each row's value to its columns, with every atomic operator and several element types.
type push struct {
	A           csrMatrix
	X, Sums     vector
	Minima      skein.Buffer1[float32]
	Maxima      skein.Buffer1[int8]
	Halves      skein.Buffer2[float64]
	ComplexSums skein.Buffer1[complex64]
	Counts      skein.Buffer1[uint16]
}

func (k push) Run(i int) {
	x := k.X.At(i)
	for j := k.A.Starts.At(i); j < k.A.Starts.At(i+1); j++ {
		to := int(k.A.Cols.At(j))
		k.Sums.Add(to, x*k.A.Values.At(j))
		k.Minima.Min(to, float32(x-500))
		k.Maxima.Max(to, int8(x))
		k.Halves.Add(to, j%2, float64(x)/2)
		k.ComplexSums.Add(to, complex(1, float32(x)))
	}
	k.Sums.Add(i, 1)
	k.Counts.Add(int(math.Sqrt(float64(x)))%5, 300)
}

func checkUpdates(t *testing.T, q *skein.Queue, farFraction float64) error {
	const n = 2000
	g := newMesh(n, farFraction, 7)
	x := generateValues(n)
	sums := generateValues(n)
	minima := make([]float32, n)
	maxima := slices.Repeat([]int8{-100}, n)
	halves := make([]float64, 2*n)
	complexSums := make([]complex64, n)
	counts := make([]uint16, 5)
	k := push{
		g.upload(q), newDistributedBuffer(q, x), newDistributedBuffer(q, sums), skein.NewBuffer1[float32](q, n),
		skein.Buffer1From(q, maxima), skein.NewBuffer2[float64](q, n, 2), skein.NewBuffer1[complex64](q, n),
		skein.NewBuffer1[uint16](q, 5),
	}
	var err error
	for range 2 {
		q.For1(k.X.Range(), k)
		for i := range n {
			for j := g.starts[i]; j < g.starts[i+1]; j++ {
				to := int(g.cols[j])
				sums[to] += x[i] * g.values[j]
				minima[to] = min(minima[to], float32(x[i]-500))
				maxima[to] = max(maxima[to], int8(x[i]))
				halves[2*to+j%2] += float64(x[i]) / 2
				complexSums[to] += complex(1, float32(x[i]))
			}
			sums[i]++
			counts[int(math.Sqrt(float64(x[i])))%5] += 300
		}
		y := skein.NewBuffer1[int](q, n)
		q.For1(y.Range(), product{k.A, y, k.Sums})
		err = errors.Join(err, checkElements(t, y.Fence(), g.multiply(sums)))
	}
	return errors.Join(err, checkElements(t, k.Sums.Fence(), sums), checkElements(t, k.Minima.Fence(), minima),
		checkElements(t, k.Maxima.Fence(), maxima),
		checkElements(t, k.Halves.Fence(), halves), checkElements(t, k.ComplexSums.Fence(), complexSums),
		checkElements(t, k.Counts.Fence(), counts))
}

func TestUpdatesMatchSequentialGo(t *testing.T) {
	runOnAllConfigurations(t, func(t *testing.T, options ...skein.Option) {
		for _, farFraction := range []float64{0.03, 1} {
			runProgram(t, func(q *skein.Queue) error { return checkUpdates(t, q, farFraction) },
				append(options, skein.WithThreads(2))...)
		}
	})
}

// histogram updates one large array and two that are small relative to its range. Even and Odd alias one buffer.
type histogram struct {
	Keys, Large skein.Buffer1[int32]
	Even, Odd   skein.Buffer1[uint16]
	Minima      skein.Buffer2[float64]
}

func (k histogram) Run(i int) {
	key, counts := int(k.Keys.At(i)), k.Even
	if i%2 == 1 {
		counts = k.Odd
	}
	counts.Add(key%50, 3)
	k.Minima.Min(key%3, key%7, float64(-i))
	k.Large.Add(key, 1)
}

func TestConcurrentUpdatesOfSmallArrays(t *testing.T) {
	const n = 400_000
	keys := make([]int32, n)
	large := make([]int32, n)
	counts := make([]uint16, 60)
	minima := make([]float64, 3*7)
	for i := range keys {
		key := i * i % 1009
		keys[i] = int32(key)
		large[key] += 3
		counts[key%50] += 9
		minima[key%3*7+key%7] = float64(-i)
	}
	for _, ranks := range []int{1, 2} {
		runProgram(t, func(q *skein.Queue) error {
			aliased := skein.NewBuffer1[uint16](q, len(counts))
			k := histogram{
				newDistributedBuffer(q, keys),
				skein.NewBuffer1[int32](q, n),
				aliased,
				aliased,
				skein.NewBuffer2[float64](q, 3, 7),
			}
			for range 3 {
				q.For1(k.Keys.Range(), k)
			}
			return errors.Join(checkElements(t, aliased.Fence(), counts), checkElements(t, k.Minima.Fence(), minima),
				checkElements(t, k.Large.Fence(), large))
		}, skein.WithRanks(ranks), skein.WithThreads(3), skein.WithLogLevel("error"))
	}
}

type deposit struct{ Out, Local skein.Buffer2[int32] }

func (k deposit) Run(y, x int) {
	k.Out.Add(y, x, 1)
	k.Out.Add(y+1, x+1, int32(x))
	k.Local.Add(y, x, int32(y))
}

func TestUpdatesAtAffineIndices(t *testing.T) {
	const n = 40
	out := make([]int32, n*n)
	local := make([]int32, n*n)
	for i := range n * n {
		if y, x := i/n, i%n; y < n-1 && x < n-1 {
			out[i], out[i+n+1], local[i] = out[i]+2, out[i+n+1]+2*int32(x), 2*int32(y)
		}
	}
	runOnAllConfigurations(t, func(t *testing.T, options ...skein.Option) {
		runProgram(t, func(q *skein.Queue) error {
			k := deposit{skein.NewBuffer2[int32](q, n, n), skein.NewBuffer2[int32](q, n, n)}
			q.For2(skein.Rect(skein.Span(0, n-1), skein.Span(0, n-1)), k)
			q.For2(skein.Rect(skein.Span(0, n-1), skein.Span(0, n-1)), k, skein.Unsplit())
			return errors.Join(checkElements(t, k.Out.Fence(), out), checkElements(t, k.Local.Fence(), local))
		}, options...)
	})
}

type signedZeroUpdates struct{ Sum, Minima skein.Buffer1[float64] }

func (k signedZeroUpdates) Run(i int) {
	k.Sum.Add(i/8*2, math.Copysign(0, -1))
	k.Minima.Min(i/8, [...]float64{math.Copysign(0, -1), math.NaN(), 0, 1}[i/8])
}

func TestUpdatesPreserveSignedZeroAndNaN(t *testing.T) {
	runOnAllConfigurations(t, func(t *testing.T, options ...skein.Option) {
		runProgram(t, func(q *skein.Queue) error {
			k := signedZeroUpdates{
				skein.Buffer1From(q, slices.Repeat([]float64{math.Copysign(0, -1)}, 8)),
				skein.NewBuffer1[float64](q, 4),
			}
			q.For1(skein.Span(0, 32), k)
			sums, _ := k.Sum.Fence().Wait()
			minima, err := k.Minima.Fence().Wait()
			if err == nil && (slices.ContainsFunc(sums, func(v float64) bool { return !math.Signbit(v) }) ||
				!math.Signbit(minima[0]) || !math.IsNaN(minima[1]) || math.Signbit(minima[2]) || minima[3] != 0) {
				t.Errorf("sums are %v and minima are %v", sums, minima)
			}
			return err
		}, options...)
	})
}

type addAndRead struct{ Out, In vector }

func (k addAndRead) Run(i int) {
	k.Out.Add(i/2, 1) // @add
	_ = k.In.At(i)    // @read
}

type addStructs struct{ Out skein.Buffer1[cell] }

func (k addStructs) Run(i int) {
	k.Out.Add(i, cell{}) // @structs
}

func TestInvalidUpdatesAreRejected(t *testing.T) {
	expectError(t, skein.Run(func(q *skein.Queue) error {
		v := skein.NewBuffer1[int](q, 10)
		q.For1(v.Range(), addAndRead{v, v})
		return nil
	}), "@add", "@read", "second buffer")
	expectError(t, skein.Run(func(q *skein.Queue) error {
		q.For1(skein.Span(0, 1), addStructs{skein.NewBuffer1[cell](q, 1)})
		return nil
	}), "@structs", "integers or floats")
	expectError(t, skein.Run(func(q *skein.Queue) error {
		skein.NewBuffer1[int](q, 10).Add(0, 1)
		return nil
	}), "are for kernels")
}

type scatter struct{ Out, To, Keep vector }

func (k scatter) Run(i int) {
	if to := k.To.At(i); k.Keep.At(i) != 0 {
		k.Out.Set(to, k.Out.At(to)+i) // @scatter
	}
}

type scatter2D struct {
	Out        skein.Buffer2[int16]
	Rows, Cols vector
}

func (k scatter2D) Run(i int) { k.Out.Set(k.Rows.At(i), k.Cols.At(i), int16(i)) }

type fillRows struct{ A csrMatrix }

func (k fillRows) Run(i int) {
	for j := k.A.Starts.At(i); j < k.A.Starts.At(i+1); j++ {
		k.A.Values.Set(j, i)
	}
}

func checkPermutation(t *testing.T, q *skein.Queue) error {
	const n, side = 900, 30
	g := newMesh(n, 0, 8)
	to := rand.New(rand.NewPCG(9, 0)).Perm(n)
	keep := generateValues(n)
	out := generateValues(n)
	scattered := make([]int16, n)
	ys := make([]int, n/3)
	xs := make([]int, n/3)
	for i := range ys {
		ys[i] = to[i] / side
		xs[i] = to[i] % side
		scattered[to[i]] = int16(i)
	}
	for i := range to {
		keep[i] %= 5
		if keep[i] == 0 {
			to[i] = 0
		} else {
			out[to[i]] += 2 * i
		}
		for j := g.starts[i]; j < g.starts[i+1]; j++ {
			g.values[j] = i
		}
	}
	k := scatter{newDistributedBuffer(q, generateValues(n)), newDistributedBuffer(q, to), newDistributedBuffer(q, keep)}
	q.For1(k.To.Range(), k)
	q.For1(k.To.Range(), k, skein.NoCollisions())
	p := scatter2D{skein.NewBuffer2[int16](q, side, side), newDistributedBuffer(q, ys), newDistributedBuffer(q, xs)}
	q.For1(p.Rows.Range(), p)
	f := fillRows{csrMatrix{
		Starts: newDistributedBuffer(q, g.starts),
		Values: skein.NewBuffer1[int](q, len(g.values)),
		Cols:   newDistributedBuffer(q, g.cols),
	}}
	q.For1(skein.Span(0, n), f)
	return errors.Join(checkElements(t, k.Out.Fence(), out), checkElements(t, p.Out.Fence(), scattered),
		checkElements(t, f.A.Values.Fence(), g.values))
}

func TestIndirectSets(t *testing.T) {
	runOnAllConfigurations(t, func(t *testing.T, options ...skein.Option) {
		runProgram(t, func(q *skein.Queue) error { return checkPermutation(t, q) }, options...)
	})
}

func TestWriteConflictsAreDetectedAfterIndexChange(t *testing.T) {
	const n = 100
	runOnAllConfigurations(t, func(t *testing.T, options ...skein.Option) {
		expectError(t, skein.Run(func(q *skein.Queue) error {
			k := scatter{
				skein.NewBuffer1[int](q, n),
				skein.NewBuffer1[int](q, n),
				newDistributedBuffer(q, generateValues(n)),
			}
			for offset := range 12 {
				q.For1(k.To.Range(), rotate{k.To, offset})
				q.For1(k.To.Range(), k)
			}
			if err := q.Wait(); err != nil {
				t.Errorf("distinct indices: unexpected error %v", err)
			}
			q.For1(skein.Span(90, 91), rotate{k.To, 2})
			q.For1(k.To.Range(), k)
			return nil
		}, options...), "@scatter", "item [3] collides", "item [90]", "element [32]")
	})
}
