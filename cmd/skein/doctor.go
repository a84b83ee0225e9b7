package main

import (
	"context"
	"embed"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/skein/skein"
	"github.com/skein/skein/csrc/native"
	"github.com/skein/skein/internal/cache"
	"github.com/skein/skein/runtime"
	"github.com/skein/skein/runtime/config"
	"github.com/skein/skein/runtime/devices"
)

//go:embed doctor.go
var source embed.FS

func init() { skein.RegisterSource(source) }

type indexSumKernel struct{ Sum skein.Reduction[int] }

func (k indexSumKernel) Run(i int) { k.Sum.Combine(i) }

// newTrialCommand returns the hidden command that runs a test kernel. The doctor runs it in a subprocess to isolate
// crashes and hangs.
func newTrialCommand() *cobra.Command {
	return &cobra.Command{Use: "trial", Hidden: true, RunE: func(*cobra.Command, []string) error {
		var warnings strings.Builder
		return skein.Run(func(q *skein.Queue) error {
			sum := skein.NewScalar[int](q)
			q.For1(skein.Span(0, 1000), indexSumKernel{skein.Sum(sum)})
			actual, err := sum.Fence().Wait()
			switch {
			case err != nil:
				return err
			case strings.Contains(warnings.String(), "run as Go"):
				return errors.New("no C compiler was found")
			case actual != 499500:
				return fmt.Errorf("a kernel computed %d, not 499500", actual)
			case q.Rank() == 0:
				fmt.Printf("ran a kernel on %d × %s\n", q.Ranks(), strings.Join(q.Devices(), ", "))
			}
			return nil
		}, skein.WithLogOutput(&warnings), skein.WithLogLevel("warn"))
	}}
}

// doctor runs environment checks and prints one line per check.
type doctor struct {
	out          io.Writer
	failureCount int
}

func (d *doctor) reportResult(topic, result string, err error, hint string) {
	if err == nil {
		fmt.Fprintf(d.out, "ok       %s: %s\n", topic, result)
		return
	}
	d.failureCount++
	fmt.Fprintf(d.out, "broken   %s: %s\n         %s\n", topic, strings.ReplaceAll(err.Error(), "\n", "\n         "),
		hint)
}

func (d *doctor) reportAbsent(topic, hint string) {
	fmt.Fprintf(d.out, "absent   %s: %s\n", topic, hint)
}

// runTrial runs the trial command on devices with an empty cache, which forces compilation.
func (d *doctor) runTrial(topic, devices, hint string, launcher ...string) {
	executable, err := os.Executable()
	cacheDirectory, cacheErr := os.MkdirTemp("", "skein-doctor")
	if err := errors.Join(err, cacheErr); err != nil {
		d.reportResult(topic, "", err, "make the temporary directory writable")
		return
	}
	defer os.RemoveAll(cacheDirectory)
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	arguments := append(launcher, executable, "trial")
	trial := exec.CommandContext(ctx, arguments[0], arguments[1:]...)
	trial.Cancel = func() error { return trial.Process.Signal(syscall.SIGTERM) }
	trial.WaitDelay = 5 * time.Second
	trial.Env = append(os.Environ(), "SKEIN_CACHE_DIR="+cacheDirectory, "SKEIN_DEVICES="+devices,
		"SKEIN_DRY_RUN_NODES=0", "SKEIN_RANKS=1")
	// Within a job step, a trial with no launcher of its own would inherit the step's variables.
	trial.Env = append(trial.Env, fmt.Sprint("SKEIN_MPI=", len(launcher) > 0))
	output, err := trial.CombinedOutput()
	if text := strings.TrimSpace(string(output)); err == nil {
		d.reportResult(topic, text, nil, "")
	} else {
		d.reportResult(topic, "", fmt.Errorf("%w\n%s", err, text), hint)
	}
}

func newDoctorCommand() *cobra.Command {
	return &cobra.Command{
		Use: "doctor", Short: "Try the compilers, MPI, the devices and the cache", Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			settings, _, err := runtime.ReadSettings()
			if err != nil {
				return err
			}
			d := &doctor{out: command.OutOrStdout()}
			d.checkCache(settings)
			d.runTrial("C compiler", "cpu", "install gcc or clang (Debian: apt install gcc), or name one in SKEIN_CC")
			if gpus, err := devices.OpenCUDA(settings); err != nil || gpus.Count() == 0 {
				d.reportAbsent("CUDA", "for NVIDIA GPUs, install their driver, and NVRTC from the CUDA toolkit or "+
					"conda-forge's cuda-nvrtc")
			} else {
				for i := range gpus.Count() {
					d.runTrial("CUDA", fmt.Sprint("cuda:", i),
						"install an NVRTC that the driver supports, or give its path in SKEIN_NVRTC")
				}
			}
			d.checkSYCL(settings)
			if launcher, err := findLauncher(); err != nil {
				d.reportAbsent("MPI", "for several nodes, install an MPI with its mpicc (Debian: apt install "+
					"openmpi-bin libopenmpi-dev)")
			} else {
				d.runTrial("MPI", "go", "install the development package of this mpirun's MPI, or name its mpicc in "+
					"SKEIN_MPICC", launcher, "-n", "2")
			}
			if _, err := exec.LookPath("dot"); err != nil {
				d.reportAbsent("Graphviz", "for pictures from skein plan, install it (Debian: apt install graphviz)")
			}
			if d.failureCount > 0 {
				return fmt.Errorf("%d checks failed", d.failureCount)
			}
			return nil
		},
	}
}

// findLauncher returns the path of mpirun, or of mpiexec for MPIs that provide no mpirun.
func findLauncher() (string, error) {
	if path, err := exec.LookPath("mpirun"); err == nil {
		return path, nil
	}
	return exec.LookPath("mpiexec")
}

func (d *doctor) checkSYCL(s *config.Settings) {
	const hint = "install DPC++ (conda-forge: dpcpp_linux-64) or AdaptiveCpp with a driver for the device, or name " +
		"its compiler in SKEIN_SYCL_CXX"
	switch system, err := devices.OpenSYCL(s); {
	case errors.Is(err, cache.ErrNoCompiler) && os.Getenv("SKEIN_SYCL_CXX") == "":
		d.reportAbsent("SYCL", "for Intel's and AMD's GPUs, "+hint)
	case err != nil:
		d.reportResult("SYCL", "", err, hint)
	default:
		for i := range system.Count() {
			d.runTrial("SYCL", fmt.Sprint("sycl:", i), hint)
		}
	}
}

// checkCache builds and loads a library in the cache directory, which fails on a noexec mount.
func (d *doctor) checkCache(s *config.Settings) {
	directory, err := s.Cache().EnsureDirectory()
	var path string
	if err == nil {
		path, err = s.Cache().BuildLibrary(strings.Fields(devices.NewCPUToolchain(s).Command), "int doctor;",
			time.Now().String())
	}
	if err == nil {
		_, err = native.Open(path, false)
		err = errors.Join(err, os.Remove(path))
	} else if errors.Is(err, cache.ErrNoCompiler) {
		err = nil
	}
	d.reportResult("cache", directory, err, "set SKEIN_CACHE_DIR to a directory that only you can write to, and "+
		"that can hold programs")
}
