package main

import (
	"embed"
	"fmt"
	"log"
	"math"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"time"

	"github.com/skein/skein"
)

// METG (minimum effective task granularity) is the shortest task duration at which a runtime reaches half of its peak
// throughput. This is an independent implementation of Task Bench's metric.
//
// The graph has one task per core in each step, and each task depends on three neighbours from the previous step. An
// implementation reports the time per step at levelCount levels. At level n, a task runs size>>n iterations.

var (
	//go:embed metg.go
	metgKernels embed.FS
	//go:embed baselines/metg.c
	metgSource string
)

const levelCount = 13

func init() {
	skein.RegisterSource(metgKernels)
	roles["metg"] = timeMETGLevels
	registerCases(func(s *suite) error {
		cores := runtime.NumCPU()
		levelFlag := fmt.Sprint("-DLEVEL_COUNT=", levelCount)
		implementations := []implementation{{"", s.newRoleCommand("cpu", "metg")}}
		flags, err := exec.Command("pkg-config", "--cflags", "--libs", "starpu-1.3").Output()
		var path string
		if err == nil {
			path, err = buildBaseline(filepath.Join(s.directory, "starpu"), metgSource, "cc",
				append(strings.Fields(string(flags)), levelFlag)...)
		}
		if err != nil {
			log.Printf("skipping StarPU (Debian package libstarpu-dev): %v", err)
		} else {
			settings := []string{
				"env",
				"STARPU_SILENT=1",
				"STARPU_HOME=" + s.directory,
				"STARPU_NCUDA=0",
				"STARPU_NOPENCL=0",
				fmt.Sprint("STARPU_NCPU=", cores),
			}
			implementations = append(implementations, implementation{"StarPU", append(settings, path)})
		}
		path, err = buildBaseline(filepath.Join(s.directory, "metg"), metgSource, *mpicc, "-DUSE_MPI", levelFlag)
		if err == nil {
			implementations = append(implementations,
				implementation{"C with MPI", append(newLauncherCommand(cores), path)})
		}
		s.cases = append(s.cases, benchmarkCase{
			name:            "METG",
			workload:        "metg",
			size:            1 << 16,
			repeats:         200,
			implementations: implementations,
			summarise:       computeMETG,
		})
		return nil
	})
}

// computeMETG returns the step time at which throughput first falls to half of its peak, given the seconds per step at
// each level. With one task per core, this equals the task duration.
func computeMETG(seconds []float64) float64 {
	throughput := func(level int) float64 { return math.Ldexp(1, -level) / seconds[level] }
	peak := throughput(0)
	for level := 1; level < len(seconds); level++ {
		peak = max(peak, throughput(level))
		if throughput(level) < peak/2 {
			fraction := (throughput(level-1) - peak/2) / (throughput(level-1) - throughput(level))
			return seconds[level-1] + fraction*(seconds[level]-seconds[level-1])
		}
	}
	return seconds[len(seconds)-1]
}

type spinKernel struct {
	Next, Now  skein.Buffer1[float64]
	Iterations int
}

// Run has a data-dependent loop exit, which prevents vectorization across tasks.
func (k spinKernel) Run(i int) {
	v := (k.Now.At(max(i-1, 0))+k.Now.At(i)+k.Now.At(min(i+1, k.Now.Size()-1)))/3 + float64(i+1)
	for n := 0; n < k.Iterations && v > 0; n++ {
		v = v*0.999999 + 1e-6
	}
	k.Next.Set(i, v)
}

func timeMETGLevels(_ string, size, repeats int) error {
	return skein.Run(func(q *skein.Queue) error {
		k := spinKernel{
			Next: skein.NewBuffer1[float64](q, runtime.NumCPU()),
			Now:  skein.NewBuffer1[float64](q, runtime.NumCPU()),
		}
		// Level -1 repeats level 0 as a warm-up.
		for level := -1; level < levelCount; level++ {
			startTime := time.Now()
			steps := repeats << min(max(level, 0), 6)
			for range steps {
				k.Iterations = size >> max(level, 0)
				q.For1(k.Now.Range(), k)
				k.Next, k.Now = k.Now, k.Next
			}
			if err := q.Wait(); err != nil {
				return err
			}
			if level >= 0 {
				fmt.Print(time.Since(startTime).Seconds()/float64(steps), " ")
			}
		}
		values, err := k.Now.Fence().Wait()
		if err == nil {
			fmt.Println(values[0])
		}
		return err
	})
}
