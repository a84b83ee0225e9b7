package api

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"
	"unsafe"

	"github.com/skein/skein"
	"github.com/skein/skein/collective"
	"github.com/skein/skein/csrc/native"
	"github.com/skein/skein/internal/cache"
	"github.com/skein/skein/internal/comm/mpi"
	"github.com/skein/skein/internal/testenv"
)

func exerciseCollectives(_ *skein.Task, c *collective.Comm) (err error) {
	ownRank, rankCount := c.Rank(), c.Ranks()
	var gathered, sequence []int
	for rank := range rankCount {
		gathered = append(gathered, slices.Repeat([]int{rank}, rank)...)
	}
	for i := range 1000 * rankCount {
		sequence = append(sequence, i)
	}
	expect := func(operation string, expected []int) func([]int, error) {
		return func(actual []int, operationErr error) {
			if !slices.Equal(actual, expected) {
				operationErr = errors.Join(operationErr,
					fmt.Errorf("%s gave %.20v on rank %d of %d", operation, actual, ownRank, rankCount))
			}
			err = errors.Join(err, operationErr)
		}
	}
	add, localValues := func(a, b int) int { return a + b }, slices.Repeat([]int{ownRank}, ownRank)
	for root := range rankCount {
		selectOnRoot := func(values []int) []int { return map[int][]int{root: values}[ownRank] }
		expect("Bcast", sequence)(collective.Bcast(c, root, selectOnRoot(sequence)))
		expect("Scatter", sequence[1000*ownRank:][:1000])(collective.Scatter(c, root, selectOnRoot(sequence)))
		expect("Gather", selectOnRoot(gathered))(collective.Gather(c, root, localValues))
		expect("Reduce", selectOnRoot([]int{rankCount, len(gathered)}))(collective.Reduce(c, root,
			[]int{1, ownRank}, add))
	}
	expect("AllGather", gathered)(collective.AllGather(c, localValues))
	expect("AllReduce", []int{len(gathered)})(collective.AllReduce(c, []int{ownRank}, add))
	err = errors.Join(err, collective.Send(c, (ownRank+1)%rankCount, sequence[ownRank:]),
		collective.Send(c, (ownRank+1)%rankCount, []int{}), collective.Barrier(c))
	expect("Recv", sequence[(ownRank+rankCount-1)%rankCount:])(collective.Recv[int](c, (ownRank+rankCount-1)%rankCount))
	expect("an empty Recv", nil)(collective.Recv[int](c, (ownRank+rankCount-1)%rankCount))
	return err
}

func runCollectivesInTwoGroups(q *skein.Queue) error {
	// The first group's task returns only if the second group's task runs concurrently.
	started := make(chan struct{})
	q.Collective(func(t *skein.Task, c *collective.Comm) error {
		<-started
		return exerciseCollectives(t, c)
	})
	skein.NewGroup(q).Collective(func(t *skein.Task, c *collective.Comm) error {
		close(started)
		return exerciseCollectives(t, c)
	})
	return nil
}

func TestCollectives(t *testing.T) {
	for _, ranks := range []int{1, 2, 3, 4, 7} {
		runProgram(t, runCollectivesInTwoGroups, skein.WithRanks(ranks),
			skein.WithMessageDelay(100*time.Microsecond, 1))
	}
}

