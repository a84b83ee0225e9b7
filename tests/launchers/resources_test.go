package launchers

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/skein/skein/internal/testenv"
)

// useMockGPUs returns the variables under which each rank logs its GPUs.
func useMockGPUs(t *testing.T) []string {
	testenv.MockCUDA.Use(t)
	return []string{"SKEIN_DEVICES=cuda", "SKEIN_LOG_LEVEL=debug", "SKEIN_CACHE_DIR=" + os.Getenv("SKEIN_CACHE_DIR")}
}

// bindGPUs returns a script that makes only some of the mock's GPUs visible to each rank.
func bindGPUs(digits ...string) string {
	return fmt.Sprintf(
		`MOCK_CUDA_VISIBLE_DEVICES=$(echo %s | cut -d, -f$((rank + 1))) exec "$@"`,
		strings.Join(digits, ","),
	)
}

// countGPUs returns the log entries of the mock's GPUs with some digits, each of which has deviceCount devices on it.
func countGPUs(digits string, deviceCount int) map[string]int {
	const mockBytes = 1 << 30
	counts := map[string]int{" is GPU-": len(digits) * deviceCount}
	for _, digit := range digits {
		counts[fmt.Sprintf("%x, with a cap of %d bytes", digit, mockBytes/deviceCount/10*9)] = deviceCount
	}
	return counts
}

func TestGPUsAreSharedByUUID(t *testing.T) {
	variables := useMockGPUs(t)
	jobs := map[string]job{
		"all visible":       {script: bindGPUs("0123", "0123"), counts: countGPUs("0123", 1)},
		"two for each task": {script: bindGPUs("01", "23"), counts: countGPUs("0123", 1)},
		"different order":   {script: bindGPUs("01", "10"), counts: countGPUs("01", 1)},
		"one GPU":           {script: bindGPUs("5", "5"), counts: countGPUs("5", 2)},
		"chosen by index": {
			script: "SKEIN_DEVICES=cuda:$rank,cuda:$rank " + bindGPUs("01", "10"),
			counts: countGPUs("0", 4),
		},
		"one rank on the CPU": {script: `[ $rank = 0 ] && export SKEIN_DEVICES=go; exec "$@"`, counts: countGPUs("01", 1)},
		"one rank fails": {
			script: "SKEIN_DEVICES=cuda:$rank " + bindGPUs(
				"0",
				"1",
			),
			status: anyFailure,
			counts: map[string]int{"the run has failed: on rank 1: SKEIN_DEVICES asks for cuda:1": 1},
		},
		"ranks within a process": {rankCount: 1, script: `SKEIN_MPI=off SKEIN_RANKS=4 exec "$@"`, counts: countGPUs("01", 2)},
	}
	for name, j := range jobs {
		j.mpi, j.variables, j.actions = testenv.MPICH, variables, "run"
		jobs[name] = j
	}
	checkJobs(t, jobs)
}

