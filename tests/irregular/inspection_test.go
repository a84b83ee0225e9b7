package irregular

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"

	"github.com/skein/skein"
	"github.com/skein/skein/internal/comm/mpi"
	"github.com/skein/skein/internal/testenv"
)

// hostMatrix is a sparse matrix in CSR format, in host memory.
type hostMatrix struct {
	starts []int
	cols   []int32
	values []int
}

func newGraph(rows int, neighbours func(i int) []int) (g hostMatrix) {
	g.starts = []int{0}
	for i := range rows {
		for _, col := range neighbours(i) {
			g.cols = append(g.cols, int32(col))
			g.values = append(g.values, 1+len(g.values)%5)
		}
		g.starts = append(g.starts, len(g.cols))
	}
	return g
}

// newMesh returns an n×n matrix with entries near the diagonal, except for farFraction of them getData random columns.
func newMesh(n int, farFraction float64, seed uint64) hostMatrix {
	random := rand.New(rand.NewPCG(seed, 0))
	return newGraph(n, func(i int) (cols []int) {
		for range random.IntN(6) {
			cols = append(cols, (i+n+random.IntN(9)-4)%n)
			if random.Float64() < farFraction {
				cols[len(cols)-1] = random.IntN(n)
			}
		}
		return cols
	})
}

func (g hostMatrix) multiply(x []int) []int {
	y := make([]int, len(g.starts)-1)
	for i := range y {
		for j := g.starts[i]; j < g.starts[i+1]; j++ {
			y[i] += g.values[j] * x[g.cols[j]]
		}
	}
	return y
}

type csrMatrix struct {
	Starts, Values vector
	Cols           skein.Buffer1[int32]
}

func (g hostMatrix) upload(q *skein.Queue) csrMatrix {
	return csrMatrix{
		newDistributedBuffer(q, g.starts),
		newDistributedBuffer(q, g.values),
		newDistributedBuffer(q, g.cols),
	}
}

type product struct {
	A    csrMatrix
	Y, X vector
}

func (k product) Run(i int) {
	sum := 0
	for j := k.A.Starts.At(i); j < k.A.Starts.At(i+1); j++ {
		sum += k.A.Values.At(j) * k.X.At(int(k.A.Cols.At(j))) // @product
	}
	k.Y.Set(i, sum)
}

func generateValues(n int) []int {
	all := make([]int, n)
	for i := range all {
		all[i] = i*i%1009 + 1
	}
	return all
}

func TestProductsMatchSequentialGo(t *testing.T) {
	runOnAllConfigurations(t, func(t *testing.T, options ...skein.Option) {
		for _, farFraction := range []float64{0, 0.02, 1} {
			const n = 3000
			g := newMesh(n, farFraction, 1)
			runProgram(t, func(q *skein.Queue) error {
				a := g.upload(q)
				expected := generateValues(n)
				x := newDistributedBuffer(q, expected)
				y := skein.NewBuffer1[int](q, n)
				for step := range 4 {
					hints := []skein.Hint{nil, nil, skein.WeightedBy(a.Starts), skein.Oversubscribe(2)}
					q.For1(y.Range(), product{a, y, x}, hints[step])
					x, y, expected = y, x, g.multiply(expected)
				}
				return checkElements(t, x.Fence(), expected)
			}, options...)
		}
	})
}

func TestLongRowsOfEveryLength(t *testing.T) {
	const n = 130
	g := newGraph(n, func(row int) (cols []int) {
		for j := range row {
			cols = append(cols, (7*row+j*j)%n)
		}
		return cols
	})
	multiply := func(g hostMatrix) error {
		return skein.Run(func(q *skein.Queue) error {
			y := skein.NewBuffer1[int](q, n)
			q.For1(y.Range(), product{g.upload(q), y, newDistributedBuffer(q, generateValues(n))})
			if err := q.Wait(); err != nil {
				return err
			}
			return checkElements(t, y.Fence(), g.multiply(generateValues(n)))
		}, skein.WithRanks(2))
	}
	if err := multiply(g); err != nil {
		t.Error(err)
	}
	g.starts[n] += 40
	expectError(t, multiply(g), fmt.Sprintf("[%d] with length %[1]d", len(g.cols)), "@product")
	g.starts[n], g.cols[g.starts[100]+21] = len(g.cols), n
	expectError(t, multiply(g), "[130] with length 130", "@product")
}

