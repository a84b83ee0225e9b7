package random

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/skein/skein"
	"github.com/skein/skein/internal/testenv"
)

// indirectMachine runs an indirect program: on Skein, or as sequential Go.
type indirectMachine[V vector] interface {
	newVector(data []int) V
	// launch runs kernel over items, and reports whether the program continues.
	launch(items skein.Range1, kernel skein.Kernel1) bool
	record(V)
}

// drawIndices returns count indices in [0, count). Half of the results contain duplicates, which make Set calls race.
func drawIndices(r *rand.Rand, count int) []int {
	indices := r.Perm(count)
	switch shift := r.IntN(count); r.IntN(6) {
	case 0:
		for i := range indices {
			indices[i] = r.IntN(count)
		}
	case 1:
		for i := range indices {
			indices[i] = (i + shift) % count
		}
	case 2, 3:
		indices[1+r.IntN(8)] = indices[0]
	}
	return indices
}

// runIndirectProgram launches two kernels repeatedly, and changes their fields and buffers in between.
func runIndirectProgram[V vector](m indirectMachine[V], seed uint64) {
	const maxFirst = 40
	r := rand.New(rand.NewPCG(seed, 5))
	itemCount := 1 + r.IntN(200)
	valueCount := maxFirst + itemCount*(2+r.IntN(10))
	newValues := func(count int) V {
		values := m.newVector(make([]int, count))
		m.launch(skein.Span(0, count), fillVector[V]{values, r.IntN(1000)})
		return values
	}
	k := indirectOperands[V]{output: newValues(itemCount), a: newValues(valueCount), b: newValues(valueCount)}
	from := drawIndices(r, valueCount)
	k.from = m.newVector(from)
	// The reversed slice gives the same items different indices.
	slices.Reverse(from)
	k.to = m.newVector([][]int{from, drawIndices(r, valueCount)}[r.IntN(2)])
	kernelCount := len(listIndirectKernels(k))
	kernelIndices := [2]int{r.IntN(kernelCount), r.IntN(kernelCount)}
	items := skein.Span(0, itemCount)
	k.count, k.first = r.IntN(itemCount+1), r.IntN(maxFirst)
	for range 2 + r.IntN(10) {
		k.salt = r.IntN(1000)
		switch r.IntN(12) {
		case 0, 1, 2:
			k.count = r.IntN(itemCount + 1)
		case 3:
			k.first = r.IntN(maxFirst)
		case 4, 5:
			k.flag = !k.flag
		case 6:
			k.a, k.b = k.b, k.a
		case 7:
			k.from, k.to = k.to, k.from
		case 8:
			k.from = m.newVector(drawIndices(r, valueCount))
		case 9:
			m.launch(skein.Span(r.IntN(valueCount), valueCount), fillVector[V]{k.a, k.salt})
		case 10:
			items.Lo = r.IntN(itemCount)
		}
		if !m.launch(items, listIndirectKernels(k)[kernelIndices[r.IntN(4)/3]]) {
			return
		}
		m.record(k.output)
	}
	m.record(k.a)
	m.record(k.b)
}

// indirectOracle runs a program as sequential Go, up to the first launch in which items collide.
type indirectOracle struct {
	snapshots [][]int
	// currentItem is the running item, and accesses records the element accesses of the current launch.
	currentItem int
	accesses    map[*int]elementAccesses
	collided    bool
}

type elementAccesses struct {
	firstItem               int
	isShared, hasBeenStored bool
}

type oracleVector struct {
	oracle *indirectOracle
	data   []int
}

func (v oracleVector) access(i int, isStore bool) *int {
	o, element := v.oracle, &v.data[i]
	accesses, found := o.accesses[element]
	if !found {
		accesses.firstItem = o.currentItem
	}
	accesses.isShared = accesses.isShared || accesses.firstItem != o.currentItem
	accesses.hasBeenStored = accesses.hasBeenStored || isStore
	o.accesses[element] = accesses
	o.collided = o.collided || accesses.isShared && accesses.hasBeenStored
	return element
}

func (v oracleVector) At(i int) int     { return *v.access(i, false) }
func (v oracleVector) Set(i, value int) { *v.access(i, true) = value }
func (v oracleVector) Add(i, value int) { v.data[i] += value }
func (v oracleVector) Max(i, value int) { v.data[i] = max(v.data[i], value) }

func (o *indirectOracle) newVector(data []int) oracleVector {
	return oracleVector{o, slices.Clone(data)}
}
func (o *indirectOracle) record(v oracleVector) {
	o.snapshots = append(o.snapshots, slices.Clone(v.data))
}

func (o *indirectOracle) launch(items skein.Range1, kernel skein.Kernel1) bool {
	o.accesses = map[*int]elementAccesses{}
	for o.currentItem = items.Lo; o.currentItem < items.Hi; o.currentItem++ {
		kernel.Run(o.currentItem)
	}
	return !o.collided
}

type indirectQueue struct {
	*skein.Queue
	fences []skein.Future[[]int]
}

func (q *indirectQueue) newVector(data []int) skein.Buffer1[int] {
	return skein.Buffer1From(q.Queue, data)
}
func (q *indirectQueue) record(v skein.Buffer1[int]) { q.fences = append(q.fences, v.Fence()) }

func (q *indirectQueue) launch(items skein.Range1, kernel skein.Kernel1) bool {
	q.For1(items, kernel)
	return true
}

// checkIndirect runs the program with seed on Skein, and reports whether its items collide.
func checkIndirect(t *testing.T, seed uint64, options ...skein.Option) (collided bool) {
	t.Helper()
	expected := &indirectOracle{}
	runIndirectProgram(expected, seed)
	err := skein.Run(func(q *skein.Queue) error {
		actual := &indirectQueue{Queue: q}
		runIndirectProgram(actual, seed)
		for i, fence := range actual.fences {
			snapshot, err := fence.Wait()
			switch {
			case err != nil && i < len(expected.snapshots):
				t.Errorf("-seed %d -programs 1: fence %d failed: %v", seed, i, err)
			case err != nil:
				return err
			case i >= len(expected.snapshots):
				return fmt.Errorf("fence %d succeeded after a race between items", i)
			case !slices.Equal(snapshot, expected.snapshots[i]):
				return fmt.Errorf("fence %d differs on rank %d of %d, with %v", i, q.Rank(), q.Ranks(), q.Devices())
			}
		}
		return nil
	}, append(options, skein.WithLogLevel("off"))...)
	if err != nil && (!expected.collided || !strings.Contains(err.Error(), "collides with")) {
		t.Fatalf("-seed %d -programs 1: %v", seed, err)
	}
	return expected.collided
}

func TestRandomIndirectPrograms(t *testing.T) {
	testenv.EachBackend(t, func(t *testing.T, b testenv.Backend) {
		count := countPrograms(
			map[testenv.Backend]uint64{testenv.Go: 200, testenv.CPU: 24, testenv.CUDA: 64, testenv.MockCUDA: 4}[b])
		collisionCount := uint64(0)
		for seed := *firstSeed; seed < *firstSeed+count; seed++ {
			p := program{seed: seed, size: [3]int{1, 1, 16000}}
			if checkIndirect(t, seed, p.drawOptions(b, map[string]int{})...) {
				collisionCount++
			}
		}
		if count >= 48 && (collisionCount == 0 || collisionCount > count/2) {
			t.Errorf("items collide in %d of %d programs", collisionCount, count)
		}
	})
}
