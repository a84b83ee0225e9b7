package programs

import (
	"bufio"
	"bytes"
	"encoding/json"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/skein/skein/internal/cache"
	"github.com/skein/skein/internal/testenv"
)

// expectFailure runs job, which terminates only by failing, and checks that Skein logs cause exactly once. cause is
// empty for a failure outside Run, which Skein returns to the program without logging it.
func expectFailure(t *testing.T, job *exec.Cmd, cause string) {
	// A timeout also produces a nonzero exit status, so record whether it occurred.
	cancel, timedOut := job.Cancel, false
	job.Cancel = func() error {
		timedOut = true
		return cancel()
	}
	startTime := time.Now()
	output, err := job.CombinedOutput()
	t.Logf("%s took %v", job.Args[len(job.Args)-1], time.Since(startTime))
	_, logged, _ := strings.Cut(string(output), "the run has failed: ")
	logged, remainingOutput, _ := strings.Cut(logged, "\n")
	if err == nil || timedOut || !strings.Contains(logged, cause) ||
		strings.Contains(remainingOutput, "the run has failed") {
		t.Errorf("%v gave %v, hung %t:\n%s", job.Args, err, timedOut, output)
	}
}

func TestFailureOnOneRankTerminatesJob(t *testing.T) {
	program := testenv.Build(t, "testdata/endings")
	// These jobs have ranks that never return and are mostly idle, so they run concurrently with the other cases.
	var backgroundJobs sync.WaitGroup
	defer backgroundJobs.Wait()
	for _, job := range []*exec.Cmd{
		testenv.OpenMPI.Launch(t, 3, nil, program, "asleep"), testenv.MPICH.Launch(t, 3, nil, program, "asleep"),
		testenv.MPICH.Launch(t, 2, nil, program, "endless"),
	} {
		backgroundJobs.Go(func() { expectFailure(t, job, "gave up") })
	}
	testenv.EachMPI(t, func(t *testing.T, m testenv.MPI) {
		for failureMode, cause := range map[string]string{
			"return": "on rank 1: gave up", "panic": "panic: gave up", "memory": "cannot allocate 8796093022208 bytes",
			"exit0": "rank 1 has died", "exit3": "rank 1 has died", "kill": "rank 1 has died",
			"setting": "", "fewer": "",
		} {
			expectFailure(t, m.Launch(t, 3, nil, program, failureMode), cause)
		}
		testenv.MockCUDA.Use(t)
		faultyDriver, err := cache.Cache{Root: testenv.CacheDir()}.BuildLibrary([]string{"cc", "-Wl,--no-as-needed",
			os.Getenv("SKEIN_CUDA_DRIVER")},
			"int cuEventQuery(void* event) { return 214; } // an uncorrectable error in the GPU's memory", "")
		if err != nil {
			t.Fatal(err)
		}
		expectFailure(t, m.Launch(t, 3, []string{"SKEIN_CUDA_DRIVER=" + faultyDriver,
			"SKEIN_CACHE_DIR=" + os.Getenv("SKEIN_CACHE_DIR")}, program, "device"), "CUDA error 214")
	})
}

// interruptCommand starts command, sends it signal after it prints "running", and returns its remaining output.
func interruptCommand(t *testing.T, command *exec.Cmd, signal syscall.Signal) (string, error) {
	pipe, err := command.StdoutPipe()
	if err != nil {
		t.Fatal(err)
	}
	if err := command.Start(); err != nil {
		t.Fatal(err)
	}
	lines := bufio.NewReader(pipe)
	if line, err := lines.ReadString('\n'); line != "running\n" || command.Process.Signal(signal) != nil {
		t.Errorf("%v printed %q, with %v", command.Args, line, err)
	}
	remainingOutput, _ := io.ReadAll(lines)
	return string(remainingOutput), command.Wait()
}

func TestSignalFlushesReportsAndIsRedelivered(t *testing.T) {
	program := testenv.Build(t, "testdata/endings")
	configureReports := func(t *testing.T, ranks ...string) (variables []string, checkReports func()) {
		directory := t.TempDir()
		return []string{
			"SKEIN_TRACE=" + filepath.Join(directory, "trace.json"),
			"SKEIN_METRICS_FILE=" + filepath.Join(directory, "metrics.txt"),
		}, func() {
			for _, rank := range ranks {
				trace, _ := os.ReadFile(filepath.Join(directory, "trace"+rank+".json"))
				metrics, _ := os.ReadFile(filepath.Join(directory, "metrics"+rank+".txt"))
				if !json.Valid(trace) || !bytes.Contains(trace, []byte("main.shift")) ||
					!bytes.Contains(metrics, []byte("skein_kernel_launches_total")) {
					t.Errorf("rank %q left the trace %.100q and the metrics %.100q", rank, trace, metrics)
				}
			}
		}
	}
	for _, signal := range []syscall.Signal{syscall.SIGINT, syscall.SIGTERM} {
		variables, checkReports := configureReports(t, "", ".1")
		for _, variables := range [][]string{nil, append(variables, "SKEIN_RANKS=2")} {
			command := testenv.Command(t, variables, program, "none")
			_, err := interruptCommand(t, command, signal)
			if command.ProcessState.Sys().(syscall.WaitStatus).Signal() != signal {
				t.Errorf("%v with %v gave %v", signal, variables, err)
			}
		}
		checkReports()

		variables, checkReports = configureReports(t, "")
		if output, err := interruptCommand(t, testenv.Command(t, variables, program, "handler"), signal); err != nil ||
			output != "handled 1\n" {
			t.Errorf("a program that handles %v printed %q, with %v", signal, output, err)
		}
		checkReports()
	}
	testenv.EachMPI(t, func(t *testing.T, m testenv.MPI) {
		variables, checkReports := configureReports(t, "", ".1", ".2")
		output, _ := interruptCommand(t, m.Launch(t, 3, variables, program, "none"), syscall.SIGINT)
		if strings.Contains(output, "handled") {
			t.Errorf("the job went on: %s", output)
		}
		checkReports()
	})
}