func TestOnlyGhostsAreSentAndStored(t *testing.T) {
	const n, ranks = 40000, 4
	g := newMesh(n, 0.01, 2)
	ghosts := 0
	for rank := range ranks {
		lo, hi := rank*n/ranks, (rank+1)*n/ranks
		remoteColumns := slices.DeleteFunc(slices.Clone(g.cols[g.starts[lo]:g.starts[hi]]), func(col int32) bool {
			return int(col)*ranks/n == rank
		})
		slices.Sort(remoteColumns)
		ghosts += len(slices.Compact(remoteColumns))
	}
	var sent, messages int64
	var mutex sync.Mutex
	runProgram(t, func(q *skein.Queue) error {
		a := g.upload(q)
		x := newDistributedBuffer(q, generateValues(n))
		y := skein.NewBuffer1[int](q, n)
		var stats [4]skein.Stats
		for i, launches := range [][]product{{{a, y, x}, {a, x, y}}, {}, {{a, y, x}}, {{a, y, x}}} {
			for _, k := range launches {
				q.For1(y.Range(), k)
			}
			if err := q.Wait(); err != nil {
				return err
			}
			stats[i] = q.Stats()
		}
		barrier := stats[1].SentBytes - stats[0].SentBytes
		if repeatedBytes := stats[3].SentBytes - stats[2].SentBytes; repeatedBytes != barrier {
			t.Errorf("an unchanged vector was sent again, with %d bytes", repeatedBytes-barrier)
		}
		if totalBytes := int64(8*3*n + 12*len(g.cols)); stats[3].AllocatedBytes > totalBytes/ranks*5/4 {
			t.Errorf("rank %d holds %d bytes of %d", q.Rank(), stats[3].AllocatedBytes, totalBytes)
		}
		mutex.Lock()
		defer mutex.Unlock()
		sent += stats[2].SentBytes - stats[1].SentBytes - barrier
		messages += stats[2].SentMessages - 2*stats[1].SentMessages + stats[0].SentMessages
		return nil
	}, skein.WithRanks(ranks))
	// Adjacent ranks also exchange the boundaries of their dense ranges.
	if sent < int64(8*ghosts) || sent > int64(8*ghosts*12/10) || messages > ranks*(ranks-1)+2*ranks {
		t.Errorf("a product sent %d bytes in %d messages, for %d ghosts", sent, messages, ghosts)
	}
}

type gather struct{ Out, In, From vector }

func (k gather) Run(i int) { k.Out.Set(i, k.In.At(k.From.At(i))) }

type gatherTwice gather

func (k gatherTwice) Run(i int) { k.Out.Set(i, 2*k.In.At(k.From.At(i))) }

type rotate struct {
	Out    vector
	Offset int
}

func (k rotate) Run(i int) { k.Out.Set(i, (i*7+k.Offset)%k.Out.Size()) }

