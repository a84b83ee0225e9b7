package api

import (
	"runtime"
	"testing"
	"time"

	"github.com/skein/skein"
)

type ones struct{ Out matrix }

func (k ones) Run(y, x int) { k.Out.Set(y, x, 1) }

type clamped struct{ Out, In matrix }

func (k clamped) Run(y, x int) {
	rows, _ := k.In.Size()
	k.Out.Set(y, x, k.In.At(max(y-1, 0), x)+k.In.At(min(y+1, rows-1), x))
}

type wrapped struct{ Out, In matrix }

func (k wrapped) Run(y, x int) {
	rows, _ := k.In.Size()
	k.Out.Set(y, x, k.In.At((y-1+rows)%rows, x)+k.In.At((y+1)%rows, x))
}

// Each buffer is allocated once, with the size of the rank's rows plus their halo. Each halo row is sent once,
// regardless of how often it is read.
func TestAllocationsAndTransfersAreMinimal(t *testing.T) {
	const rankCount, rows, cols, rowBytes = 4, 4000, 50, 50 * 8
	for _, periodic := range []bool{false, true} {
		runProgram(t, func(q *skein.Queue) error {
			a, b := skein.NewBuffer2[int](q, rows, cols), skein.NewBuffer2[int](q, rows, cols)
			q.For2(a.Range(), ones{a})
			for range 3 {
				if periodic {
					q.For2(a.Range(), wrapped{b, a})
				} else {
					q.For2(a.Range(), clamped{b, a})
				}
			}
			err := q.Wait()
			halo := int64(2)
			if !periodic && q.Rank()%(rankCount-1) == 0 {
				halo = 1
			}
			// The integer division discards the barrier's bytes, which are fewer than rowBytes.
			if s := q.Stats(); s.PeakAllocatedBytes/rowBytes != 2*rows/rankCount+halo || s.SentBytes/rowBytes != halo {
				t.Errorf("periodic %t, rank %d: %+v", periodic, q.Rank(), s)
			}
			return err
		}, skein.WithRanks(rankCount), skein.WithLookahead("infinite"))
	}
}

func TestBuffersAreFreedByReleaseOrGC(t *testing.T) {
	const elementCount, iterationCount = 2 << 20, 100
	for _, release := range []bool{true, false} {
		runProgram(t, func(q *skein.Queue) error {
			for range iterationCount {
				v := skein.NewBuffer1[int](q, elementCount)
				q.For1(v.Range(), count{v})
				if release {
					v.Release()
				}
			}
			err := q.Wait()
			if peakBufferCount := q.Stats().PeakAllocatedBytes / (8 * elementCount); release && peakBufferCount != 1 ||
				peakBufferCount > iterationCount/3 {
				t.Errorf("release %t: %d buffers were held at once", release, peakBufferCount)
			}
			return err
		})
	}
}

func TestBufferedTasksAreFlushedWithoutWait(t *testing.T) {
	runProgram(t, func(q *skein.Queue) error {
		v := skein.NewBuffer1[int](q, 100)
		q.For1(v.Range(), count{v})
		for q.Stats().KernelLaunches == 0 {
			time.Sleep(time.Millisecond)
		}
		return nil
	})
}

func TestLongProgramsRunInConstantMemory(t *testing.T) {
	const setupAllocations = 50_000 // for kernel translation and for filling the object pools
	taskCount := 1_000_000
	if testing.Short() {
		taskCount = 50_000
	}
	readHeapStats := func() (live, allocations int) {
		var m runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&m)
		return int(m.HeapAlloc), int(m.Mallocs)
	}
	runProgram(t, func(q *skein.Queue) error {
		v, constant := skein.NewBuffer1[int](q, 64), skein.NewScalar[int](q)
		liveBefore, allocationsBefore := readHeapStats()
		for range taskCount {
			q.For1(v.Range(), increment{v})
		}
		_, allocations := readHeapStats()
		for range taskCount / 20 {
			constant.Fence()
		}
		if live, _ := readHeapStats(); live-liveBefore > 8<<20 ||
			allocations-allocationsBefore > taskCount+setupAllocations {
			t.Errorf("the heap grew by %d bytes, with %d allocations", live-liveBefore, allocations-allocationsBefore)
		}
		sum, err := computeSum(q, v)
		if sum != 64*taskCount {
			t.Errorf("counted to %d", sum)
		}
		return err
	})
}

func TestEmptyBuffersAndRangesDoNothing(t *testing.T) {
	runProgram(t, func(q *skein.Queue) error {
		emptyBuffer, nonEmptyBuffer := skein.Buffer1From[int](q, nil), skein.NewBuffer1[int](q, 5)
		q.For1(emptyBuffer.Range(), count{emptyBuffer})
		q.For1(skein.Span(9, 2), increment{nonEmptyBuffer})
		empty, err := emptyBuffer.Fence().Wait()
		zeros, _ := nonEmptyBuffer.Fence().Wait()
		if s := q.Stats(); len(empty) != 0 || len(zeros) != 5 || s != (skein.Stats{}) {
			t.Errorf("got %v and %v, with %+v", empty, zeros, s)
		}
		return err
	}, skein.WithRanks(2))
}

type square struct{ Out, In matrix }

func (k square) Run(y, x int) {
	k.Out.Set(y, x, k.In.At(y-1, x-1)+k.In.At(y+1, x+1)+k.In.At(y-1, x+1)+k.In.At(y+1, x-1))
}

func TestGPUStagesOnlyChunkBoundaries(t *testing.T) {
	t.Setenv("SKEIN_TILING", "off") // keeps the halo one element deep
	const n = 30_000
	summary := runAndCaptureLog(t, func(q *skein.Queue) error {
		a, b := skein.NewBuffer2[int](q, n, n), skein.NewBuffer2[int](q, n, n)
		for range 100 {
			q.For2(skein.Rect(skein.Span(1, n-1), skein.Span(1, n-1)), square{b, a})
			a, b = b, a
		}
		return nil
	}, skein.WithDryRun(4, 9), skein.WithDevices("cuda"))
	if boundaryBytes := 2 * 2 * 4 * (n/3 + 2) * 8; parseMetric(t, summary, "on host") > 1.1*float64(boundaryBytes) {
		t.Errorf("the sides of both buffers, in and out, have %d bytes, but:\n%s", boundaryBytes, summary)
	}
}
