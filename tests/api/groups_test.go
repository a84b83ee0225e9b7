package api

import (
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/skein/skein"
	"github.com/skein/skein/internal/testenv"
	"github.com/skein/skein/math32"
	"github.com/skein/skein/rng"
)

// groupBody is a work-group that computes four integers from its group index.
type groupBody interface{ compute(group int) [4]int }

type groups[B groupBody] struct {
	Out  skein.Buffer1[[4]int]
	body B
}

func (k groups[B]) Run(group int) { k.Out.Set(group, k.body.compute(group)) }

type operations struct{ Members int }

func (b operations) compute(group int) (result [4]int) {
	var values, copies skein.PerMember[int]
	var votes, unanimous skein.PerMember[bool]
	for i := range skein.Members1(b.Members) {
		values[i] = (i*37 + group*11) % 101
		copies[i], votes[i], unanimous[i] = values[i], values[i] == 100, values[i] >= group
	}
	result[0] = skein.GroupBroadcast(&values, group)
	result[1] = skein.GroupSum(&values, b.Members)
	result[2] = skein.GroupMax(&copies, b.Members)
	if skein.GroupAny(&votes, b.Members) {
		result[3]++
	}
	if skein.GroupAll(&unanimous, b.Members) {
		result[3] += 2
	}
	return result
}

type transposes struct{}

func (transposes) compute(group int) (result [4]int) {
	var tile, flipped [2][5][7]int
	var leader int
	for iteration := range group + 1 {
		for p := range skein.Members3(2, 5, 7) {
			tile[p[0]][p[1]][p[2]] = flipped[p[0]][p[1]][p[2]] + iteration*p[2] + p[1]
			if p == [3]int{1, 2, 3} {
				leader = iteration
			}
		}
		for y, x := range skein.Members2(5, 7) {
			if x == iteration {
				continue
			}
			flipped[iteration&1][y][x] = tile[1][4-y][6-x]*3 + leader
		}
		leader *= 2
	}
	return [4]int{flipped[0][1][2], flipped[1][4][6], tile[0][0][0], leader}
}

// In runningSum and firstFound, the loop over the work-items has a loop-carried dependence.
type (
	runningSum struct{}
	firstFound struct{}
)

func (runningSum) compute(group int) (result [4]int) {
	for i := range skein.Members1(3) {
		result[i+1] = result[i] + group + i
	}
	return result
}

func (firstFound) compute(group int) (result [4]int) {
	for i := range skein.Members1(4) {
		result[i] = 1
		if i == group%4 {
			break
		}
	}
	return result
}

func checkGroups[B groupBody](t *testing.T, body B, parallel bool) {
	expected := make([][4]int, 9)
	for group := range expected {
		expected[group] = body.compute(group)
	}
	testenv.EachBackend(t, func(t *testing.T, b testenv.Backend) {
		log := runAndCaptureLog(t, func(q *skein.Queue) error {
			out := skein.NewBuffer1[[4]int](q, len(expected))
			q.For1(out.Range(), groups[B]{out, body})
			actual, err := out.Fence().Wait()
			if !slices.Equal(actual, expected) {
				t.Errorf("%T: got %v, want %v", body, actual, expected)
			}
			return err
		}, skein.WithRanks(2))
		onGPU := b != testenv.Go && b != testenv.CPU
		if strings.Contains(log, "one thread runs each whole group") != (onGPU && !parallel) {
			t.Errorf("%T: the log is %q", body, log)
		}
	})
}

func TestWorkGroupsMatchSequentialExecution(t *testing.T) {
	checkGroups(t, operations{Members: 37}, true)
	checkGroups(t, operations{Members: 700}, true)
	checkGroups(t, transposes{}, true)
	checkGroups(t, runningSum{}, false)
	checkGroups(t, firstFound{}, false)
}

// stumble divides by zero in work-item Member, before a loop whose counter is in group-local memory.
type stumble struct{ Member int }

func (b stumble) compute(group int) (result [4]int) {
	for i := range skein.Members1(4) {
		result[i] = group / (i - b.Member) // @stumble
	}
	for result[0] < 50 {
		result[0]++
	}
	return result
}

func TestWorkItemFaultTerminatesWorkGroup(t *testing.T) {
	testenv.EachBackend(t, func(t *testing.T, _ testenv.Backend) {
		for member := range 2 {
			err := skein.Run(func(q *skein.Queue) error {
				out := skein.NewBuffer1[[4]int](q, 3)
				q.For1(out.Range(), groups[stumble]{out, stumble{member}})
				return nil
			}, skein.WithLogLevel("off"))
			expectError(t, err, "divide by zero", findMarkedLine(t, "stumble"))
		}
	})
}