func checkInspections(t *testing.T, q *skein.Queue) error {
	const n = 1000
	newVector := func(offset int) vector {
		v := skein.NewBuffer1[int](q, n)
		q.For1(v.Range(), rotate{v, offset})
		return v
	}
	out := newVector(0)
	a := newVector(1)
	b := newVector(2)
	c := newVector(3)
	expectedCount := int64(0)
	expectNewInspections := func(count int64, after string) {
		expectedCount += count
		if q.Stats().Inspections != expectedCount {
			t.Errorf("after %s, rank %d has made %d inspections, expected %d", after, q.Rank(), q.Stats().Inspections,
				expectedCount)
		}
	}
	for _, from := range []vector{b, c, b} {
		q.For1(out.Range(), gather{out, a, from})
	}
	expectNewInspections(2, "(A, B), (A, C), (A, B)")
	q.For1(out.Range(), gatherTwice{out, a, b})
	expectNewInspections(1, "a second kernel")
	q.For1(a.Range(), rotate{a, 5})
	q.For1(out.Range(), gather{out, a, b})
	q.For1(a.Range(), rotate{a, 6}, skein.Unsplit())
	q.For1(out.Range(), gather{out, a, b})
	expectNewInspections(0, "writing A")
	for offset := range 20 {
		q.For1(b.Range(), rotate{b, offset})
		q.For1(out.Range(), gather{out, a, b})
		if offset == 0 {
			expectNewInspections(1, "writing B")
		}
	}
	expectNewInspections(2, "indices that keep changing")
	for range 3 {
		q.For1(out.Range(), gather{out, a, b})
	}
	expectNewInspections(1, "indices that stopped changing")
	expected := make([]int, n)
	for i := range expected {
		expected[i] = ((i*7+19)%n*7 + 6) % n
	}
	return checkElements(t, out.Fence(), expected)
}

func TestInspectionsAreCounted(t *testing.T) {
	runProgram(t, func(q *skein.Queue) error { return checkInspections(t, q) }, skein.WithRanks(3))
}

func TestUnderMPI(t *testing.T) {
	if _, launched := mpi.DetectLauncher(); !launched {
		testenv.EachMPI(t, func(t *testing.T, m testenv.MPI) { m.Relaunch(t, 3, "TestUnderMPI") })
		return
	}
	runProgram(t, func(q *skein.Queue) error {
		return errors.Join(checkInspections(t, q), checkUpdates(t, q, 0.05), checkPermutation(t, q))
	})
}

func TestSchedulesAreFreedWithTheirBuffers(t *testing.T) {
	const n = 20000
	runProgram(t, func(q *skein.Queue) error {
		x := newDistributedBuffer(q, generateValues(n))
		y := skein.NewBuffer1[int](q, n)
		allocatedBytes := int64(0)
		for round := range 4 {
			a := newMesh(n, 0.05, 3).upload(q)
			q.For1(y.Range(), product{a, y, x})
			q.For1(y.Range(), product{a, y, x})
			a.Starts.Release()
			a.Cols.Release()
			a.Values.Release()
			if err := q.Wait(); err != nil {
				return err
			}
			allocatedBytes = q.Stats().AllocatedBytes
			if allocatedBytes > 8*n+4096 || q.Stats().Inspections != int64(round+1) {
				t.Errorf("rank %d holds %d bytes after %d inspections", q.Rank(), allocatedBytes, q.Stats().Inspections)
			}
		}
		return nil
	}, skein.WithRanks(2))
}

type featureProduct struct {
	A       csrMatrix
	Out, In skein.Buffer2[int]
}

func (k featureProduct) Run(i, f int) {
	sum := 0
	for j := k.A.Starts.At(i); j < k.A.Starts.At(i+1); j++ {
		sum += k.A.Values.At(j) * k.In.At(int(k.A.Cols.At(j)), f)
	}
	k.Out.Set(i, f, sum)
}

type fillFeatures struct{ Out skein.Buffer2[int] }

func (k fillFeatures) Run(i, f int) { k.Out.Set(i, f, (i*i%1009+1)*(f+1)) }

func TestWholeRowsAreGathered(t *testing.T) {
	const n, width = 900, 6
	g := newMesh(n, 0.05, 4)
	var expected []int
	for _, sum := range g.multiply(generateValues(n)) {
		for f := range width {
			expected = append(expected, sum*(f+1))
		}
	}
	runOnAllConfigurations(t, func(t *testing.T, options ...skein.Option) {
		runProgram(t, func(q *skein.Queue) (err error) {
			k := featureProduct{g.upload(q), skein.NewBuffer2[int](q, n, width), skein.NewBuffer2[int](q, n, width)}
			for _, axis := range []int{0, 1} {
				q.For2(k.In.Range(), fillFeatures{k.In}, skein.SplitAxes(axis))
				q.For2(k.Out.Range(), k)
				err = errors.Join(err, checkElements(t, k.Out.Fence(), expected))
			}
			return err
		}, options...)
	})
}

