package cpu

import (
	"time"

	"github.com/klauspost/cpuid/v2"
	"github.com/rs/zerolog"

	"github.com/skein/skein/backend"
	"github.com/skein/skein/backend/host"
	"github.com/skein/skein/backend/internal/launchopt"
	"github.com/skein/skein/internal/grid"
	"github.com/skein/skein/internal/kernel"
)

// compileDelay is about 10 times as long as one compilation, during which the kernels lose a core.
const compileDelay = time.Second

// Optimise implements backend.Optimiser.
func (d *device) Optimise(options backend.Optimisations, log zerolog.Logger) {
	d.Optimiser = host.NewOptimiser(&d.OptimisationCounters, options.Thresholds, log)
	if options.Fusion {
		d.Optimiser.Fuser = launchopt.NewFuser(launchopt.Config{
			Compile:              d.compiler.compileFused,
			CompileDelay:         compileDelay,
			CompileSynchronously: options.Thresholds.CompileSynchronously,
			Log:                  log,
		})
	}
	if options.Tiling {
		d.Optimiser.EnableTiling(d, d.Pool.WorkerCount(), estimateCacheBytes())
	}
}

// estimateCacheBytes returns the cache capacity available to one core. It assumes that at
// least 8 cores share the L3 cache, since a virtual machine does not expose the real count.
func estimateCacheBytes() int {
	sizes := cpuid.CPU.Cache
	l3BytesPerCore := min(sizes.L3/max(cpuid.CPU.LogicalCores, 8), 4<<20)
	return max(sizes.L2*3/4, l3BytesPerCore, 512<<10)
}

// workerSteps is one worker's copy of the arguments of each tiled step, whose header selects the items to run.
type workerSteps struct {
	steps []packedLaunch
	_     [128]byte // prevents false sharing
}

// LoadStep implements host.StepRunner.
func (d *device) LoadStep(stepIndex int, launch *kernel.Launch) bool {
	if stepIndex == len(d.tiledSteps) {
		d.tiledSteps = append(d.tiledSteps, packedLaunch{})
	}
	d.generation++
	d.tiledSteps[stepIndex].generation = d.generation
	return d.packLaunch(&d.tiledSteps[stepIndex], launch) == nil
}

// RunBox implements host.StepRunner.
func (d *device) RunBox(workerIndex, stepIndex int, items grid.Box) error {
	copies := &d.stepCopies[workerIndex]
	for len(copies.steps) <= stepIndex {
		copies.steps = append(copies.steps, packedLaunch{})
	}
	shared := &d.tiledSteps[stepIndex]
	private := &copies.steps[stepIndex]
	if private.generation != shared.generation {
		private.generation = shared.generation
		private.args = append(private.args[:0], shared.args...)
	}
	private.args.Header().Blocks = grid.NewBlocks(items, items.Volume())
	return shared.callKernel(private.args, &d.faults[workerIndex], 0, 1)
}
