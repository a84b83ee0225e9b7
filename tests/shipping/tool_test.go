package shipping

import (
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/skein/skein/internal/testenv"
)

func TestCommandLineTool(t *testing.T) {
	tool := testenv.Build(t, filepath.Join(testenv.Root(), "cmd/skein"))
	wave := testenv.Build(t, testenv.GetExamplePath("wave"))
	directory := t.TempDir()
	variables := []string{"SKEIN_CACHE_DIR=" + filepath.Join(directory, "cache"), "OMPI_ALLOW_RUN_AS_ROOT=1",
		"OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1",
		"OMPI_MCA_rmaps_base_oversubscribe=1"}
	expectResult := func(t *testing.T, succeeds bool, arguments []string, substrings ...string) {
		t.Helper()
		command := testenv.Command(t, variables, arguments...)
		command.Dir = testenv.Root()
		output, err := command.CombinedOutput()
		for _, substring := range substrings {
			if (err == nil) != succeeds || !strings.Contains(string(output), substring) {
				t.Fatalf("%v gave %v, and no %q in\n%s", arguments, err, substring, output)
			}
		}
	}
	buildArguments := func(line string) []string { return append([]string{tool}, strings.Fields(line)...) }

	t.Run("doctor", func(t *testing.T) {
		testenv.Program(t, "mpirun")
		expectResult(t, true, append([]string{"env", "SKEIN_SYCL_CXX=" + testenv.SYCLCompiler(t)},
			buildArguments("doctor")...), "ok       SYCL: ran a kernel on 1 × sycl:0",
			"ok       cache", "ok       C compiler: ran a kernel", "ok       MPI: ran a kernel on 2")
		expectResult(t, false, append([]string{"env", "SKEIN_CC=no-such-cc", "SKEIN_SYCL_CXX=no-such-icpx"},
			buildArguments("doctor")...),
			"broken   C compiler", "apt install gcc", "broken   SYCL", "dpcpp_linux-64")
	})
	t.Run("vet", func(t *testing.T) {
		expectResult(t, true, buildArguments("vet ./examples/..."), "")
		expectResult(t, false, buildArguments("vet ./tests/shipping/testdata/refused"),
			"main.go:21:20: kernels cannot use the package-level variable seed")
	})
	t.Run("explain", func(t *testing.T) {
		expectResult(t, true, buildArguments("explain ./examples/heat"), "reads Prev(min(y + 1, Prev.rows - 1), x)",
			"0 checks left in its interior", "int skein_kernel")
		expectResult(t, true, buildArguments("explain -kernel star -code cuda ./examples/stencil"),
			"interior [2,998)×[2,998)", "8 checks left at its edges", "__global__")
	})
	t.Run("plan", func(t *testing.T) {
		testenv.Program(t, "dot")
		expectResult(t, true,
			buildArguments("plan -nodes 6 -rank 2 -devices cuda,cuda -out "+directory+" -- "+wave+" -steps 3"),
			"rank 2 of 6", "on device 1", "instruction.2.svg")
		svg, _ := os.ReadFile(filepath.Join(directory, "task.svg"))
		if !strings.Contains(string(svg), "membrane.step") {
			t.Errorf("task.svg is %q", svg)
		}
		expectResult(t, false, buildArguments("plan -nodes 2 -- true"), "did not call skein.Run")
	})
	t.Run("cache", func(t *testing.T) {
		expectResult(t, true, buildArguments("cache clear"), "removed")
		manifestPath := filepath.Join(directory, "kernels.json")
		target := map[string]string{"amd64": "x86-64-v2", "arm64": "armv8-a"}[runtime.GOARCH]
		expectResult(t, true, []string{"env", "SKEIN_DRY_RUN_NODES=64", "SKEIN_RECORD_FILE=" + manifestPath, wave},
			"dry run")
		expectResult(t, true, append([]string{"env", "SKEIN_NVRTC=" + testenv.NVRTC(t)},
			buildArguments("cache warm -cpu "+target+" -gpu sm_80 "+manifestPath)...), "2 kernels")
		expectResult(t, true, buildArguments("cache show"), "2 libraries for CPUs, 2 kernels for GPUs")
		for _, cpuTarget := range []string{"", target} {
			expectResult(t, true, []string{"env", "PATH=", "SKEIN_LOG_LEVEL=debug", "SKEIN_CPU_TARGET=" + cpuTarget,
				wave, "-steps", "9"}, "loading", "checksum")
		}
		expectResult(t, false, buildArguments("cache warm -cpu "+target+" go.mod"), "not a record")
		expectResult(t, true, buildArguments("cache clear"), "removed 4 files")
	})
}
