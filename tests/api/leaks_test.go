package api

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"regexp"
	"runtime"
	"runtime/debug"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/skein/skein"
	"github.com/skein/skein/internal/cache"
	"github.com/skein/skein/internal/comm/mpi"
	"github.com/skein/skein/internal/testenv"
)

var soakTasks = flag.Int("soak", 50_000, "how many tasks the soak test runs")

// measureResidentBytes returns the resident set size of the process, which includes memory outside the Go heap.
func measureResidentBytes(t *testing.T) int {
	debug.FreeOSMemory()
	var size, pages int
	text, err := os.ReadFile("/proc/self/statm")
	if _, scanErr := fmt.Sscan(string(text), &size, &pages); err != nil || scanErr != nil {
		t.Error(err, scanErr)
	}
	return pages * os.Getpagesize()
}

// newCleanupProgram returns a program that leaves live buffers and in-flight messages for shutdown to release. If fails
// is set, rank 1 returns an error.
func newCleanupProgram(fails bool, elementCount int) func(*skein.Queue) error {
	return func(q *skein.Queue) error {
		a, b := skein.NewBuffer1[int](q, elementCount), skein.NewBuffer1[int](q, elementCount)
		q.For1(a.Range(), count{a})
		if _, err := computeSum(q, a); err != nil {
			return err
		}
		if fails && q.Rank() == 1 {
			return errors.New("gave up")
		}
		q.For1(a.Range(), inPlace{b, a})
		b.Fence(skein.Within(skein.Span(0, 50_000)))
		return runCollectivesInTwoGroups(q)
	}
}

// TestMain checks for leaked goroutines.
func TestRunLeaksNoMemoryOrFileDescriptors(t *testing.T) {
	const iterationCount, elementCount = 12, 4 << 20
	var bytes, descriptorCounts [2]int
	for phase := range 2 {
		for iteration := range iterationCount / 2 {
			fails := iteration%2 == 0
			err := skein.Run(newCleanupProgram(fails, elementCount), skein.WithRanks(2),
				skein.WithMetricsFile(t.TempDir()+"/metrics"))
			if (err != nil) != fails {
				t.Fatal(err)
			}
		}
		descriptors, _ := os.ReadDir("/proc/self/fd")
		bytes[phase], descriptorCounts[phase] = measureResidentBytes(t), len(descriptors)
	}
	if bytes[1]-bytes[0] > 8*elementCount || descriptorCounts[1] > descriptorCounts[0] {
		t.Errorf("%v bytes and %v files", bytes, descriptorCounts)
	}
}

// rotated makes the ranks exchange a message at every step, since periodic halos are not widened.
type rotated struct{ Out, In skein.Buffer1[int] }

func (k rotated) Run(i int) { k.Out.Set(i, k.In.At((i+1)%k.In.Size())) }

// countingMPISource intercepts MPI calls through the profiling interface, and counts live requests and communicators.
const countingMPISource = `#include <mpi.h>
#include <stdio.h>
static _Atomic long requests, persistent, starts, communicators, all;
#define POST(name, counter, Data) \
	int MPI_##name(Data b, int n, MPI_Datatype t, int p, int g, MPI_Comm c, MPI_Request* r) { return all++, counter++, PMPI_##name(b, n, t, p, g, c, r); }
POST(Isend, requests, const void*) POST(Issend, requests, const void*) POST(Irecv, requests, void*)
POST(Send_init, persistent, const void*) POST(Recv_init, persistent, void*)
int MPI_Start(MPI_Request* r) { return starts++, requests++, PMPI_Start(r); }
int MPI_Request_free(MPI_Request* r) { return persistent--, PMPI_Request_free(r); }
int MPI_Iallreduce(const void* a, void* b, int n, MPI_Datatype t, MPI_Op o, MPI_Comm c, MPI_Request* r) { return requests++, PMPI_Iallreduce(a, b, n, t, o, c, r); }
int MPI_Comm_idup(MPI_Comm c, MPI_Comm* d, MPI_Request* r) { return requests++, communicators++, PMPI_Comm_idup(c, d, r); }
int MPI_Comm_dup(MPI_Comm c, MPI_Comm* d) { return communicators++, PMPI_Comm_dup(c, d); }
int MPI_Comm_split_type(MPI_Comm c, int t, int k, MPI_Info i, MPI_Comm* d) { return communicators++, PMPI_Comm_split_type(c, t, k, i, d); }
int MPI_Comm_create_group(MPI_Comm c, MPI_Group g, int t, MPI_Comm* d) { return communicators++, PMPI_Comm_create_group(c, g, t, d); }
int MPI_Comm_free(MPI_Comm* c) { return communicators--, PMPI_Comm_free(c); }
int MPI_Testsome(int n, MPI_Request r[], int* done, int slots[], MPI_Status s[]) {
	int result = PMPI_Testsome(n, r, done, slots, s);
	if (*done != MPI_UNDEFINED) requests -= *done;
	return result;
}
int MPI_Finalize(void) {
	if (all) printf("left: %ld requests, %ld persistent ones and %ld communicators; %ld starts\n", requests, persistent, communicators, starts), fflush(stdout);
	return PMPI_Finalize();
}`

