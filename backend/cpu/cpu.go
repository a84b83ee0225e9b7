// Package cpu runs kernels as C code that is compiled for the host's CPU.
package cpu

import (
	"errors"
	"fmt"
	"unsafe"

	"github.com/klauspost/cpuid/v2"

	"github.com/skein/skein/backend"
	"github.com/skein/skein/backend/host"
	"github.com/skein/skein/backend/reference"
	"github.com/skein/skein/csrc/native"
	"github.com/skein/skein/internal/cache"
	"github.com/skein/skein/internal/compiler/emit"
	"github.com/skein/skein/internal/grid"
	"github.com/skein/skein/internal/kernel"
)

type device struct {
	host.Device
	backend.OptimisationCounters
	compiler *Compiler
	entries  map[*kernel.Variant]native.Func

	// current is the running launch, unless that is tiled.
	current    packedLaunch
	privatiser privatiser
	faults     []emit.Fault // by worker index

	// tiledSteps has the launches of the running tiling, and stepCopies each worker's copy of them.
	tiledSteps []packedLaunch
	stepCopies []workerSteps
	// generation counts the calls of LoadStep.
	generation int

	// usesFallback is set while fallback runs the current launch because there is no C compiler.
	usesFallback bool
	fallback     reference.Runner
}

// New returns a device that runs on pool, with kernels from compiler.
func New(pool *host.Pool, compiler *Compiler) backend.Device {
	workerCount := pool.WorkerCount()
	d := &device{
		compiler:   compiler,
		entries:    map[*kernel.Variant]native.Func{},
		privatiser: privatiser{workers: make([]privateCopies, workerCount)},
		faults:     make([]emit.Fault, workerCount),
		stepCopies: make([]workerSteps, workerCount),
	}
	d.Pool = pool
	d.Runner = d
	return d
}

func (d *device) Name() string {
	return fmt.Sprintf("cpu (%s, %d threads)", cpuid.CPU.BrandName, d.Pool.WorkerCount())
}

func (d *device) Info() backend.Info {
	vectorWidth := 4
	if cpuid.CPU.Supports(cpuid.AVX512F) {
		vectorWidth = 16
	} else if cpuid.CPU.Supports(cpuid.AVX) {
		vectorWidth = 8
	}
	return backend.Info{Kind: "cpu", Lanes: vectorWidth * d.Pool.WorkerCount()}
}

func (d *device) Prepare(variant *kernel.Variant) { d.compiler.asyncCompiler.StartCompilation(variant) }

func (d *device) Close() error {
	d.Optimiser.Close()
	d.compiler.asyncCompiler.Wait()
	return d.Memory.Close()
}

// packedLaunch is the entry point and the argument block of a launch.
type packedLaunch struct {
	variant *kernel.Variant
	entry   native.Func
	args    emit.Args
	// generation is the device's generation when a tiled step was loaded.
	generation int
}

// packLaunch sets packed to launch. It blocks until the kernel is compiled.
func (d *device) packLaunch(packed *packedLaunch, launch *kernel.Launch) (err error) {
	if packed.variant != launch.Variant {
		entry, isLoaded := d.entries[launch.Variant]
		if !isLoaded {
			if entry, err = d.compiler.getEntry(launch.Variant); err != nil {
				return err
			}
			d.entries[launch.Variant] = entry
		}
		packed.variant = launch.Variant
		packed.entry = entry
	}
	packed.args.Pack(launch)
	packed.args.Header().Interior = launch.Interior
	return nil
}

// callKernel runs the blocks in [firstBlock, endBlock) with args, and decodes fault if a check fails.
func (p *packedLaunch) callKernel(args emit.Args, fault *emit.Fault, firstBlock, endBlock int) error {
	if p.entry.CallNoAlloc(unsafe.Pointer(&args[0]), unsafe.Pointer(fault), firstBlock, endBlock) != 0 {
		return p.variant.NewCheckError(fault.Check, fault.Index, fault.Len)
	}
	return nil
}

// BeginOperation implements host.Runner.
func (d *device) BeginOperation(operation *backend.Operation, blocks *grid.Blocks) error {
	err := d.packLaunch(&d.current, operation.Launch)
	d.usesFallback = err != nil && errors.Is(err, cache.ErrNoCompiler)
	if d.usesFallback {
		d.compiler.warnMissingCompiler()
		return d.fallback.BeginOperation(operation, blocks)
	}
	if err != nil {
		return err
	}
	header := d.current.args.Header()
	header.Blocks = *blocks
	header.Atomic = d.privatiser.selectTargets(operation.Launch, blocks.Count)
	return nil
}

// RunBlocks implements host.Runner.
func (d *device) RunBlocks(workerIndex, firstBlock, endBlock int) error {
	if d.usesFallback {
		return d.fallback.RunBlocks(workerIndex, firstBlock, endBlock)
	}
	args := d.privatiser.getWorkerArgs(workerIndex, d.current.args)
	return d.current.callKernel(args, &d.faults[workerIndex], firstBlock, endBlock)
}

// EndOperation implements host.Runner.
func (d *device) EndOperation() { d.privatiser.mergeCopies() }
