// Package examples runs the programs in the examples directory, and checks their results.
package examples

import (
	"bytes"
	"errors"
	"fmt"
	"image"
	"image/color"
	"image/jpeg"
	"image/png"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/skein/skein/internal/testenv"
)

func TestMain(m *testing.M) { testenv.RunProgramTests(m) }

func expectVerified(t *testing.T, command *exec.Cmd) string {
	t.Helper()
	output := testenv.Output(t, command)
	if !strings.HasSuffix(output, ": verified\n") {
		t.Errorf("%v printed %q", command, output)
	}
	return output
}

func TestExamplesPassVerification(t *testing.T) {
	for name, flags := range map[string]string{
		"matmul": "-tiles 5", "blas": "-n 50", "convolve": "", "nbody": "-n 150 -steps 20", "jacobi": "-n 99",
		"checkpoint": "-n 40", "stencil": "-n 77", "transpose": "-n 77",
	} {
		t.Run(name, func(t *testing.T) {
			arguments := append([]string{testenv.Build(t, testenv.GetExamplePath(name))}, strings.Fields(flags)...)
			t.Chdir(t.TempDir())
			testenv.EachBackend(t, func(t *testing.T, b testenv.Backend) {
				// The mock driver does not implement cuBLAS.
				for i := 0; i < 4 && (name != "blas" || b != testenv.MockCUDA); i++ {
					expectVerified(t, testenv.Command(t, b.Variables(1+i/2*2, 1+i%2), arguments...))
				}
			})
			testenv.EachMPI(t, func(t *testing.T, m testenv.MPI) {
				expectVerified(t, m.Launch(t, 3, []string{"SKEIN_DEVICES=cpu,cpu"}, arguments...))
			})
			testenv.Output(t, testenv.Command(t, []string{"SKEIN_DRY_RUN_NODES=5"}, arguments...))
		})
	}
}

func TestCheckpointResumesWithDifferentRankCount(t *testing.T) {
	checkpoint := testenv.Build(t, testenv.GetExamplePath("checkpoint"))
	testenv.EachMPI(t, func(t *testing.T, m testenv.MPI) {
		t.Chdir(t.TempDir())
		uninterrupted := expectVerified(t, testenv.Command(t, nil, checkpoint, "-steps", "70", "-file", "unbroken.npy"))
		expectVerified(t, m.Launch(t, 3, nil, checkpoint, "-steps", "30"))
		resumed := expectVerified(t, m.Launch(t, 2, nil, checkpoint, "-steps", "40"))
		if !strings.HasSuffix(resumed, uninterrupted) {
			t.Errorf("resumed with %q, want %q", resumed, uninterrupted)
		}
	})
}

func TestConvolveReadsPNGAndJPEG(t *testing.T) {
	convolve, directory := testenv.Build(t, testenv.GetExamplePath("convolve")), t.TempDir()
	grey := image.NewGray(image.Rect(0, 0, 30, 20))
	grey.SetGray(9, 9, color.Gray{Y: 255})
	var asPNG, asJPEG bytes.Buffer
	err := errors.Join(png.Encode(&asPNG, grey), jpeg.Encode(&asJPEG, grey, &jpeg.Options{Quality: 100}))
	if err != nil {
		t.Fatal(err)
	}
	for i, data := range [][]byte{asPNG.Bytes(), asJPEG.Bytes()} {
		in, out := filepath.Join(directory, fmt.Sprint("in", i)), filepath.Join(directory, "out.png")
		if err := os.WriteFile(in, data, 0o600); err != nil {
			t.Fatal(err)
		}
		expectVerified(t, testenv.Command(t, nil, convolve, "-i", in, "-o", out))
		written, _ := os.ReadFile(out)
		blurred, err := png.Decode(bytes.NewReader(written))
		if err != nil {
			t.Fatal(err)
		}
		// The filter's centre has the weight 36/256.
		if centre := color.GrayModel.Convert(blurred.At(9, 9)).(color.Gray).Y; centre < 35 || centre > 37 {
			t.Errorf("picture %d has %d at its centre", i, centre)
		}
	}
}

func TestWarningsAndErrorsUnderLauncher(t *testing.T) {
	stencil := testenv.Build(t, testenv.GetExamplePath("stencil"))
	output, err := testenv.OpenMPI.Launch(t, 2, []string{"SKEIN_DRY_RUN_NODES=8"}, stencil).CombinedOutput()
	if err == nil || !strings.Contains(string(output), "without mpirun") {
		t.Errorf("a dry run under a launcher gave %v, %s", err, output)
	}
	bound := expectVerified(t, testenv.OpenMPI.Launch(t, 1,
		[]string{"OMPI_MCA_hwloc_base_binding_policy=hwthread"}, stencil))
	if runtime.NumCPU() > 1 && !strings.Contains(bound, "--bind-to none") {
		t.Errorf("a rank on one core printed %q", bound)
	}

	// Reports are enabled only in the environment of rank 0.
	t.Chdir(t.TempDir())
	testenv.Output(t, testenv.MPICH.Launch(t, 1, nil, "env", "SKEIN_PRINT_GRAPHS=on", "SKEIN_TRACE=trace.json", stencil,
		":", "-n", "2", stencil))
	for name, expected := range map[string]string{
		"command.dot": "cluster_2", "instruction.2.dot": "launch", "trace.json": "rank 2",
	} {
		if text, _ := os.ReadFile(name); !bytes.Contains(text, []byte(expected)) {
			t.Errorf("%s has no %q", name, expected)
		}
	}
}
