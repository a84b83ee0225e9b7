package programs

import (
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/skein/skein/internal/testenv"
)

// resultPattern matches the parts of the output that must not depend on the devices.
var resultPattern = regexp.MustCompile(`(?m)^.*: verified$|^checksum .*|^total heat .*|^page \d+|^sum .*|^\d+ nodes.*|^epoch 1 of.*loss \d\.\d\d`)

func TestExamplesOnSYCLMatchCPU(t *testing.T) {
	matrix := filepath.Join(t.TempDir(), "matrix.mtx")
	err := os.WriteFile(matrix,
		[]byte("%%MatrixMarket matrix coordinate real general\n4 4 4\n1 1 2\n2 4 3\n3 2 -1\n4 1 8\n"), 0o600)
	if err != nil {
		t.Fatal(err)
	}
	examples := map[string]string{"wave": "-n 200 -steps 30"}
	if os.Getenv("TEST_ALL_ON_SYCL") != "" {
		maps.Copy(examples, map[string]string{
			"blas": "-n 50", "cg": "", "checkpoint": "-n 40", "convolve": "", "gcn": "-nodes 500 -epochs 5", "heat": "",
			"jacobi": "-n 99", "matmul": "-tiles 5", "pagerank": "-pages 2000",
			"nbody": "-n 150 -steps 20", "spmv": matrix, "stencil": "-n 77", "transpose": "-n 77",
		})
	}
	testenv.SYCL.Use(t)
	for name, flags := range examples {
		t.Run(name, func(t *testing.T) {
			arguments := append([]string{testenv.Build(t, testenv.GetExamplePath(name))}, strings.Fields(flags)...)
			collectResults := func(command *exec.Cmd) []string {
				command.Dir = t.TempDir()
				return resultPattern.FindAllString(testenv.Output(t, command), -1)
			}
			expected := collectResults(testenv.Command(t, nil, arguments...))
			for devices, mpi := range map[string]testenv.MPI{"sycl": testenv.MPICH, "cpu,sycl": testenv.OpenMPI} {
				variables := []string{"SKEIN_DEVICES=" + devices}
				for _, command := range []*exec.Cmd{
					testenv.Command(t, variables, arguments...), mpi.Launch(t, 2, variables, arguments...),
				} {
					if actual := collectResults(command); len(expected) == 0 || !slices.Equal(actual, expected) {
						t.Errorf("on %s, %v gave %q, want %q", devices, command, actual, expected)
					}
				}
			}
		})
	}
}

func TestInstalledBridgesNeedNoCompiler(t *testing.T) {
	tool := testenv.Build(t, filepath.Join(testenv.Root(), "cmd/skein"))
	wave := testenv.Build(t, testenv.GetExamplePath("wave"))
	directory := t.TempDir()
	cmake := testenv.Program(t, "cmake")
	compiler := testenv.SYCLCompiler(t)
	bridges := filepath.Join(directory, "lib/skein")
	runCommand := func(variables []string, arguments ...string) string {
		return testenv.Output(t, testenv.Command(t, variables, arguments...))
	}
	installBridges := func(mpi testenv.MPI, flags ...string) {
		build := t.TempDir()
		runCommand(nil, append([]string{cmake, "-S", testenv.Root(), "-B", build, "-DCMAKE_INSTALL_PREFIX=" + directory,
			"-DMPI_C_COMPILER=" + testenv.Program(t, "mpicc."+string(mpi))}, flags...)...)
		runCommand(nil, cmake, "--build", build, "--target", "install")
	}
	installBridges(testenv.OpenMPI, "-DSKEIN_SYCL_CXX="+compiler)

	manifestPath, program := filepath.Join(directory, "kernels.json"), []string{wave, "-n", "100", "-steps", "9"}
	siteVariables := []string{
		"SKEIN_CACHE_DIR=" + filepath.Join(directory, "cache"), "SKEIN_BRIDGE_DIR=" + bridges, "SKEIN_DEVICES=sycl",
	}
	runCommand(append(siteVariables, "SKEIN_DRY_RUN_NODES=2", "SKEIN_RECORD_FILE="+manifestPath), program...)
	runCommand(append(siteVariables, "SKEIN_SYCL_CXX="+compiler), tool, "cache", "warm", "-sycl", manifestPath)
	cacheSummary := runCommand(siteVariables, tool, "cache", "show")
	if !strings.Contains(cacheSummary, "1 libraries") || !strings.Contains(cacheSummary, "2 for SYCL") {
		t.Errorf("two kernels should be in one library, and no bridge, but the cache has %s", cacheSummary)
	}

	expected := checksumPattern.FindString(runCommand(nil, program...))
	expectJobOutput := func(mpi testenv.MPI, substring string) {
		t.Helper()
		output, err := mpi.Launch(t, 2, siteVariables,
			append([]string{"env", "PATH=", "SKEIN_SYCL_CXX="}, program...)...).CombinedOutput()
		if (err == nil) != (substring == expected) || substring == "" || !strings.Contains(string(output), substring) {
			t.Errorf("%s gave %v, and no %q in\n%s", mpi, err, substring, output)
		}
	}
	expectJobOutput(testenv.OpenMPI, expected)
	expectJobOutput(testenv.MPICH, "is not for mpich")
	installBridges(testenv.MPICH)
	expectJobOutput(testenv.MPICH, expected)
	for _, kind := range []string{"sycl-any", "mpi-mpich"} {
		paths, _ := filepath.Glob(filepath.Join(bridges, kind+"-*"))
		if len(paths) != 1 || os.Rename(paths[0], filepath.Join(bridges, kind+"-0123456789abcdef.so")) != nil {
			t.Fatalf("the bridges are %v", paths)
		}
		expectJobOutput(testenv.MPICH, kind+"-0123456789abcdef.so is from another version")
	}
}
