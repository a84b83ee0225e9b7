// Package random runs seeded random programs under random configurations, and
// compares every fence, on every rank, with sequential Go.
package random

import (
	"cmp"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/skein/skein"
	"github.com/skein/skein/internal/cachecheck"
	"github.com/skein/skein/internal/comm/mpi"
	"github.com/skein/skein/internal/testenv"
)

var (
	firstSeed    = flag.Uint64("seed", 0, "the seed of the first program")
	programCount = flag.Uint64("programs", 0, "number of programs per back end; 0 selects the default")
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

type program struct {
	seed uint64
	dims int
	size [3]int
	// memoryLimit is the limit per device in bytes, or 0 for none.
	memoryLimit int
}

func newProgram(seed uint64) program {
	r := rand.New(rand.NewPCG(seed, 2))
	p := program{seed: seed, dims: 1 + int(seed%3), size: [3]int{1, 1, 1}}
	for axis := 3 - p.dims; axis < 3; axis++ {
		p.size[axis] = 1 + r.IntN([]int{300, 40, 14}[p.dims-1])
		// 3 of 32 programs are large enough for kernels to overlap with their halo exchange.
		if seed%32 >= 29 {
			p.size[axis] += []int{300_000, 550, 66}[p.dims-1]
		}
	}
	return p
}

func (p program) checkAgainstOracle(t *testing.T, featureCounts map[string]int, options ...skein.Option) {
	t.Helper()
	expected := &oracle{size: p.size}
	runProgram(expected, p.seed, p.size, featureCounts)
	err := skein.Run(func(q *skein.Queue) error {
		actual, err := p.runOnQueue(q)
		for i := 0; err == nil && i < len(expected.snapshots); i++ {
			if actual[i] != nil && !slices.Equal(actual[i], expected.snapshots[i]) {
				err = fmt.Errorf("fence %d differs on rank %d of %d, with %v", i, q.Rank(), q.Ranks(), q.Devices())
			}
		}
		if q.Rank() == 0 {
			featureCounts["replay"] += int(q.Stats().ReplayedTasks)
			featureCounts["an inspection"] += int(q.Stats().Inspections)
		}
		if stats := q.Stats(); err == nil && p.memoryLimit > 0 && stats.PeakDeviceBytes > int64(p.memoryLimit) {
			err = fmt.Errorf("a device of rank %d allocated %d bytes, above its limit of %d", q.Rank(),
				stats.PeakDeviceBytes, p.memoryLimit)
		}
		return err
	}, append(options, skein.WithLogLevel("error"))...)
	if err != nil {
		t.Fatalf("-seed %d -programs 1, of size %v: %v", p.seed, p.size, err)
	}
}

// countPrograms returns the number of programs to run: the -programs flag if set, or else based on defaultCount.
func countPrograms(defaultCount uint64) uint64 {
	if testing.Short() {
		defaultCount /= 8
	}
	return cmp.Or(*programCount, defaultCount)
}

// drawOptions draws the ranks, devices, mapping and delays of p, and whether caches are verified.
func (p *program) drawOptions(b testenv.Backend, featureCounts map[string]int) []skein.Option {
	r := rand.New(rand.NewPCG(p.seed, 3))
	devices := strings.Split(b.Devices([]int{1, 1, 2, 3, 6}[r.IntN(5)]), ",")
	if r.IntN(3) == 0 {
		others := []string{"go", "cpu"}
		if b == testenv.Go || b == testenv.CPU {
			others = others[:1]
		}
		devices = slices.Insert(devices, r.IntN(len(devices)+1), others[r.IntN(len(others))])
	}
	options := append(p.drawMappingOptions(r, featureCounts),
		skein.WithRanks([]int{1, 2, 3, 4, 5, 6, 9}[r.IntN(7)]), skein.WithDevices(devices...),
		skein.WithThreads(1+r.IntN(3)),
		skein.WithHorizonStep(1<<r.IntN(6)), skein.WithHorizonMaxParallelism(1<<r.IntN(7)),
		skein.WithMessageDelay(time.Duration(r.IntN(3))*200*time.Microsecond, p.seed))
	cachecheck.Enabled.Store(r.IntN(3) == 0)
	return options
}

func TestRandomPrograms(t *testing.T) {
	testenv.EachBackend(t, func(t *testing.T, b testenv.Backend) {
		count := countPrograms(
			map[testenv.Backend]uint64{testenv.Go: 320, testenv.CPU: 64, testenv.CUDA: 96, testenv.MockCUDA: 16}[b])
		featureCounts := map[string]int{}
		for seed := *firstSeed; seed < *firstSeed+count; seed++ {
			p := newProgram(seed)
			options := p.drawOptions(b, featureCounts)
			p.checkAgainstOracle(t, featureCounts, options...)
		}
		for _, kind := range append([]string{
			"sub-range",
			"empty range",
			"hints",
			"a mapper",
			"zero-copy",
			"a cap",
			"replay",
			"an inspection",
		}, callKinds...) {
			if featureCounts[kind] == 0 && count >= 64 {
				t.Errorf("no program used the feature %q", kind)
			}
		}
	})
}

func TestRandomProgramsOverMPI(t *testing.T) {
	if _, launched := mpi.DetectLauncher(); !launched {
		testenv.EachMPI(t, func(t *testing.T, m testenv.MPI) {
			if m == testenv.MPICH || !testing.Short() {
				m.Relaunch(t, 2, "TestRandomProgramsOverMPI")
			}
			if !testing.Short() {
				m.Relaunch(t, 3, "TestRandomProgramsOverMPI")
			}
		})
		return
	}
	err := skein.Job(func() error {
		for seed := *firstSeed; seed < *firstSeed+cmp.Or(*programCount, 33); seed++ {
			// Ranks may differ in their devices, memories and horizon steps.
			r := rand.New(rand.NewPCG(seed, uint64(getLauncherRank())))
			p := newProgram(seed)
			featureCounts := map[string]int{}
			mapping := p.drawMappingOptions(r, featureCounts)
			t.Setenv("SKEIN_REPLAY", []string{"on", "on", "off"}[r.IntN(3)])
			p.checkAgainstOracle(t, featureCounts, append(mapping, skein.WithDevices(testenv.Go.Devices(1+r.IntN(2))),
				skein.WithHorizonStep(1+r.IntN(8)))...)
		}
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
}

func getLauncherRank() int {
	rank, _ := strconv.Atoi(cmp.Or(os.Getenv("OMPI_COMM_WORLD_RANK"), os.Getenv("PMI_RANK")))
	return rank
}
