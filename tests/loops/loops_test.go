// Package loops checks that fusion, tiling and graph replay are applied, and give bitwise identical results.
package loops

import (
	"cmp"
	"flag"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"runtime"
	"slices"
	"strings"
	"testing"

	"go.uber.org/goleak"

	"github.com/skein/skein"
	"github.com/skein/skein/internal/testenv"
	"github.com/skein/skein/internal/testhook"
)

var (
	firstSeed    = flag.Uint64("seed", 0, "the seed of the first program")
	programCount = flag.Uint64("programs", 0, "number of programs per back end; 0 selects the default")
)

func TestMain(m *testing.M) {
	testhook.SetThresholds(testhook.MinimalThresholds)
	goleak.VerifyTestMain(m)
}

// program returns the bit patterns of its results.
type program func(*skein.Queue) ([]uint32, error)

// run runs p with only the optimizations named in enabled, and returns the results of rank 0. Infinite lookahead
// submits all tasks before any runs, so the device queues are deep.
func (p program) run(
	t *testing.T, enabled string, options ...skein.Option,
) (bits []uint32, stats skein.Stats, err error) {
	for _, name := range []string{"FUSION", "TILING", "REPLAY"} {
		value := "off"
		if strings.Contains(enabled, name) {
			value = "on"
		}
		t.Setenv("SKEIN_"+name, value)
	}
	err = skein.Run(func(q *skein.Queue) error {
		localBits, err := p(q)
		if q.Rank() == 0 {
			bits = localBits
			stats = q.Stats()
		}
		return err
	}, append([]skein.Option{skein.WithLookahead("infinite"), skein.WithLogLevel("error")}, options...)...)
	return bits, stats, err
}

// checkAgainstOracle compares each optimization setting with an unoptimized run on the go device, and adds the counts
// of optimized launches to total.
func (p program) checkAgainstOracle(t *testing.T, total *skein.Stats, options ...skein.Option) {
	t.Helper()
	oracle := append(slices.Clip(options), skein.WithDevices("go"))
	if testing.Short() {
		oracle = options // the go device is too slow under the race detector
	}
	expected, _, err := p.run(t, "", oracle...)
	if err != nil {
		t.Fatal(err)
	}
	for _, enabled := range []string{"", "FUSION", "TILING", "REPLAY", "FUSION TILING REPLAY"} {
		actual, stats, err := p.run(t, enabled, options...)
		if err != nil || !slices.Equal(actual, expected) {
			t.Fatalf("with only %q enabled, results differ from the oracle: err=%v", enabled, err)
		}
		for name, count := range map[string]int64{
			"FUSION": stats.FusedLaunches,
			"TILING": stats.TiledLaunches,
			"REPLAY": stats.GraphedLaunches,
		} {
			if count > 0 && !strings.Contains(enabled, name) {
				t.Fatalf("SKEIN_%s is off, but its launch count is %d", name, count)
			}
		}
		total.FusedLaunches += stats.FusedLaunches
		total.TiledLaunches += stats.TiledLaunches
		total.GraphedLaunches += stats.GraphedLaunches
	}
}

func runOnOptimizingBackends(t *testing.T, test func(*testing.T, testenv.Backend)) {
	for _, b := range []testenv.Backend{testenv.CPU, testenv.MockCUDA, testenv.CUDA} {
		t.Run(string(b), func(t *testing.T) {
			b.Use(t)
			test(t, b)
		})
	}
}

// runOnOptimizingBackendsAndSYCL also runs test on SYCL, which takes seconds for each compilation.
func runOnOptimizingBackendsAndSYCL(t *testing.T, test func(*testing.T, testenv.Backend)) {
	runOnOptimizingBackends(t, test)
	t.Run(string(testenv.SYCL), func(t *testing.T) {
		testenv.SYCL.Use(t)
		test(t, testenv.SYCL)
	})
}

var kernelKinds = []string{"clamped", "periodic", "guarded", "inner", "red-black", "part", "mirrored", "pointed",
	"replaced", "summed"}