type argmin struct {
	Value float32
	Index int
}

func (a argmin) Combine(b argmin) argmin {
	if b.Value < a.Value || b.Value == a.Value && b.Index < a.Index {
		return b
	}
	return a
}

type everything struct {
	Product, And, Or, Xor skein.Reduction[uint32]
	All, Any              skein.Reduction[bool]
	Turn                  skein.Reduction[complex128]
	Lowest                skein.Reduction[argmin]
	Histogram             skein.Bins[int32]
}

func generateSample(i int) uint32 {
	stream := rng.New(7, i)
	return uint32(stream.Uint64()) | 0x101
}

func (k everything) Run(i int) {
	v := generateSample(i)
	k.Product.Combine(v)
	k.And.Combine(v)
	k.Or.Combine(v &^ 6)
	k.Xor.Combine(v)
	k.All.Combine(i != 4321)
	k.Any.Combine(i == 4321)
	k.Turn.Combine(1i)
	k.Lowest.Combine(argmin{float32(v >> 24), i})
	k.Histogram.Combine(int(v>>9)%k.Histogram.Size(), 1)
}

func mustWait[T any](t *testing.T, f skein.Future[T]) T {
	t.Helper()
	value, err := f.Wait()
	if err != nil {
		t.Error(err)
	}
	return value
}

func TestAllReductionOperatorsInOneKernel(t *testing.T) {
	const n, bins = 10_001, 50
	expected := [4]uint32{3, math.MaxUint32}
	expectedArgmin := argmin{Value: math32.Inf(1)}
	histogram := make([]int32, bins)
	identity := expectedArgmin
	for i := range bins {
		histogram[i] = int32(i)
	}
	for i := range n {
		v := generateSample(i)
		expected, expectedArgmin = [4]uint32{expected[0] * v, expected[1] & v, expected[2] | v&^6, expected[3] ^ v},
			expectedArgmin.Combine(argmin{float32(v >> 24), i})
		histogram[int(v>>9)%bins]++
	}
	testenv.EachBackend(t, func(t *testing.T, _ testenv.Backend) {
		runProgram(t, func(q *skein.Queue) error {
			var s [4]skein.Scalar[uint32]
			for i := range s {
				s[i] = skein.NewScalar[uint32](q)
				s[i].Set(3)
			}
			allTrue := skein.NewScalar[bool](q)
			anyTrue := skein.NewScalar[bool](q)
			rotation := skein.NewScalar[complex128](q)
			argminResult := skein.NewScalar[argmin](q)
			counts := skein.NewBuffer1[int32](q, bins)
			q.For1(counts.Range(), count32{counts})
			q.For1(skein.Span(0, n), everything{
				skein.Product(s[0]).WithOld(), skein.BitAnd(s[1]), skein.BitOr(s[2]), skein.BitXor(s[3]),
				skein.And(allTrue), skein.Or(anyTrue),
				skein.Product(rotation), skein.Reduce(argminResult, identity), skein.SumBins(counts).WithOld(),
			})
			for i := range s {
				if actual := mustWait(t, s[i].Fence()); actual != expected[i] {
					t.Errorf("reduction %d gave %#x, want %#x", i, actual, expected[i])
				}
			}
			if mustWait(t, allTrue.Fence()) || !mustWait(t, anyTrue.Fence()) || mustWait(t, rotation.Fence()) != 1i ||
				mustWait(t, argminResult.Fence()) != expectedArgmin {
				t.Error("a logical, complex or custom reduction is wrong")
			}
			if actual := mustWait(t, counts.Fence()); !slices.Equal(actual, histogram) {
				t.Errorf("the histogram is %v, want %v", actual, histogram)
			}
			return nil
		}, skein.WithRanks(3))
	})
}

type count32 struct{ Out skein.Buffer1[int32] }

func (k count32) Run(i int) { k.Out.Set(i, int32(i)) }

