package api

import (
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/skein/skein"
	"github.com/skein/skein/collective"
)

// Each chunk waits for the other chunks, so serial execution would deadlock.
func TestChunksOfOneTaskRunConcurrently(t *testing.T) {
	runProgram(t, func(q *skein.Queue) error {
		a, b := skein.NewBuffer1[int](q, 90), skein.NewBuffer1[int](q, 90)
		for range 3 {
			var barrier sync.WaitGroup
			barrier.Add(3)
			q.Native1(a.Range(), func(*skein.Task, skein.Range1) error {
				barrier.Done()
				barrier.Wait()
				return nil
			}, a.Read(skein.Neighbourhood(1)), b.Write(skein.OneToOne()), skein.Oversubscribe(3))
			a, b = b, a
		}
		return nil
	})
}

func TestSubmissionBackpressure(t *testing.T) {
	const taskCount = 50_000
	runProgram(t, func(q *skein.Queue) error {
		var submitted atomic.Int64
		v := skein.NewBuffer1[int](q, 4)
		q.HostOn(0, func(*skein.Task) error {
			for previousCount := int64(-1); previousCount != submitted.Load(); time.Sleep(50 * time.Millisecond) {
				previousCount = submitted.Load()
			}
			if pendingCount := submitted.Load(); pendingCount > taskCount/2 {
				t.Errorf("the program got %d tasks ahead", pendingCount)
			}
			return nil
		}, v.Write(skein.All()))
		for ; submitted.Load() < taskCount; submitted.Add(1) {
			q.For1(v.Range(), increment{v})
		}
		return nil
	})
}

// Each task blocks until all tasks have started, so they must run concurrently.
func TestCollectiveTasksHaveNoConcurrencyLimit(t *testing.T) {
	runProgram(t, func(q *skein.Queue) error {
		groups := make([]skein.Group, 60)
		for i := range groups {
			groups[i] = skein.NewGroup(q)
		}
		var barrier sync.WaitGroup
		barrier.Add(len(groups))
		for _, g := range groups {
			g.Collective(func(_ *skein.Task, c *collective.Comm) error {
				barrier.Done()
				barrier.Wait()
				return collective.Barrier(c)
			})
		}
		return nil
	}, skein.WithRanks(2), skein.WithThreads(1), skein.WithHorizonMaxParallelism(1024))
}

// In-process ranks have few message tags, and these messages are all in flight concurrently.
func TestMoreInFlightMessagesThanTags(t *testing.T) {
	runProgram(t, func(q *skein.Queue) error {
		v := skein.NewBuffer1[int](q, 2)
		var snapshots []skein.Future[[]int]
		for range 700 {
			q.For1(v.Range(), increment{v})
			snapshots = append(snapshots, v.Fence())
		}
		for i, snapshot := range snapshots {
			if actual := mustWait(t, snapshot); !slices.Equal(actual, []int{i + 1, i + 1}) {
				t.Errorf("fence %d gave %v", i, actual)
			}
		}
		return nil
	}, skein.WithRanks(2), skein.WithMessageDelay(2*time.Millisecond, 4), skein.WithLogLevel("error"))
}

// The task duration varies, so Wait races with the completion of its epoch in some iterations and blocks in others.
func TestWaitHasNoLostWakeup(t *testing.T) {
	for _, option := range []skein.Option{skein.WithRanks(1), skein.WithRanks(2), skein.WithDryRun(1, 4)} {
		runAndCaptureLog(t, func(q *skein.Queue) (err error) {
			for i := 0; i < 1000 && err == nil; i++ {
				var ran atomic.Bool
				q.HostOn(0, func(*skein.Task) error {
					for startTime := time.Now(); time.Since(startTime) < time.Duration(i%60)*time.Microsecond; {
						runtime.Gosched()
					}
					ran.Store(true)
					return nil
				})
				err = q.Wait()
				if q.Rank() == 0 && !ran.Load() {
					t.Errorf("wait %d returned before its task", i)
				}
			}
			return err
		}, option)
	}
}

type spread struct {
	Out  vector
	From skein.Scalar[int]
}

func (k spread) Run(i int) { k.Out.Set(i, k.From.Get()) }

func TestReductionResultIsOverwrittenAndReadOnAllRanks(t *testing.T) {
	runProgram(t, func(q *skein.Queue) error {
		v, s := skein.NewBuffer1[int](q, 8), skein.NewScalar[int](q)
		expectValue := func(expected int) {
			q.For1(v.Range(), spread{v, s})
			if actual := mustWait(t, v.Fence()); !slices.Equal(actual, slices.Repeat([]int{expected}, 8)) {
				t.Errorf("rank %d got %v, want %d", q.Rank(), actual, expected)
			}
		}
		q.For1(skein.Span(0, 5), tally{skein.Sum(s)}, skein.Unsplit())
		expectValue(5)
		q.For1(skein.Span(0, 100), tally{skein.Sum(s).WithOld()})
		expectValue(105)
		q.For1(skein.Span(0, 100), tally{skein.Sum(s)})
		out := s.Overwrite()
		q.HostOn(2, func(t *skein.Task) error { out.In(t).Set(0, 7); return nil }, out)
		expectValue(7)
		return nil
	}, skein.WithRanks(4), skein.WithMessageDelay(time.Millisecond, 5))
}

func TestLookaheadAllocatesBufferAndHaloOnce(t *testing.T) {
	const rows, cols = 1 << 20, 1 << 10
	runAndCaptureLog(t, func(q *skein.Queue) error {
		a, b := skein.NewBuffer2[int](q, rows, cols), skein.NewBuffer2[int](q, rows, 1)
		q.For2(a.Range(), ones{a})
		q.For2(b.Range(), clamped{b, a})
		err := q.Wait()
		peakBytes, ownedBytes := q.Stats().PeakAllocatedBytes, int64(8*rows*cols/4)
		if peakBytes > ownedBytes+ownedBytes/100 {
			t.Errorf("a share of %d bytes took %d", ownedBytes, peakBytes)
		}
		return err
	}, skein.WithDryRun(1, 4), skein.WithDevices("cuda"))
}