// newRandomLoop returns a program that repeats up to 3 kernels on three rotating buffers. The first kernel is of
// firstKind.
func newRandomLoop(seed uint64, firstKind string) program {
	return func(q *skein.Queue) (bits []uint32, err error) {
		r := rand.New(rand.NewPCG(seed, 1))
		dims := 1 + int(seed%3)
		size := [3]int{1, 1, 1}
		for axis := 3 - dims; axis < 3; axis++ {
			size[axis] = [][3]int{{0, 0, 3000}, {0, 60, 300}, {24, 40, 50}}[dims-1][axis]
			size[axis] += r.IntN(size[axis])
		}
		var all []field
		for i := range 3 {
			all = append(all, skein.NewBuffer3[uint32](q, size[0], size[1], size[2]))
			q.For3(all[i].Range(), fillHashed{Out: all[i], In: all[i], Salt: uint32(i)})
		}
		sum := skein.NewScalar[float32](q)
		bodySeed := r.Uint64()
		length := 1 + r.IntN(3)
		rotatedCount := 2 + r.IntN(2)
		for step := range 20 + r.IntN(20) {
			body := rand.New(rand.NewPCG(bodySeed, 2))
			for i := range length {
				kind := kernelKinds[body.IntN(len(kernelKinds))]
				if i == 0 {
					kind = firstKind
				}
				submitKernel(q, kind, body, all, sum, uint32(step))
			}
			all = slices.Concat(all[1:rotatedCount], all[:1], all[rotatedCount:])
		}
		q.For3(all[0].Range(), sumField{all[0], skein.Sum(sum)})
		total, err := sum.Fence().Wait()
		for _, f := range all {
			values, fenceErr := f.Fence().Wait()
			bits = append(bits, values...)
			err = cmp.Or(err, fenceErr)
		}
		return append(bits, math.Float32bits(total)), err
	}
}

func submitKernel(q *skein.Queue, kind string, r *rand.Rand, all []field, sum skein.Scalar[float32], salt uint32) {
	order := r.Perm(len(all))
	k := stencilOperands{Out: all[order[0]], In: all[order[1]], Salt: salt}
	nz, ny, nx := k.Out.Size()
	k.Z = min(1+r.IntN(2), nz-1)
	k.Y = min(1+r.IntN(3), ny-1)
	k.X = 1 + r.IntN(3)
	switch fullRange := k.Out.Range(); kind {
	case "clamped":
		q.For3(fullRange, clamped(k))
	case "periodic":
		q.For3(fullRange, periodic(k))
	case "guarded":
		q.For3(fullRange, guarded(k))
	case "inner":
		q.For3(skein.Box(skein.Span(0, nz-k.Z), skein.Span(0, ny-k.Y), skein.Span(0, nx-k.X)), inner(k))
	case "red-black":
		k.X = int(salt % 2)
		q.For3(fullRange, redBlack(k))
	case "part":
		q.For3(fullRange, pointwise(k))
		q.For3(skein.Box(skein.Span(nz/2, nz), skein.Span(ny/3, ny/3+1), skein.Span(k.X, nx/2)),
			overwrite{Out: k.In, In: k.Out})
	case "mirrored":
		q.For3(fullRange, mirrored(k))
	case "pointed":
		q.For3(fullRange, pointwise(k))
	case "replaced":
		q.For3(fullRange, overwrite(k))
	case "summed":
		q.For3(fullRange, pointwise(k))
		q.For3(fullRange, sumField{k.Out, skein.Sum(sum)})
	}
}

func TestRandomLoops(t *testing.T) {
	runOnOptimizingBackends(t, func(t *testing.T, b testenv.Backend) {
		count := map[testenv.Backend]uint64{testenv.CPU: 30, testenv.CUDA: 30, testenv.MockCUDA: 2}[b]
		if testing.Short() {
			count = min(count, 2)
		}
		count = cmp.Or(*programCount, count)
		var all skein.Stats
		for seed := *firstSeed; seed < *firstSeed+count; seed++ {
			t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
				r := rand.New(rand.NewPCG(seed, 3))
				firstKind := kernelKinds[seed%uint64(len(kernelKinds))]
				ranks := 1 + r.IntN(5)/4
				newRandomLoop(seed, firstKind).checkAgainstOracle(t, &all, skein.WithRanks(ranks),
					skein.WithThreads([]int{1, 2, 3, 4, 24}[r.IntN(5)]), skein.WithHorizonStep(1<<r.IntN(4)))
			})
		}
		if b == testenv.CPU && *programCount == 0 && (all.FusedLaunches == 0 || all.TiledLaunches == 0) {
			t.Errorf("%d launches were fused, and %d tiled", all.FusedLaunches, all.TiledLaunches)
		}
	})
}

func TestEachBoundaryConditionIsTiled(t *testing.T) {
	testenv.CPU.Use(t)
	const steps, rows, cols = 24, 60, 300
	for _, kind := range kernelKinds[:6] {
		var stats skein.Stats
		program(func(q *skein.Queue) ([]uint32, error) {
			all := []field{skein.NewBuffer3[uint32](q, 1, rows, cols), skein.NewBuffer3[uint32](q, 1, rows, cols)}
			q.For3(all[0].Range(), fillHashed{Out: all[0], In: all[0]})
			q.For3(all[1].Range(), fillHashed{Out: all[1], In: all[1], Salt: 1})
			for step := range steps {
				submitKernel(q, kind, rand.New(rand.NewPCG(1, 1)), all, skein.Scalar[float32]{}, uint32(step))
				slices.Reverse(all)
			}
			return all[0].Fence().Wait()
		}).checkAgainstOracle(t, &stats, skein.WithThreads(3))
		// Two of the settings enable tiling.
		if stats.TiledLaunches < 2*(steps-2) {
			t.Errorf("%s: %d launches were tiled in two runs of %d steps", kind, stats.TiledLaunches, steps)
		}
	}
}

