package sycl

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"time"
	"unsafe"

	"github.com/skein/skein/backend/internal/gpu"
	"github.com/skein/skein/csrc/native"
	api "github.com/skein/skein/csrc/sycl"
	"github.com/skein/skein/internal/compiler/emit"
	"github.com/skein/skein/internal/grid"
	"github.com/skein/skein/internal/kernel"
)

const (
	argumentBufferBytes = 1 << 20
	cacheLineBytes      = 64
)

// launcher loads a device's kernels, uploads their arguments, and submits them.
type launcher struct {
	driver  *driver
	entries map[*kernel.Variant]native.Func
	args    emit.Args
	// firstErr is the first error of a launch. Later launches would read its incomplete output, so they are skipped.
	firstErr error

	// An argument block is copied from hostArguments to the same offset in deviceArguments.
	// Blocks are cached until the buffer is full, so a repeated launch needs no copy.
	hostArguments, deviceArguments unsafe.Pointer
	argumentOffsets                map[string]int
	usedBytes                      int
}

func (l *launcher) initialise(d *driver) (err error) {
	l.driver = d
	l.entries = map[*kernel.Variant]native.Func{}
	l.argumentOffsets = map[string]int{}
	if l.hostArguments, err = d.allocateUntilClose(api.Host, argumentBufferBytes); err != nil {
		return err
	}
	l.deviceArguments, err = d.allocateUntilClose(d.deviceInfo.Index, argumentBufferBytes)
	return err
}

// recordResult makes later launches fail if the completed batch has failed.
func (l *launcher) recordResult(batch *gpu.Batch) {
	l.firstErr = cmp.Or(l.firstErr, l.driver.device.Faults.DecodeError(batch))
}

// submitKernels submits a gpu.LaunchBatch or a gpu.TiledBatch.
func (l *launcher) submitKernels(s *submitter, current *submission) error {
	if current.Kind == gpu.TiledBatch && l.firstErr == nil {
		err := l.runWithEntry(s, current, current.Variant, func(entry native.Func) error {
			return l.submitTiled(s, current, entry)
		})
		l.firstErr = cmp.Or(l.firstErr, err)
	}
	for _, launch := range current.Launches {
		if l.firstErr != nil {
			break
		}
		err := l.runWithEntry(s, current, launch.Variant, func(entry native.Func) error {
			return l.submitLaunch(s, current, entry, launch)
		})
		l.firstErr = cmp.Or(l.firstErr, err)
	}
	return l.firstErr
}

// runWithEntry calls submit with the entry point of variant. The first call for a variant can take
// seconds, in the SYCL compiler and then in the driver's JIT compiler, which may install signal handlers.
func (l *launcher) runWithEntry(
	s *submitter, current *submission, variant *kernel.Variant, submit func(entry native.Func) error,
) error {
	if entry, isLoaded := l.entries[variant]; isLoaded {
		return submit(entry)
	}
	s.drainQueue()
	entry, err := l.driver.system.loader.loadKernel(variant)
	if err != nil {
		return err
	}
	l.entries[variant] = entry
	current.submitTime = time.Now()
	native.PreserveSignalHandlers(func() { err = submit(entry) })
	return err
}

func (l *launcher) submitLaunch(s *submitter, current *submission, entry native.Func, launch *kernel.Launch) error {
	if len(launch.Partials) == 0 || l.driver.context.OwnsPointer(launch.Partials[0].At(0)) {
		return l.submitGrids(s, current, entry, launch)
	}
	return l.runStagedReduction(s, current, entry, launch)
}

