// Package programs contains end-to-end tests, which build and run complete programs.
package programs

import (
	"bytes"
	"image/png"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/skein/skein/internal/testenv"
)

func TestMain(m *testing.M) { testenv.RunProgramTests(m) }

var checksumPattern = regexp.MustCompile(`(?m)^checksum [0-9a-f]{16}$`)

func TestWaveChecksumIsDeterministic(t *testing.T) {
	wave := testenv.Build(t, testenv.GetExamplePath("wave"))
	for _, n := range []int{1, 2, 37, 803} {
		arguments := []string{wave, "-n", strconv.Itoa(n), "-steps", "7"}
		expected := checksumPattern.FindString(testenv.Output(t,
			testenv.Command(t, []string{"SKEIN_DEVICES=go"}, arguments...)))
		expectChecksum := func(t *testing.T, command *exec.Cmd) {
			if output := testenv.Output(t, command); expected == "" || checksumPattern.FindString(output) != expected {
				t.Errorf("%v printed\n%swant %q", command, output, expected)
			}
		}
		testenv.EachBackend(t, func(t *testing.T, b testenv.Backend) {
			for i := range 12 {
				expectChecksum(t, testenv.Command(t, b.Variables(1+i/3, 1+i%3), arguments...))
			}
		})
		testenv.EachMPI(t, func(t *testing.T, m testenv.MPI) {
			for rankCount := 1; rankCount <= 4; rankCount++ {
				expectChecksum(t, m.Launch(t, rankCount,
					[]string{"SKEIN_DEVICES=" + testenv.CPU.Devices(1+(rankCount+n)%3)}, arguments...))
			}
		})
	}

	imagePath := filepath.Join(t.TempDir(), "wave.png")
	testenv.Output(t, testenv.Command(t, nil, wave, "-n", "50", "-o", imagePath))
	data, _ := os.ReadFile(imagePath)
	if config, err := png.DecodeConfig(bytes.NewReader(data)); err != nil || config.Width != 50 {
		t.Errorf("the picture is %+v, %v", config, err)
	}
}

func TestEveryRankExitsWithRootCause(t *testing.T) {
	faults := testenv.Build(t, "testdata/faults")
	testenv.EachMPI(t, func(t *testing.T, m testenv.MPI) {
		for fault, cause := range map[string]string{
			"range":  "main.go:24: index out of range [1000] with length 1000",
			"divide": "main.go:25: integer divide by zero",
			"race":   "main.go:25: Out.Set may collide with another item's In.At at ", "return": "gave up",
			"diverge": "call number 4: rank 0 is at ", "none": "skein.Job",
		} {
			// The shell wrapper prevents the launcher from killing the other ranks when the first rank exits.
			output := testenv.Output(t, m.Launch(t, 3, nil, "sh", "-c", `"$0" "$1"; echo "status $?"`, faults, fault))
			if strings.Count(output, cause)-strings.Count(output, "the run has failed") != 3 ||
				strings.Count(output, "status 1\n") != 3 {
				t.Errorf("%s:\n%s", fault, output)
			}
		}
	})
}

func TestMismatchedLauncherAndMPILibraryReturnError(t *testing.T) {
	heat := testenv.Build(t, testenv.GetExamplePath("heat"))
	compilerVariable := "SKEIN_MPICC=" + testenv.Program(t, "mpicc.openmpi")
	output, err := testenv.MPICH.Launch(t, 2, []string{compilerVariable}, heat).CombinedOutput()
	if err == nil || !strings.Contains(string(output), "do not belong together") {
		t.Errorf("%v\n%s", err, output)
	}
	// If srun and the MPI library are incompatible, each rank starts as a singleton with a world size of 1.
	output, err = testenv.Command(t,
		[]string{"SLURM_STEP_NUM_TASKS=2", "SKEIN_MPICC=" + testenv.Program(t, "mpicc.mpich")}, heat).CombinedOutput()
	if err == nil || !strings.Contains(string(output), "srun started 2 ranks") {
		t.Errorf("%v\n%s", err, output)
	}
}
