package loops

import (
	"slices"
	"testing"

	"github.com/skein/skein"
	"github.com/skein/skein/internal/testenv"
)

func waitForBits[T int16 | int32](f skein.Future[[]T]) (bits []uint32, err error) {
	values, err := f.Wait()
	for _, v := range values {
		bits = append(bits, uint32(v))
	}
	return bits, err
}

func newVolumeStencil(planes, rows, cols, steps int) program {
	return func(q *skein.Queue) ([]uint32, error) {
		k := stencilOperands{
			Out: skein.NewBuffer3[uint32](q, planes, rows, cols),
			In:  skein.NewBuffer3[uint32](q, planes, rows, cols),
			Z:   1,
			Y:   1,
			X:   1,
		}
		q.For3(k.In.Range(), fillHashed{Out: k.In, In: k.In, Salt: 1})
		q.For3(k.In.Range(), fillHashed{Out: k.Out, In: k.Out, Salt: 2})
		for range steps {
			q.For3(k.In.Range(), clamped(k))
			k.Out, k.In = k.In, k.Out
		}
		return k.In.Fence().Wait()
	}
}

func TestStencilsAreTiledAndReplayed(t *testing.T) {
	const steps = 123
	stencils := map[string]program{
		"plane": func(q *skein.Queue) ([]uint32, error) {
			a := skein.NewBuffer2[int32](q, 131, 377)
			b := skein.NewBuffer2[int32](q, 131, 377)
			q.For2(a.Range(), fillNoise{a, a, 1})
			q.For2(a.Range(), fillNoise{b, b, 2})
			for range steps {
				q.For2(a.Range(), planeStencil{Out: b, In: a})
				a, b = b, a
			}
			return waitForBits(a.Fence())
		},
		// The centre tile of this volume touches no boundary.
		"volume": newVolumeStencil(12, 53, 55, steps),
		"line": func(q *skein.Queue) ([]uint32, error) {
			const n = 13_001
			k := lineStencil{
				skein.NewBuffer1[int16](q, n),
				skein.NewBuffer1[int16](q, n),
				skein.NewBuffer1[int16](q, n),
			}
			for _, line := range []skein.Buffer1[int16]{k.Out, k.In, k.Weights} {
				q.For1(line.Range(), ramp{line})
			}
			for range steps {
				q.For1(skein.Span(5, n-7), k)
				k.Out, k.In = k.In, k.Out
			}
			return waitForBits(k.In.Fence())
		},
	}
	runOnOptimizingBackendsAndSYCL(t, func(t *testing.T, b testenv.Backend) {
		hasGraphs := b == testenv.CUDA || b == testenv.MockCUDA
		for name, p := range stencils {
			var stats skein.Stats
			p.checkAgainstOracle(t, &stats)
			if stats.TiledLaunches < steps || hasGraphs && stats.GraphedLaunches == 0 {
				t.Errorf("%s: %d launches were tiled, and %d were in graphs", name, stats.TiledLaunches,
					stats.GraphedLaunches)
			}
		}
	})
}

// A thread block iterates over up to 128 planes, and each rank stores halo planes of its neighbour.
func TestLongVolumeIsTiledOnTwoRanks(t *testing.T) {
	runOnOptimizingBackends(t, func(t *testing.T, _ testenv.Backend) {
		p := newVolumeStencil(2*133, 3, 20, 56)
		expected, _, _ := p.run(t, "", skein.WithDevices("go"))
		actual, stats, err := p.run(t, "TILING", skein.WithRanks(2))
		if err != nil || !slices.Equal(actual, expected) || stats.TiledLaunches == 0 {
			t.Errorf("expected identical results from tiled launches: tiled=%d err=%v", stats.TiledLaunches, err)
		}
	})
}

// Launch sequences that differ in one argument value must not share a CUDA graph.
func TestGraphReuseRequiresEqualArguments(t *testing.T) {
	runOnOptimizingBackends(t, func(t *testing.T, b testenv.Backend) {
		var stats skein.Stats
		program(func(q *skein.Queue) ([]uint32, error) {
			a := skein.NewBuffer2[int32](q, 9, 40)
			c := skein.NewBuffer2[int32](q, 9, 40)
			for step := range 150 {
				q.For2(a.Range(), fillNoise{a, a, step / 100})
				q.For2(a.Range(), planeStencil{Out: c, In: a})
			}
			return waitForBits(c.Fence())
		}).checkAgainstOracle(t, &stats)
		if b != testenv.CPU && stats.GraphedLaunches == 0 {
			t.Error("no launch was in a graph")
		}
	})
}
