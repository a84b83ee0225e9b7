package main

import (
	_ "embed"
	"fmt"
	"log"
	"math"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/skein/skein"
)

//go:embed baselines/cpu.c
var cpuSource string

func init() { registerCases(addCPUCases) }

func addCPUCases(s *suite) error {
	cpu := s.newSkeinImplementation("one rank", "cpu")
	openMP, err := buildBaseline(filepath.Join(s.directory, "openmp"), cpuSource, "cc")
	if err != nil {
		return err
	}
	type size struct{ size, repeats int }
	waves := []size{{64, 100_000}, {500, 5000}, {1500, 500}, {4096, 128}, {8192, 48}}
	vectors := []size{{100_000, 20_000}, {3_000_000, 500}, {1 << 26, 15}}
	sizes := [][]size{
		waves, {{512, 24}}, {{3_000_000, 5000}, {1 << 26, 15}}, vectors, vectors,
		{{200, 300}, {1024, 1}}, {{208, 1000}, {1024, 10}}, {{1000, 1000}, {16384, 5}},
	}
	for i, workload := range []string{"wave", "heat3d", "chain", "triad", "dot", "product", "matmul", "nbody"} {
		for _, z := range sizes[i] {
			implementations := []implementation{cpu, {"C with OpenMP", []string{"env", "OMP_PROC_BIND=true", openMP}}}
			if workload == "triad" {
				// The repeats are independent, so fusion or tiling would merge them into one pass over memory.
				implementations[0] = s.newSkeinImplementation("", "cpu", unoptimizedSettings...)
			}
			s.addCase("cpu", workload, z.size, z.repeats, implementations...)
		}
	}
	s.addCase("cpu", "tiny", 64, 1_000_000, cpu)
	s.addCase("cpu, fusion off,", "tiny", 64, 1_000_000, s.newSkeinImplementation("", "cpu", "SKEIN_FUSION=off"))
	s.addCase("cpu", "fence", 64, 50_000, cpu)
	for _, z := range []size{{1 << 20, 20}, {1 << 26, 3}} {
		s.addCase("file", "save", z.size, z.repeats, cpu,
			implementation{"a plain write and sync", s.newRoleCommand("", "plain")})
		s.addCase("file", "load", z.size, 5*z.repeats, cpu,
			implementation{"a plain read", s.newRoleCommand("", "plain")})
	}
	s.cases = append(s.cases, benchmarkCase{
		name:              "start to exit, warm cache",
		workload:          "tiny",
		size:              64,
		repeats:           1,
		implementations:   []implementation{cpu},
		timesWholeProcess: true,
	})
	s.cases = append(s.cases, benchmarkCase{
		name:            "idle, CPU time per second",
		implementations: []implementation{{"", s.newRoleCommand("cpu", "idle")}},
	})

	mpiBaseline, err := buildBaseline(filepath.Join(s.directory, "mpi"), cpuSource, *mpicc, "-DUSE_MPI")
	if err != nil {
		log.Printf("skipping MPI: %v", err)
	} else {
		launch := newLauncherCommand(min(runtime.NumCPU(), 2))
		addScalingCases(s, mpiBaseline)
		for _, z := range waves {
			s.addCase("2 ranks", "wave", z.size, z.repeats, implementation{"", slices.Concat(launch, cpu.command)},
				implementation{cpu.name, append([]string{"env", "SKEIN_THREADS=2"}, cpu.command...)},
				implementation{"C with MPI", append(slices.Clip(launch), "env", "OMP_NUM_THREADS=1", mpiBaseline)})
		}
		s.cases = append(s.cases, benchmarkCase{
			name:            "2 ranks idle, CPU time per second",
			implementations: []implementation{{"", slices.Concat(launch, s.newRoleCommand("cpu", "idle"))}},
		})
	}
	return nil
}

// unoptimizedSettings disable fusion and tiling, so that each kernel makes one pass over memory.
var unoptimizedSettings = []string{"SKEIN_FUSION=off", "SKEIN_TILING=off"}

func newLauncherCommand(ranks int) []string {
	return append(strings.Fields(*mpirun), "-n", fmt.Sprint(ranks))
}

// addScalingCases adds cases with one rank per core. The ratio to a single rank is the speedup for strong scaling, and
// the parallel efficiency for weak scaling.
func addScalingCases(s *suite, mpiBaseline string) {
	singleRank := s.newSkeinImplementation("one rank on one core", "cpu", "SKEIN_THREADS=1")
	for ranks := 2; ranks <= *maxRanks; ranks *= 2 {
		multiRank := implementation{"", slices.Concat(newLauncherCommand(ranks), singleRank.command)}
		s.addCase(fmt.Sprint("strong scaling, ", ranks, " ranks,"), "wave", 4096, 128, multiRank, singleRank,
			implementation{"C with MPI", append(newLauncherCommand(ranks), "env", "OMP_NUM_THREADS=1", mpiBaseline)})
		s.addCase(fmt.Sprint("weak scaling, ", ranks, " ranks,"), "grown", 4096, 128, multiRank, singleRank)
	}
}

func buildBaseline(path, source, compiler string, flags ...string) (string, error) {
	// The linker requires libraries in flags to follow the source.
	flags = append([]string{"-O3", "-march=native", "-ffp-contract=off", "-fno-math-errno", "-fopenmp", "-o", path,
		"-x", "c", "-"}, flags...)
	if runtime.GOARCH == "amd64" {
		flags = append(flags, "-mprefer-vector-width=512")
	}
	command := exec.Command(compiler, flags...)
	command.Stdin = strings.NewReader(source)
	if output, err := command.CombinedOutput(); err != nil {
		return "", fmt.Errorf("%s: %w\n%s", compiler, err, output)
	}
	return path, nil
}

// measureIdleCPUTime prints the CPU time that the process uses during one idle second.
func measureIdleCPUTime() error {
	getCPUTime := func() float64 {
		var usage syscall.Rusage
		if syscall.Getrusage(syscall.RUSAGE_SELF, &usage) != nil {
			return math.NaN()
		}
		return float64(usage.Utime.Nano()+usage.Stime.Nano()) / 1e9
	}
	return skein.Run(func(q *skein.Queue) error {
		repeat, result := newTinyWorkload(q, 1<<20)
		repeat()
		if _, err := result(); err != nil {
			return err
		}
		before := getCPUTime()
		time.Sleep(time.Second)
		if q.Rank() == 0 {
			fmt.Println(getCPUTime()-before, 0)
		}
		return nil
	})
}