func TestRunLeaksNoMPIRequestsOrCommunicators(t *testing.T) {
	if _, launched := mpi.DetectLauncher(); !launched {
		testenv.EachMPI(t, func(t *testing.T, m testenv.MPI) {
			counter, err := cache.Cache{Root: testenv.CacheDir()}.BuildLibrary([]string{testenv.Program(t,
				"mpicc."+string(m))}, countingMPISource, "")
			if err != nil {
				t.Fatal(err)
			}
			output := testenv.Output(t, m.Launch(t, 3, []string{"UCX_ERROR_SIGNALS="}, "env", "LD_PRELOAD="+counter,
				os.Args[0], "-test.run=^TestRunLeaksNoMPI"))
			// Each run's loop has at least 800 messages on a rank.
			noLeaks := regexp.MustCompile(
				`left: 0 requests, 0 persistent ones and 0 communicators; [1-9]\d{3,} starts`)
			if len(noLeaks.FindAllString(output, -1)) != 3 {
				t.Error(output)
			}
		})
		return
	}
	if err := skein.Job(func() error {
		for _, fails := range []bool{false, true, false} {
			if err := skein.Run(func(q *skein.Queue) error {
				a, b := skein.NewBuffer1[int](q, 300), skein.NewBuffer1[int](q, 300)
				for range 400 {
					q.For1(a.Range(), rotated{b, a})
					q.For1(a.Range(), rotated{a, b})
				}
				return newCleanupProgram(fails, 100_000)(q)
			}, skein.WithDevices("go"), skein.WithLogLevel("off")); (err != nil) != fails {
				return fmt.Errorf("a run that fails (%t) gave %w", fails, err)
			}
		}
		return nil
	}); err != nil {
		t.Fatal(err)
	}
}

// TestSoak submits most kinds of task, on buffers that are repeatedly allocated and released.
func TestSoak(t *testing.T) {
	const tasksPerIteration, sampleCount = 100, 10
	iterationCount := max(*soakTasks/tasksPerIteration/sampleCount, 1)
	runProgram(t, func(q *skein.Queue) error {
		v, shifted, stepCount, baselineBytes := skein.NewBuffer1[int](q, 64), skein.NewBuffer1[int](q, 64), 0, 0
		for sample := range sampleCount {
			for iteration := range iterationCount {
				for range (tasksPerIteration - 4) / 2 {
					q.For1(v.Range(), increment{v})
					q.For1(v.Range(), inPlace{shifted, v})
					stepCount++
				}
				scratch := skein.NewBuffer1[int](q, 64+iteration%16)
				q.For1(scratch.Range(), seeded{Out: scratch, Seed: stepCount})
				if iteration%2 == 0 {
					scratch.Release()
				}
				// Without a forced GC, up to 16,384 unreachable buffers await collection, which would mask a slow leak.
				if iteration%200 == 0 && q.Rank() == 0 {
					runtime.GC()
				}
				q.HostOn(iteration%2, doNothing, v.Read(skein.All()))
				if sum, err := computeSum(q, shifted); err != nil || sum != 64*stepCount {
					return errors.Join(err, fmt.Errorf("the sum is %d after %d steps", sum, stepCount))
				}
			}
			if q.Rank() == 0 {
				residentBytes := measureResidentBytes(t)
				t.Logf("%d tasks: %d KiB", (sample+1)*iterationCount*tasksPerIteration, residentBytes>>10)
				if sample <= 2 {
					baselineBytes = max(baselineBytes, residentBytes)
				} else if residentBytes > baselineBytes+baselineBytes/4+8<<20 {
					return fmt.Errorf("memory has grown from %d bytes to %d", baselineBytes, residentBytes)
				}
			}
		}
		return nil
	}, skein.WithRanks(2), skein.WithLogLevel("error"))
}

func TestIdleRunDoesNotSpin(t *testing.T) {
	getCPUTime := func() time.Duration {
		var usage unix.Rusage
		_ = unix.Getrusage(unix.RUSAGE_SELF, &usage)
		return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
	}
	// The program, the executors and the workers of both ranks share one OS thread.
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	runProgram(t, func(q *skein.Queue) error {
		err := errors.Join(newCleanupProgram(false, 1<<20)(q), q.Wait())
		runtime.GC()
		time.Sleep(100 * time.Millisecond)
		before := getCPUTime()
		time.Sleep(400 * time.Millisecond)
		if cpuTime := getCPUTime() - before; cpuTime > 100*time.Millisecond {
			t.Errorf("an idle run used %v of a core", cpuTime)
		}
		return err
	}, skein.WithRanks(2), skein.WithThreads(3))
}