// An application may initialize MPI itself, call it alongside Skein, and finalize it.
func TestApplicationInitializedMPI(t *testing.T) {
	if _, launched := mpi.DetectLauncher(); !launched {
		testenv.EachMPI(t, func(t *testing.T, m testenv.MPI) {
			path, err := cache.Cache{Root: testenv.CacheDir()}.BuildLibrary([]string{testenv.Program(t, "mpicc."+string(m))}, `#include <mpi.h>
				int start(void) { int level; return MPI_Init_thread(0, 0, MPI_THREAD_MULTIPLE, &level); }
				int total(int comm, int n) { MPI_Allreduce(MPI_IN_PLACE, &n, 1, MPI_INT, MPI_SUM, MPI_Comm_f2c(comm)); return n; }
				int finish(void) { return MPI_Finalize(); }`, "")
			if err != nil {
				t.Fatal(err)
			}
			t.Setenv("APPLICATION", path)
			t.Setenv("UCX_ERROR_SIGNALS", "")
			m.Relaunch(t, 3, "TestApplicationInitializedMPI")
		})
		return
	}
	var start, total, finish native.Func
	library, err := native.Open(os.Getenv("APPLICATION"), true)
	symbols := map[string]*native.Func{"start": &start, "total": &total, "finish": &finish}
	if err != nil || library.Bind(symbols) != nil || start.Call() != 0 {
		t.Fatal("cannot start MPI: ", err)
	}
	runProgram(t, runCollectivesInTwoGroups)
	runProgram(t, func(q *skein.Queue) error {
		for _, g := range []skein.Group{skein.NewGroup(q), skein.NewGroup(q)} {
			g.Collective(func(_ *skein.Task, c *collective.Comm) error {
				handle, err := c.MPI()
				if err == nil && total.Call(uintptr(handle), uintptr(c.Rank()+1)) != 6 {
					err = errors.New("the library's sum is wrong")
				}
				return err
			})
		}
		return sumFirst100Indices(q)
	})
	if finish.Call() != 0 {
		t.Error("Skein has ended the application's MPI")
	}
	expectError(t, skein.Run(sumFirst100Indices), "has ended")
}

func TestHostTaskFailureAbortsAllRanks(t *testing.T) {
	for expected, fail := range map[string]func(*skein.Task, skein.Window1[int]) error{
		"reader: no such file": func(*skein.Task, skein.Window1[int]) error { return errors.New("no such file") },
		findMarkedLine(t, "host panic") + ": panic: oops": func(*skein.Task, skein.Window1[int]) error {
			panic("oops") // @host panic
		},
		"outside the window": func(_ *skein.Task, w skein.Window1[int]) error { w.At(0); return nil },
		"was declared with Read": func(_ *skein.Task, w skein.Window1[int]) error {
			w.Set(w.Range().Lo, 1)
			return nil
		},
	} {
		expectError(t, skein.Run(func(q *skein.Queue) error {
			in := skein.NewBuffer1[int](q, 30).Read(skein.EvenSplit())
			q.Collective(func(task *skein.Task, c *collective.Comm) error {
				if c.Rank() == 1 {
					return fail(task, in.In(task))
				}
				return collective.Barrier(c)
			}, in, skein.Name("reader"))
			expectError(t, q.Wait(), expected)
			return nil
		}, skein.WithRanks(3)), expected)
	}
}

func TestHostObjectSerializesTasks(t *testing.T) {
	runProgram(t, func(q *skein.Queue) error {
		text := skein.NewHostObject(q, "")
		for i := range 50 {
			q.HostOn(i%2, func(t *skein.Task) error {
				time.Sleep(time.Duration(i%3) * 100 * time.Microsecond)
				*text.In(t) += fmt.Sprint(i % 10)
				return nil
			}, text)
		}
		snapshot := text.Fence()
		q.HostOn(0, func(t *skein.Task) error { *text.In(t) = "later"; return nil }, text)
		actual, err := snapshot.Wait()
		if actual != strings.Repeat([]string{"02468", "13579"}[q.Rank()], 5) {
			t.Errorf("rank %d has %q", q.Rank(), actual)
		}
		return err
	}, skein.WithRanks(2))
}