// runStagedReduction synchronously runs a launch whose partial results belong
// in another back end's host memory, by writing them to the staging buffer first.
func (l *launcher) runStagedReduction(
	s *submitter, current *submission, entry native.Func, launch *kernel.Launch,
) error {
	blockCount := launch.ReductionBlocks().Count
	maxResultBytes := 0
	for _, partial := range launch.Partials {
		maxResultBytes = max(maxResultBytes, partial.Reducer.Size())
	}
	stride := alignToCacheLine(blockCount * maxResultBytes)
	data, err := s.staging.reserve(l.driver.context, stride*len(launch.Partials))
	if err != nil {
		return err
	}
	staged := *launch
	staged.Partials = slices.Clone(launch.Partials)
	for i, partial := range launch.Partials {
		array := &grid.Array{
			Box: grid.NewBox1D(0, blockCount), ElemSize: partial.Reducer.Size(), Data: unsafe.Add(data, i*stride),
		}
		staged.Partials[i] = kernel.Partial{Reducer: partial.Reducer, Array: array}
	}
	submitErr := l.submitGrids(s, current, entry, &staged)
	if err := cmp.Or(submitErr, l.driver.context.Wait(current.getLatestEvent())); err != nil {
		return err
	}
	for i, partial := range launch.Partials {
		results := staged.Partials[i].Array.SliceBytes(grid.Point{}, blockCount)
		copy(partial.Array.SliceBytes(grid.Point{2: partial.First}, blockCount), results)
	}
	return nil
}

func alignToCacheLine(bytes int) int { return grid.CeilDiv(bytes, cacheLineBytes) * cacheLineBytes }

func (l *launcher) submitGrids(s *submitter, current *submission, entry native.Func, launch *kernel.Launch) error {
	clear(l.args[:cap(l.args)])
	l.args.Pack(launch)
	header := l.args.Header()
	// The fault ID is a separate kernel parameter, so that equal launches share a cached argument block.
	l.driver.device.Faults.SetAddresses(header)
	return emit.ForEachGrid(launch, header, math.MaxInt, func(blocks, threads grid.Point) error {
		deviceArgs, err := l.uploadArguments(s, current, l.args)
		if err != nil {
			return err
		}
		return s.queue.Launch(current.addCommand(), entry, blocks, threads, deviceArgs, current.FaultID)
	})
}

func (l *launcher) submitTiled(s *submitter, current *submission, entry native.Func) error {
	for i := range current.TiledLaunches {
		launch := &current.TiledLaunches[i]
		deviceArgs, err := l.uploadArguments(s, current, launch.Args)
		if err != nil {
			return err
		}
		err = s.queue.Launch(current.addCommand(), entry, launch.Blocks, launch.Threads, deviceArgs, current.FaultID)
		if err != nil {
			return err
		}
	}
	return nil
}

// uploadArguments returns the device address of a copy of args.
func (l *launcher) uploadArguments(s *submitter, current *submission, args emit.Args) (unsafe.Pointer, error) {
	block := unsafe.Slice((*byte)(unsafe.Pointer(&args[0])), 8*len(args))
	if offset, isCached := l.argumentOffsets[string(block)]; isCached {
		return unsafe.Add(l.deviceArguments, offset), nil
	}
	for _, operation := range current.Operations {
		if err := l.driver.checkAccessible(operation.Launch); err != nil {
			return nil, err
		}
	}
	if len(block) > argumentBufferBytes {
		return nil, fmt.Errorf("kernel %s has %d bytes of arguments, and the limit on SYCL devices is %d; "+
			"put large arrays in buffers", current.Variant.Name, len(block), argumentBufferBytes)
	}
	if l.usedBytes+len(block) > argumentBufferBytes {
		s.drainQueue()
		if err := l.driver.context.Wait(current.getLatestEvent()); err != nil {
			return nil, err
		}
		clear(l.argumentOffsets)
		l.usedBytes = 0
	}
	src := unsafe.Add(l.hostArguments, l.usedBytes)
	dst := unsafe.Add(l.deviceArguments, l.usedBytes)
	copy(unsafe.Slice((*byte)(src), len(block)), block)
	l.argumentOffsets[string(block)] = l.usedBytes
	l.usedBytes += alignToCacheLine(len(block))
	// The copy does not count as a command, so a timing excludes it.
	return dst, s.queue.Copy(current.lastEvent, dst, src, len(block))
}

// checkAccessible returns an error if launch uses host memory that the device's kernels cannot access.
func (d *driver) checkAccessible(launch *kernel.Launch) error {
	if d.deviceInfo.SystemMemory != 0 {
		return nil
	}
	for _, allocation := range launch.Allocations {
		if !allocation.Box.Empty() && !d.context.OwnsPointer(allocation.Data) {
			return fmt.Errorf("%s cannot use host memory in place on a rank that also has cuda devices; "+
				"set SKEIN_MEMORY=device, or run it on a separate rank", d.name)
		}
	}
	return nil
}