func TestStructChainIsFusedWithReduction(t *testing.T) {
	runOnOptimizingBackendsAndSYCL(t, func(t *testing.T, _ testenv.Backend) {
		const steps = 8
		var stats skein.Stats
		program(func(q *skein.Queue) (bits []uint32, err error) {
			all := skein.NewBuffer1[particle](q, 10_001)
			sum := skein.NewScalar[float32](q)
			q.For1(all.Range(), scatter{all})
			for step := 0; step < steps && err == nil; step++ {
				q.For1(all.Range(), drift{all, 0.01 * float32(step)})
				q.For1(all.Range(), kick{0.1, all})
				q.For1(all.Range(), energy{[1]particles{all}, skein.Sum(sum)})
				var total float32
				total, err = sum.Fence().Wait()
				bits = append(bits, math.Float32bits(total))
			}
			return bits, err
		}).checkAgainstOracle(t, &stats)
		// Two of the settings enable fusion, which starts once the chain has repeated.
		if stats.FusedLaunches < 2*3*(steps-3) {
			t.Errorf("%d launches were fused in two runs of %d steps of 3", stats.FusedLaunches, steps)
		}
	})
}

func TestFaultReportsLineAndPreservesEarlierResults(t *testing.T) {
	text, err := os.ReadFile("kernels_test.go")
	if err != nil {
		t.Fatal(err)
	}
	before, _, _ := strings.Cut(string(text), "// fails here")
	expected := fmt.Sprintf("kernels_test.go:%d: integer divide by zero", strings.Count(before, "\n")+1)
	runOnOptimizingBackends(t, func(t *testing.T, b testenv.Backend) {
		const rows, cols = 200, 64
		for _, enabled := range []string{"FUSION", "TILING", "FUSION TILING REPLAY"} {
			for i, faultRow := range []int{0, rows / 2, rows - 1, 1} {
				var earlierValues []int32
				steps := 8 + i
				line := 0
				_, stats, err := program(func(q *skein.Queue) ([]uint32, error) {
					counts := skein.NewBuffer2[int32](q, rows, cols)
					a := skein.NewBuffer2[int32](q, rows, cols)
					c := skein.NewBuffer2[int32](q, rows, cols)
					step := func(faultRow int) {
						if faultRow < 0 {
							q.For2(a.Range(), divide{c, a, faultRow})
						} else {
							_, _, line, _ = runtime.Caller(0)
							q.For2(a.Range(), divide{c, a, faultRow})
						}
						q.For2(a.Range(), increment{Out: c, In: c})
						q.For2(a.Range(), shiftRows{Out: a, In: c})
					}
					for range steps {
						step(-1)
						q.For2(a.Range(), increment{Out: counts, In: counts})
					}
					fence := counts.Fence()
					step(-1)
					step(faultRow)
					step(-1)
					err := q.Wait()
					earlierValues, _ = fence.Wait()
					return nil, err
				}).run(t, enabled, skein.WithThreads(3), skein.WithHorizonStep(12))
				if err == nil || !strings.Contains(err.Error(), expected) ||
					!strings.Contains(err.Error(), fmt.Sprintf("loops_test.go:%d)", line+1)) {
					t.Fatalf("with %s, error is %v; expected %s, submitted at line %d", enabled, err, expected, line+1)
				} else if !slices.Equal(earlierValues, slices.Repeat([]int32{int32(steps)}, rows*cols)) {
					t.Fatalf("with %s, a fence before the failure lost its data", enabled)
				} else if enabled == "FUSION" && stats.FusedLaunches == 0 ||
					enabled == "TILING" && b == testenv.CPU && stats.TiledLaunches == 0 {
					t.Fatalf("%s was not applied", enabled)
				}
			}
		}
	})
}

func TestRejectedOptimizationsAreLogged(t *testing.T) {
	testenv.CPU.Use(t)
	var log strings.Builder
	_, _, err := program(func(q *skein.Queue) ([]uint32, error) {
		a := skein.NewBuffer3[uint32](q, 1, 50, 50)
		b := skein.NewBuffer3[uint32](q, 1, 50, 50)
		for range 4 {
			q.For3(a.Range(), mirrored{Out: a, In: b})
			a, b = b, a
		}
		return a.Fence().Wait()
	}).run(t, "FUSION TILING", skein.WithLogLevel("debug"), skein.WithLogOutput(&log))
	for _, expected := range []string{
		"fusion rejected: kernel=loops.mirrored", "nonzero distance",
		"temporal tiling rejected: kernel=loops.mirrored", "exceeds the tile size",
	} {
		if err != nil || !strings.Contains(log.String(), expected) {
			t.Errorf("%v: the log does not contain %q:\n%s", err, expected, &log)
		}
	}
}
