// Package testenv locates the external tools that tests require, and builds and runs test programs.
package testenv

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/skein/skein/internal/cache"
)

// Missing skips t because toolName is not installed, or fails t if REQUIRE_TEST_TOOLS is set.
func Missing(t testing.TB, toolName string) {
	t.Helper()
	if os.Getenv("REQUIRE_TEST_TOOLS") != "" {
		t.Fatalf("%s is missing, and REQUIRE_TEST_TOOLS is set; run make tools", toolName)
	}
	t.Skipf("%s is missing; run make tools", toolName)
}

// Program returns the path of the executable name, and calls Missing if it is not in PATH.
func Program(t testing.TB, name string) string {
	t.Helper()
	path, err := exec.LookPath(name)
	if err != nil {
		Missing(t, name)
	}
	return path
}

// Root returns the root directory of the module.
var Root = sync.OnceValue(func() string {
	start, _ := os.Getwd()
	for directory := start; directory != filepath.Dir(directory); directory = filepath.Dir(directory) {
		if _, err := os.Stat(filepath.Join(directory, "go.mod")); err == nil {
			return directory
		}
	}
	return start
})

// CacheDir returns the directory of the compilation cache that all tests share.
func CacheDir() string { return filepath.Join(os.TempDir(), "skein-tests-"+strconv.Itoa(os.Geteuid())) }

// Command returns a command for arguments whose environment includes the test cache directory and variables. The
// command receives SIGTERM after a timeout of 5 minutes.
func Command(t testing.TB, variables []string, arguments ...string) *exec.Cmd {
	ctx, cancel := context.WithTimeout(t.Context(), 5*time.Minute)
	t.Cleanup(cancel)
	command := exec.CommandContext(ctx, arguments[0], arguments[1:]...)
	command.Cancel, command.WaitDelay = func() error { return command.Process.Signal(syscall.SIGTERM) }, 5*time.Second
	command.Env = append(append(os.Environ(), "SKEIN_CACHE_DIR="+CacheDir(), "SKEIN_DEVICES=cpu"), variables...)
	return command
}

// Output runs command and returns its combined stdout and stderr. It fails t if command fails.
func Output(t testing.TB, command *exec.Cmd) string {
	t.Helper()
	output, err := command.CombinedOutput()
	if err != nil {
		t.Fatalf("%v: %v\n%s", command, err, output)
	}
	return string(output)
}

// Build builds the main package in directory with flags, and returns the path of the binary.
func Build(t testing.TB, directory string, flags ...string) string {
	t.Helper()
	binary := filepath.Join(t.TempDir(), "program")
	command := Command(t, nil, append([]string{Program(t, "go"), "build", "-o", binary}, flags...)...)
	command.Dir = directory
	Output(t, command)
	return binary
}

// MPI identifies an MPI implementation by the suffix of its executables on Debian.
type MPI string

// The implementations that Skein is tested with.
const (
	OpenMPI MPI = "openmpi"
	MPICH   MPI = "mpich"
)

// EachMPI runs test as a subtest for each MPI implementation.
func EachMPI(t *testing.T, test func(*testing.T, MPI)) {
	for _, mpi := range []MPI{OpenMPI, MPICH} {
		t.Run(string(mpi), func(t *testing.T) { test(t, mpi) })
	}
}

// Launch returns an mpirun command that runs arguments on rankCount ranks of this machine.
func (m MPI) Launch(t testing.TB, rankCount int, variables []string, arguments ...string) *exec.Cmd {
	t.Helper()
	launcher, err := exec.LookPath("mpirun." + string(m))
	if err != nil {
		// On other distributions, the only installed MPI has no suffix.
		launcher = Program(t, "mpirun")
		version, _ := exec.Command(launcher, "--version").CombinedOutput()
		if strings.Contains(string(version), "Open MPI") != (m == OpenMPI) {
			Missing(t, string(m))
		}
	}
	variables = append([]string{
		"OMPI_ALLOW_RUN_AS_ROOT=1", "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1",
		"OMPI_MCA_rmaps_base_oversubscribe=1", "PRTE_MCA_rmaps_default_mapping_policy=:oversubscribe",
	}, variables...)
	return Command(t, variables, append([]string{launcher, "-n", strconv.Itoa(rankCount)}, arguments...)...)
}

// Relaunch runs the named test of this binary on rankCount ranks, and fails t unless it passes on every rank.
func (m MPI) Relaunch(t testing.TB, rankCount int, test string, variables ...string) {
	t.Helper()
	output := Output(t, m.Launch(t, rankCount, variables, os.Args[0], "-test.v", "-test.short", "-test.run=^"+test+"$"))
	if passCount := strings.Count(output, "--- PASS: "+test+" "); passCount != rankCount {
		t.Fatalf("%s passed on %d of %d ranks:\n%s", test, passCount, rankCount, output)
	}
}

// ClaimCUDA returns an LD_PRELOAD assignment that makes Open MPI and MPICH report CUDA support.
func ClaimCUDA(t testing.TB) string {
	t.Helper()
	const source = "int MPIX_Query_cuda_support(void) { return 1; }\n" +
		"int MPIX_GPU_query_support(int kind, int* supported) { return *supported = kind == 0, 0; }\n"
	path, err := cache.Cache{Root: CacheDir()}.BuildLibrary([]string{Program(t, "cc")}, source, "")
	if err != nil {
		t.Fatal(err)
	}
	return "LD_PRELOAD=" + path
}