type cell struct {
	Weight float32
	Nodes  [3]int16
	Live   bool
}

// mixedIndirection takes indices from a struct field, a double indirection, a guarded load, a hash, a descending loop
// and a buffer that it writes.
type mixedIndirection struct {
	Out, A, B, C, Next, Local vector
	Cells                     skein.Buffer1[cell]
	Seed                      int
}

func computeMixedIndirection(i, seed int, c cell, a, b, cc, next func(int) int) int {
	sum := cc((i^seed)%700) + b(next(next(i)))
	for j := int(c.Nodes[1]) % 3; j >= 0 && c.Live; j-- {
		if node := int(c.Nodes[j]); node >= 0 {
			sum += a(node)
		}
	}
	return sum
}

func (k mixedIndirection) Run(i int) {
	c := k.Cells.At(i)
	sum := k.C.At((i^k.Seed)%700) + k.B.At(k.Next.At(k.Next.At(i)))
	for j := int(c.Nodes[1]) % 3; j >= 0 && c.Live; j-- {
		if node := int(c.Nodes[j]); node >= 0 {
			sum += k.A.At(node)
		}
	}
	k.Local.Set(i, k.Local.At(i)+3)
	k.Out.Set(i, sum+k.A.At(i)+k.B.At(k.Local.At(i)))
}

func TestMixedIndirectIndices(t *testing.T) {
	const n = 700
	random := rand.New(rand.NewPCG(5, 0))
	cells := make([]cell, n)
	next := make([]int, n)
	data := generateValues(n)
	for i := range cells {
		cells[i] = cell{1, [3]int16{int16(i), int16(random.IntN(n)), int16(random.IntN(40) - 5)}, i%7 > 0}
		next[i] = (i + random.IntN(5)) % n
	}
	getData := func(i int) int { return data[i] }
	getNext := func(i int) int { return next[i] }
	runOnAllConfigurations(t, func(t *testing.T, options ...skein.Option) {
		runProgram(t, func(q *skein.Queue) (err error) {
			k := mixedIndirection{
				skein.NewBuffer1[int](q, n),
				newDistributedBuffer(q, data),
				newDistributedBuffer(q, data),
				newDistributedBuffer(q, data),
				newDistributedBuffer(q, next),
				skein.NewBuffer1[int](q, n),
				newDistributedBuffer(q, cells),
				0,
			}
			for step, seed := range []int{64, 3} {
				k.Seed = seed
				q.For1(k.Out.Range(), k)
				expected := make([]int, n)
				for i := range expected {
					expected[i] = computeMixedIndirection(i, seed, cells[i], getData, getData, getData, getNext) +
						data[i] + data[3*step+3]
				}
				err = errors.Join(err, checkElements(t, k.Out.Fence(), expected))
			}
			return err
		}, options...)
	})
}

func TestInvalidIndicesReportSourceLine(t *testing.T) {
	runOnAllConfigurations(t, func(t *testing.T, options ...skein.Option) {
		for expected, corrupt := range map[string]func(hostMatrix){
			"[-7] with length 500": func(g hostMatrix) { g.cols[600] = -7 },
			"index out of range":   func(g hostMatrix) { g.starts[300] = 1 << 59 },
		} {
			g := newMesh(500, 0.05, 6)
			corrupt(g)
			expectError(t, skein.Run(func(q *skein.Queue) error {
				y := skein.NewBuffer1[int](q, 500)
				q.For1(y.Range(), product{g.upload(q), y, newDistributedBuffer(q, generateValues(500))})
				return nil
			}, options...), expected, "@product")
		}
	})
}
