package api

import (
	"runtime"
	"testing"
	"time"
	"unsafe"

	"github.com/skein/skein"
)

type seeded struct {
	Flag bool
	Out  vector
	Seed int
}

func (k seeded) Run(i int) { k.Out.Set(i, i+k.Seed) }

// In each case, the last rank makes a different call from the other ranks; isLastRank is 1 on it and 0 elsewhere.
func TestDivergentRanksReturnError(t *testing.T) {
	for marker, diverge := range map[string]func(q *skein.Queue, v vector, isLastRank int){
		"odd field": func(q *skein.Queue, v vector, isLastRank int) {
			q.For1(v.Range(), seeded{Out: v, Seed: isLastRank}) // @odd field
		},
		"odd range": func(q *skein.Queue, v vector, isLastRank int) {
			q.For1(skein.Span(0, 50+40*isLastRank), inPlace{skein.NewBuffer1[int](q, 100), v}) // @odd range
		},
		"odd slice": func(q *skein.Queue, _ vector, isLastRank int) {
			skein.Buffer1From(q, append(make([]int, 100_000), isLastRank)) // @odd slice
		},
		"odd size": func(q *skein.Queue, _ vector, isLastRank int) {
			skein.NewBuffer1[int](q, 5+isLastRank) // @odd size
		},
		"odd scalar": func(q *skein.Queue, _ vector, isLastRank int) {
			skein.NewScalar[int](q).Set(isLastRank) // @odd scalar
		},
		"odd order": func(q *skein.Queue, v vector, isLastRank int) {
			// The order differs between ranks, as it would in a range over a map.
			for _, seed := range []int{isLastRank, 1 - isLastRank} {
				q.For1(v.Range(), seeded{Out: v, Seed: seed}) // @odd order
			}
		},
		"odd buffer": func(q *skein.Queue, v vector, isLastRank int) {
			q.For1(v.Range(), count{[]vector{v, skein.NewBuffer1[int](q, 100)}[isLastRank]}) // @odd buffer
		},
		"odd type": func(q *skein.Queue, _ vector, isLastRank int) {
			if isLastRank == 1 {
				skein.NewBuffer1[float64](q, 5) // @odd type
			} else {
				skein.NewBuffer1[int](q, 5)
			}
		},
		"odd host": func(q *skein.Queue, _ vector, isLastRank int) {
			q.HostOn(isLastRank, doNothing) // @odd host
		},
		"odd hint": func(q *skein.Queue, v vector, isLastRank int) {
			q.For1(v.Range(), count{v}, []skein.Hint{skein.Unsplit()}[:isLastRank]...) // @odd hint
		},
		"odd fence": func(_ *skein.Queue, v vector, isLastRank int) {
			if isLastRank == 1 {
				_, _ = v.Fence().Wait() // @odd fence
			}
		},
	} {
		for _, rankCount := range []int{2, 12} {
			expectError(t, skein.Run(func(q *skein.Queue) error {
				v := skein.NewBuffer1[int](q, 100)
				q.For1(v.Range(), count{v})
				earlierFence := v.Fence()
				diverge(q, v, (q.Rank()+1)/rankCount)
				q.HostOn(0, func(*skein.Task) error {
					t.Errorf("%s: a later host task ran", marker)
					return nil
				})
				// Without the divergence check, this many tasks would fill every queue and deadlock.
				for range 3000 {
					q.For1(v.Range(), inPlace{skein.NewBuffer1[int](q, 100), v})
				}
				_, err := computeSum(q, v)
				expectError(t, err, "ranks differ", findMarkedLine(t, marker))
				if mustWait(t, earlierFence)[7] != 7 {
					t.Errorf("%s: an earlier fence is wrong", marker)
				}
				return nil
			}, skein.WithRanks(rankCount), skein.WithDevices("go"), skein.WithMessageDelay(100*time.Microsecond, 3)),
				"ranks differ")
		}
	}
}

func TestEarlyReturnOfOneRankIsDetected(t *testing.T) {
	expectError(t, skein.Run(func(q *skein.Queue) error {
		if q.Rank() == 0 {
			return nil
		}
		return q.Wait()
	}, skein.WithRanks(2)), "rank 0 is at the end of the program, and rank 1 at ")
}

// Ranks 1 and 2 make no further call, so only the divergence check can unblock the fence of rank 0.
func TestDivergenceIsDetectedOnIdleRanks(t *testing.T) {
	detected := make(chan struct{})
	expectError(t, skein.Run(func(q *skein.Queue) error {
		v := skein.NewBuffer1[int](q, 100)
		if q.Rank() == 0 {
			defer close(detected)
			_, err := v.Fence().Wait() // @lonely fence
			return err
		}
		q.For1(v.Range(), count{v}) // @idle after this
		<-detected
		return nil
	}, skein.WithRanks(3)), findMarkedLine(t, "lonely fence"), findMarkedLine(t, "idle after this"))
}

func TestGarbageCollectionAndCapturedValuesMayDiffer(t *testing.T) {
	runProgram(t, func(q *skein.Queue) error {
		for iteration := range 20 {
			v, rankLocalSlice := skein.NewBuffer1[int](q, 100), make([]int, q.Rank())
			q.For1(v.Range(), count{v})
			q.HostOn(iteration%3, func(*skein.Task) error { clear(rankLocalSlice); return nil }, v.Read(skein.All()))
			if sum, err := computeSum(q, v); err != nil || sum != 4950 {
				t.Errorf("got %d, %v", sum, err)
			}
			if q.Rank() == 1 {
				v.Release()
			} else if q.Rank() == 2 && iteration%4 == 0 {
				runtime.GC()
			}
		}
		return nil
	}, skein.WithRanks(3))
}

func TestPaddingAndCallSitesMayDiffer(t *testing.T) {
	type padded struct {
		Small int8
		Large int
	}
	runProgram(t, func(q *skein.Queue) error {
		k, data := seeded{Out: skein.NewBuffer1[int](q, 10)}, make([]padded, 10_000)
		*(*byte)(unsafe.Add(unsafe.Pointer(&k), 1)) = byte(q.Rank())
		*(*byte)(unsafe.Add(unsafe.Pointer(&data[9000]), 1)) = byte(q.Rank())
		skein.Buffer1From(q, data)
		if q.Rank() == 0 {
			q.For1(k.Out.Range(), k)
		} else {
			q.For1(skein.Span(0, 10), k)
		}
		// Submit more calls than a rank may run ahead of the others, with no wait between them.
		for i := 0; i < 150_000 && !testing.Short(); i++ {
			q.For1(skein.Span(0, 1), increment{k.Out})
		}
		return nil
	}, skein.WithRanks(3), skein.WithDevices("go"))
}
