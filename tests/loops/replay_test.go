package loops

import (
	"fmt"
	"math"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/skein/skein"
	"github.com/skein/skein/internal/testenv"
)

// newStencilLoop returns a program that repeats steps stencil launches outer times. If fenced is set, each step ends
// with a reduction and its fence.
func newStencilLoop(rows, cols, outer, steps int, fenced bool) program {
	return func(q *skein.Queue) (bits []uint32, err error) {
		a := skein.NewBuffer3[uint32](q, 1, rows, cols)
		b := skein.NewBuffer3[uint32](q, 1, rows, cols)
		sum := skein.NewScalar[float32](q)
		for round := range outer {
			q.For3(a.Range(), fillHashed{Out: a, In: a, Salt: uint32(round)})
			for step := range steps {
				q.For3(a.Range(), clamped{Out: b, In: a, Y: 1, X: 1, Salt: uint32(step)})
				a, b = b, a
				if fenced {
					q.For3(a.Range(), sumField{a, skein.Sum(sum)})
					total, _ := sum.Fence().Wait() // queue errors are sticky
					bits = append(bits, math.Float32bits(total))
				}
			}
		}
		values, err := a.Fence().Wait()
		return append(bits, values...), err
	}
}

func TestLoopsAreReplayed(t *testing.T) {
	runOnOptimizingBackends(t, func(t *testing.T, b testenv.Backend) {
		for _, c := range []struct {
			name                       string
			ranks, devices             int
			outer, steps, tasksPerStep int
		}{
			{"swapped buffers", 1, 1, 1, 401, 1},
			{"two devices", 1, 2, 1, 401, 1},
			{"three ranks", 3, 1, 1, 401, 1},
			{"a fence in the loop", 2, 1, 1, 150, 3},
			{"a long inner loop", 1, 1, 8, 71, 1},
			{"a short inner loop", 2, 1, 100, 4, 1},
		} {
			p := newStencilLoop(30, 20, c.outer, c.steps, c.tasksPerStep > 1)
			options := []skein.Option{
				skein.WithRanks(c.ranks), skein.WithDevices(b.Devices(c.devices)), skein.WithLookahead("auto"),
			}
			expected, baseline, err := p.run(t, "", options...)
			actual, optimized, otherErr := p.run(t, "REPLAY", options...)
			if err != nil || otherErr != nil || !slices.Equal(actual, expected) {
				t.Fatalf("%s: results differ, or a run failed: %v, %v", c.name, err, otherErr)
			}
			tasks := int64(c.outer * c.steps * c.tasksPerStep)
			if baseline.ReplayedTasks > 0 || optimized.ReplayedTasks < tasks*2/3 ||
				optimized.Copies != baseline.Copies {
				t.Errorf("%s: of %d tasks, %d were replayed with %d copies, and with replay off %d with %d", c.name,
					tasks, optimized.ReplayedTasks, optimized.Copies, baseline.ReplayedTasks, baseline.Copies)
			}
		}
	})
}

func TestWiderHalosReduceMessageCount(t *testing.T) {
	runOnOptimizingBackends(t, func(t *testing.T, _ testenv.Backend) {
		for _, ranks := range []int{2, 4, 6} {
			p := newStencilLoop(100, 90, 2, 157, false)
			expected, baseline, err := p.run(t, "", skein.WithRanks(ranks))
			actual, optimized, otherErr := p.run(t, "TILING REPLAY", skein.WithRanks(ranks),
				skein.WithLookahead("auto"))
			if err != nil || otherErr != nil || !slices.Equal(actual, expected) ||
				5*optimized.SentMessages > 2*baseline.SentMessages {
				t.Errorf("%d ranks sent %d messages, and %d with wider halos; or results differ: %v, %v", ranks,
					baseline.SentMessages, optimized.SentMessages, err, otherErr)
			}
		}
	})
}

func TestFaultInReplayReportsCallSite(t *testing.T) {
	testenv.CPU.Use(t)
	var line int
	_, stats, err := program(func(q *skein.Queue) ([]uint32, error) {
		c := skein.NewBuffer2[int32](q, 8, 8)
		a := skein.NewBuffer2[int32](q, 8, 8)
		for range 300 {
			q.For2(a.Range(), divide{c, a, -1})
		}
		_, _, line, _ = runtime.Caller(0)
		q.For2(a.Range(), divide{c, a, 3})
		return nil, q.Wait()
	}).run(t, "REPLAY", skein.WithLookahead("auto"))
	if stats.ReplayedTasks == 0 || err == nil || !strings.Contains(err.Error(), "divide by zero") ||
		!strings.Contains(err.Error(), fmt.Sprintf("replay_test.go:%d)", line+1)) {
		t.Errorf("after %d replayed tasks, error is %v", stats.ReplayedTasks, err)
	}
}

func TestRejectedReplayIsLogged(t *testing.T) {
	testenv.CPU.Use(t)
	var log strings.Builder
	_, _, err := newStencilLoop(64, 64, 1, 200, false).run(t, "REPLAY",
		skein.WithLookahead("auto"), skein.WithMemoryCap(12<<10), skein.WithLogLevel("debug"),
		skein.WithLogOutput(&log))
	if err != nil ||
		!strings.Contains(log.String(), "is not replayed: its tasks allocate or free memory, or are streamed") {
		t.Errorf("error is %v, and the log is:\n%s", err, &log)
	}
}

func TestWiderHalosFitInLargeAllocation(t *testing.T) {
	testenv.CPU.Use(t)
	if testing.Short() {
		t.Skip("the buffers are large")
	}
	const n, ownedBytes = 4096, 2 * 4096 * 4096 / 2 * 4
	p := newStencilLoop(n, n, 1, 40, false)
	var peak int64
	actual, _, err := program(func(q *skein.Queue) ([]uint32, error) {
		a := skein.NewBuffer3[uint32](q, 1, n, n)
		b := skein.NewBuffer3[uint32](q, 1, n, n)
		q.For3(a.Range(), fillHashed{Out: a, In: a})
		for step := range 40 {
			q.For3(a.Range(), clamped{Out: b, In: a, Y: 1, X: 1, Salt: uint32(step)})
			a, b = b, a
			if step == 1 {
				_ = q.Wait() // ends lookahead before the loop is detected; queue errors are sticky
			}
		}
		_ = q.Wait()
		if q.Rank() == 0 {
			peak = q.Stats().PeakAllocatedBytes
		}
		return a.Fence().Wait()
	}).run(t, "TILING", skein.WithRanks(2), skein.WithLookahead("auto"))
	expected, _, otherErr := p.run(t, "")
	if err != nil || otherErr != nil || !slices.Equal(actual, expected) || peak > ownedBytes*11/10 {
		t.Errorf("rank 0 peaked at %d bytes for %d owned bytes, or results differ: %v, %v", peak, ownedBytes, err,
			otherErr)
	}
}
