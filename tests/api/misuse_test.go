package api

import (
	"fmt"
	"testing"
	"time"

	"github.com/skein/skein"
	"github.com/skein/skein/executor"
)

func doNothing(*skein.Task) error { return nil }

// Backpressure blocks the program inside a Queue call while the host task calls the same Queue.
func TestConcurrentQueueUseReturnsError(t *testing.T) {
	expectError(t, skein.Run(func(q *skein.Queue) error {
		object := skein.NewHostObject(q, 0)
		q.HostOn(0, func(t *skein.Task) error {
			for ; t.Context().Err() == nil; time.Sleep(time.Millisecond) {
				skein.NewScalar[int](q)
			}
			return nil
		}, object)
		for range 10_000 {
			q.HostOn(0, doNothing, object)
		}
		return q.Wait()
	}), "two goroutines used the queue at once", "misuse_test.go:")
}

func TestSubmittingAfterRunPanicsWithTheCause(t *testing.T) {
	var closedQueue *skein.Queue
	runProgram(t, func(q *skein.Queue) error { closedQueue = q; return nil })
	defer func() { expectError(t, fmt.Errorf("%v", recover()), "only within their Run") }()
	skein.NewBuffer1[int](closedQueue, 1)
}

func TestZeroValuesAreErrors(t *testing.T) {
	_, err := vector{}.Fence().Wait()
	expectError(t, err, "from a constructor")
	for expected, misuse := range map[string]func(*skein.Queue){
		"from a constructor": func(*skein.Queue) { skein.Scalar[int]{}.Set(1) },
		"the buffer of an access is a zero value": func(q *skein.Queue) {
			q.HostOn(0, doNothing, vector{}.Read(skein.All()))
		},
		"a host object or group is a zero value": func(q *skein.Queue) {
			q.HostOn(0, doNothing, skein.HostObject[int]{})
		},
		"field Items of kernel api.tally is a zero": func(q *skein.Queue) { q.For1(skein.Span(0, 1), tally{}) },
	} {
		expectError(t, skein.Run(func(q *skein.Queue) error { misuse(q); return nil }), expected)
	}
}

// Linux would overcommit each of these allocations, and then kill the process when their pages were written.
func TestAllocationsExceedingHostMemoryReturnError(t *testing.T) {
	for _, rankCount := range []int{1, 3} {
		expectError(t, skein.Run(func(q *skein.Queue) error {
			var accesses []skein.Hint
			for range 5 {
				accesses = append(accesses,
					skein.NewBuffer1[byte](q, executor.HostMemory()/4).Overwrite(skein.OneToOne()))
			}
			q.Host1(skein.Span(0, executor.HostMemory()/4), func(*skein.Task, skein.Range1) error {
				return nil
			}, accesses...)
			return q.Wait()
		}, skein.WithRanks(rankCount)), "cannot allocate", fmt.Sprint("only ", executor.HostMemory()),
			"misuse_test.go:")
	}
}

type (
	hugeStruct struct{ Table [16<<10 + 1]byte }
	manyFields struct{ All [65]vector }
	manyLocals struct{}
	tooDeep    struct{}
)

func (hugeStruct) Run(int) {}
func (manyFields) Run(int) {}

func (manyLocals) Run(i int) {
	var a, b, c, d, e, f, g [8000]int
	a[i], b[i], c[i], d[i], e[i], f[i], g[i] = g[0], a[0], b[0], c[0], d[0], e[0], f[0]
}

type once[T interface{ step(*int) }] struct{}

func (once[T]) step(n *int) {
	var inner T
	inner.step(n)
}

type (
	deep4[T interface{ step(*int) }]  = once[once[once[once[T]]]]
	deep16[T interface{ step(*int) }] = deep4[deep4[deep4[deep4[T]]]]
)

func (tooDeep) Run(i int) { deep16[deep16[deep16[deep16[explodes]]]]{}.step(&i) }

func TestLimitErrorsStateTheLimit(t *testing.T) {
	for expected, k := range map[string]skein.Kernel1{
		"16384": hugeStruct{}, "64": manyFields{}, "409600": manyLocals{}, "64 ": tooDeep{},
	} {
		expectError(t, skein.Run(func(q *skein.Queue) error {
			q.For1(skein.Span(0, 1), k)
			return nil
		}), expected)
	}
	expectError(t, skein.Run(sumFirst100Indices, skein.WithRanks(1025)), "from 1 to 1024")
	expectError(t, skein.Run(sumFirst100Indices, skein.WithDryRun(0, 1<<24+1)), "to 16777216")
	expectError(t, skein.Run(func(q *skein.Queue) error {
		for range 256 {
			skein.NewGroup(q)
		}
		return nil
	}), "254 groups")
}