func TestWaitsAreCancellableAndDoNotBlockOtherTasks(t *testing.T) {
	runProgram(t, func(q *skein.Queue) error {
		slow, release := skein.NewScalar[int](q), make(chan struct{})
		out := slow.Overwrite()
		q.HostOn(0, func(t *skein.Task) error {
			<-release
			out.In(t).Set(0, 5)
			return nil
		}, out)
		future := slow.Fence()
		ctx, cancel := context.WithTimeout(t.Context(), 5*time.Millisecond)
		defer cancel()
		if err := sumFirst100Indices(q); err != nil {
			return err
		}
		if _, err := future.WaitContext(ctx); !errors.Is(err, context.DeadlineExceeded) ||
			!errors.Is(q.WaitContext(ctx), context.DeadlineExceeded) {
			t.Errorf("got %v", err)
		}
		close(release)
		actual, err := future.Wait()
		if actual != 5 {
			t.Errorf("got %d", actual)
		}
		return err
	})
}

func TestNativeTaskEnqueuesOnStream(t *testing.T) {
	for _, b := range []testenv.Backend{testenv.MockCUDA, testenv.CUDA} {
		t.Run(string(b), func(t *testing.T) {
			b.Use(t)
			var copyAsync native.Func
			driver, err := native.Open(cmp.Or(os.Getenv("SKEIN_CUDA_DRIVER"), "libcuda.so.1"), false)
			if err != nil || driver.Bind(map[string]*native.Func{"cuMemcpyAsync": &copyAsync}) != nil {
				t.Fatal(err)
			}
			runProgram(t, func(q *skein.Queue) error {
				a, copied := skein.NewBuffer1[int](q, 100), skein.NewBuffer1[int](q, 100)
				q.For1(a.Range(), count{a})
				in, out := a.Read(skein.OneToOne()), copied.Overwrite(skein.OneToOne())
				q.Native1(a.Range(), func(t *skein.Task, chunk skein.Range1) error {
					bytes := uintptr(chunk.Len()) * unsafe.Sizeof(0)
					if copyAsync.Call(uintptr(out.In(t).Pointer()), uintptr(in.In(t).Pointer()),
						bytes, t.Stream()) != 0 {
						return errors.New("the copy was refused")
					}
					return nil
				}, in, out)
				sum, err := computeSum(q, copied)
				if sum != 4950 {
					t.Errorf("the sum is %d", sum)
				}
				return err
			}, skein.WithDevices(strings.Split(b.Devices(2), ",")...))
		})
	}
}

func TestWaitInsideTaskReturnsError(t *testing.T) {
	var waitAtDepth func(q *skein.Queue, remainingDepth int) error
	waitAtDepth = func(q *skein.Queue, remainingDepth int) error {
		if remainingDepth == 0 {
			return q.Wait()
		}
		return waitAtDepth(q, remainingDepth-1)
	}
	for _, depth := range []int{0, 200} {
		expectError(t, skein.Run(func(q *skein.Queue) error {
			submitted, returned := make(chan struct{}), make(chan struct{})
			q.HostOn(0, func(*skein.Task) error {
				defer close(returned)
				<-submitted
				return waitAtDepth(q, depth)
			})
			close(submitted)
			<-returned
			return nil
		}), "a task cannot wait")
	}
}

// All messages are sent before any is received, and their sizes vary, so reusing an in-flight buffer would corrupt the
// result.
func TestAppendRecvConcatenatesMessages(t *testing.T) {
	runProgram(t, func(q *skein.Queue) error {
		q.Collective(func(_ *skein.Task, c *collective.Comm) (err error) {
			var actual, expected []int
			for iteration := range 20 {
				for _, length := range []int{0, 15, 16, 40 * iteration, 5000} {
					message := slices.Repeat([]int{len(expected)}, length)
					expected = append(expected, message...)
					err = errors.Join(err, collective.Send(c, (c.Rank()+1)%c.Ranks(), message))
				}
				for i := 0; i < 5 && err == nil; i++ {
					actual, err = collective.AppendRecv(c, (c.Rank()+c.Ranks()-1)%c.Ranks(), actual)
				}
			}
			if !slices.Equal(actual, expected) {
				t.Errorf("rank %d received other values", c.Rank())
			}
			return err
		})
		return nil
	}, skein.WithRanks(3), skein.WithMessageDelay(time.Millisecond, 1))
}