func TestPrefixSums(t *testing.T) {
	testenv.EachBackend(t, func(t *testing.T, _ testenv.Backend) {
		for _, n := range []int{0, 1, 257, 70_001} {
			log := runAndCaptureLog(t, func(q *skein.Queue) error {
				v, exclusive := skein.NewBuffer1[int](q, n), skein.NewBuffer1[int](q, n)
				q.For1(v.Range(), count{v})
				skein.ExclusivePrefixSum(q, exclusive, v)
				skein.PrefixSum(q, v, v)
				exclusiveSums := mustWait(t, exclusive.Fence())
				for i, actual := range mustWait(t, v.Fence()) {
					if actual != i*(i+1)/2 || exclusiveSums[i] != actual-i {
						t.Errorf("of %d, element %d has the sums %d and %d", n, i, exclusiveSums[i], actual)
						break
					}
				}
				return nil
			}, skein.WithRanks(3))
			if log != "" {
				t.Errorf("the log is %q", log)
			}
		}
	})
}

type waves struct{ Out skein.Buffer1[float32] }

func computeWave(i int) float32 { return math32.Sin(float32(i)/100) * math32.Exp(float32(i)/-500) / 3 }

func (k waves) Run(i int) { k.Out.Set(i, computeWave(i)) }

func TestFastMathIsWithinTolerance(t *testing.T) {
	denormal := math.SmallestNonzeroFloat64
	testenv.EachBackend(t, func(t *testing.T, _ testenv.Backend) {
		runProgram(t, func(q *skein.Queue) error {
			out := skein.NewBuffer1[float32](q, 1000)
			q.For1(out.Range(), waves{out}, skein.FastMath())
			for i, actual := range mustWait(t, out.Fence()) {
				if !(math32.Abs(actual-computeWave(i)) < 1e-5) {
					t.Fatalf("element %d is %g, want %g", i, actual, computeWave(i))
				}
			}
			return nil
		})
	})
	if denormal*2 == 0 {
		t.Error("the process now flushes denormals")
	}
}

type minima struct{}

func (minima) compute(group int) (result [4]int) {
	var values skein.PerMember[int]
	var candidates skein.PerMember[argmin]
	for i := range skein.Members1(70) {
		values[i] = (i*37 + group*11) % 101
		candidates[i] = argmin{float32(values[i]), i}
	}
	return [4]int{skein.GroupMin(&values, 70), skein.GroupReduce(&candidates, 70).Index}
}

func TestGroupMinAndGroupReduce(t *testing.T) {
	values := make([]int, 70)
	for i := range values {
		values[i] = (i*37 + 3*11) % 101
	}
	actual, minimum := (minima{}).compute(3), slices.Min(values)
	if actual != [4]int{minimum, slices.Index(values, minimum)} {
		t.Errorf("got %v for %v", actual, values)
	}
	checkGroups(t, minima{}, true)
}

type binned struct {
	Least, Greatest skein.Bins[uint32]
	Lowest          skein.Bins[argmin]
}

func (k binned) Run(i int) {
	v, bin := generateSample(i), i%k.Least.Size()
	k.Least.Combine(bin, v)
	k.Greatest.Combine(bin, v)
	k.Lowest.Combine(bin, argmin{float32(v >> 24), i})
}

func TestMinMaxAndCustomBins(t *testing.T) {
	const n, bins = 3001, 7
	identity := argmin{Value: math32.Inf(1)}
	minimum := slices.Repeat([]uint32{math.MaxUint32}, bins)
	maximum := make([]uint32, bins)
	expectedArgmin := slices.Repeat([]argmin{identity}, bins)
	for i := range n {
		v, bin := generateSample(i), i%bins
		minimum[bin], maximum[bin], expectedArgmin[bin] = min(minimum[bin], v), max(maximum[bin], v),
			expectedArgmin[bin].Combine(argmin{float32(v >> 24), i})
	}
	testenv.EachBackend(t, func(t *testing.T, _ testenv.Backend) {
		runProgram(t, func(q *skein.Queue) error {
			a := skein.NewBuffer1[uint32](q, bins)
			b := skein.NewBuffer1[uint32](q, bins)
			c := skein.NewBuffer1[argmin](q, bins)
			q.For1(skein.Span(0, n), binned{skein.MinBins(a), skein.MaxBins(b), skein.ReduceBins(c, identity)})
			actualMin, actualMax := mustWait(t, a.Fence()), mustWait(t, b.Fence())
			actualArgmin := mustWait(t, c.Fence())
			if !slices.Equal(actualMin, minimum) || !slices.Equal(actualMax, maximum) ||
				!slices.Equal(actualArgmin, expectedArgmin) {
				t.Errorf("got %v, %v and %v; want %v, %v and %v", actualMin, actualMax, actualArgmin, minimum, maximum,
					expectedArgmin)
			}
			return nil
		}, skein.WithRanks(3))
	})
}