func TestDevicePointersReachOnlyAnMPIThatCanReadThem(t *testing.T) {
	variables, claim := useMockGPUs(t), testenv.ClaimCUDA(t)
	// Debian's MPICH runs on UCX, which has no CUDA module there.
	module, err := os.ReadFile(buildLibrary(t, "cc", "int mock_module;"))
	modulePath := filepath.Join(t.TempDir(), "libuct_cuda.so.0")
	if err != nil || os.WriteFile(modulePath, module, 0o600) != nil {
		t.Fatal("cannot create the mock of UCX's CUDA module: ", err)
	}
	withModule := claim + ":" + modulePath
	newJob := func(mpi testenv.MPI, script, expected string, others ...string) job {
		return job{
			mpi:       mpi,
			variables: append(others, variables...),
			script:    script,
			actions:   "run",
			counts:    map[string]int{expected: 2},
		}
	}
	const direct = "passed to MPI directly"
	shared, isolated := bindGPUs("01", "01"), bindGPUs("0", "1")
	jobs := map[string]job{
		"no support": newJob(testenv.OpenMPI, shared, "MPI does not report support", "SKEIN_GPU_AWARE_MPI=on"),
		"Open MPI 4": newJob(
			testenv.OpenMPI,
			shared,
			`is a build option, and its PML is "ob1"`,
			claim,
			"OMPI_MCA_pml=ob1",
		),
		"Open MPI 4, on":        newJob(testenv.OpenMPI, isolated, direct, claim, "SKEIN_GPU_AWARE_MPI=on"),
		"UCX without CUDA":      newJob(testenv.MPICH, shared, "UCX has not loaded its CUDA module", claim),
		"UCX with CUDA":         newJob(testenv.MPICH, shared, direct, withModule),
		"one GPU for each task": newJob(testenv.MPICH, isolated, "see different GPUs", withModule),
	}
	if version, _ := testenv.OpenMPI.Launch(t, 1, nil, "--version").Output(); !strings.Contains(string(version), ") 4.") {
		delete(jobs, "Open MPI 4")
	}
	if version, _ := exec.Command("mpichversion").Output(); !strings.Contains(string(version), "ch4:ucx") {
		delete(jobs, "UCX without CUDA")
	}
	checkJobs(t, jobs)
}

// The limits are files in a private mount namespace, and bind nothing.
func TestRanksInOneCgroupDivideItsLimits(t *testing.T) {
	if output, err := exec.Command("unshare", "--mount", "true").CombinedOutput(); err != nil || runtime.NumCPU() < 2 {
		t.Skipf("this needs two cores and a mount namespace, which takes root: %v: %s", err, output)
	}
	const limitBytes = 64 << 20
	mockCgroup := func(cpuCount int) string {
		directory := t.TempDir()
		// The files are at the root of the hierarchy, for both cgroup v1 and v2.
		for _, controller := range []string{"", "cpu", "memory"} {
			err := os.MkdirAll(filepath.Join(directory, controller), 0o700)
			for name, content := range map[string]string{"cpu.max": fmt.Sprint(cpuCount*100000, " 100000"), "memory.max": fmt.Sprint(limitBytes)} {
				if err != nil || os.WriteFile(filepath.Join(directory, controller, name), []byte(content), 0o600) != nil {
					t.Fatal("cannot create the mock cgroup: ", err)
				}
			}
		}
		return directory
	}
	mountCgroup := func(directory string) string {
		return `exec unshare --mount sh -c 'mount --bind "$0" /sys/fs/cgroup && exec "$@"' ` + directory + ` "$@"`
	}
	shared, allocate := mountCgroup(mockCgroup(1)), fmt.Sprint("run allocate=", limitBytes*3/4)
	separate := fmt.Sprintf(
		`[ $rank = 0 ] && directory=%q || directory=%q; `,
		mockCgroup(1),
		mockCgroup(1),
	) + mountCgroup(
		`"$directory"`,
	)
	jobs := map[string]job{
		"CPU quota": {
			mpi:       testenv.OpenMPI,
			rankCount: 1,
			script:    shared,
			actions:   "run lanes",
			counts:    map[string]int{"lanes 1\n": 1},
		},
	}
	// Swap space would count towards each share.
	if swaps, _ := os.ReadFile("/proc/swaps"); strings.Count(string(swaps), "\n") <= 1 {
		jobs["shared memory limit"] = job{
			mpi: testenv.OpenMPI, script: shared, actions: allocate, status: anyFailure,
			counts: map[string]int{"the run has failed": 1, "rank 0 of": 0},
		}
		jobs["raised limit"] = job{
			mpi:       testenv.OpenMPI,
			script:    shared,
			variables: []string{"SKEIN_HOST_MEMORY_LIMIT=60MiB"},
			actions:   allocate,
			counts:    bothRanks,
		}
		jobs["separate memory limits"] = job{
			mpi:     testenv.OpenMPI,
			script:  separate,
			actions: allocate,
			counts:  map[string]int{"rank 0 of 2": 1, "WRN": 0},
		}
	}
	checkJobs(t, jobs)
}
