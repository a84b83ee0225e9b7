package cuda

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"math"
	"sync"
	"unsafe"

	"github.com/skein/skein/backend"
	"github.com/skein/skein/backend/internal/gpu"
	api "github.com/skein/skein/csrc/cuda"
	"github.com/skein/skein/internal/compiler/emit"
	"github.com/skein/skein/internal/grid"
	"github.com/skein/skein/internal/kernel"
)

// launcher loads kernels into one context, and packs and enqueues their launches.
type launcher struct {
	device   *gpu.Device
	context  *api.Context
	compiler *backend.AsyncCompiler[[]byte]
	// optimisedImages has the fused and tiled variants that are compiled but not loaded.
	optimisedImages sync.Map // of *kernel.Variant to []byte
	functions       map[*kernel.Variant]function

	// The driver receives the addresses of these fields, so that a launch does not allocate them.
	args           emit.Args
	parameter      unsafe.Pointer
	scratchAddress unsafe.Pointer
}

// function is a loaded kernel.
type function struct {
	api.Function
	canFail bool
	// threadScratchBytes is the scratch memory that each thread needs.
	threadScratchBytes int
}

func (l *launcher) initialise(device *gpu.Device, context *api.Context, compiler *backend.AsyncCompiler[[]byte]) {
	l.device = device
	l.context = context
	l.compiler = compiler
	l.functions = map[*kernel.Variant]function{}
}

// loadFunction returns the kernel of variant. On the first call it waits for the compiler and loads the module.
func (l *launcher) loadFunction(variant *kernel.Variant) (function, error) {
	if f, isLoaded := l.functions[variant]; isLoaded {
		return f, nil
	}
	image, err := l.takeImage(variant)
	if err != nil {
		return function{}, err
	}
	module, handle, err := l.context.LoadModule(image, emit.Entry)
	if err != nil {
		return function{}, fmt.Errorf("loading kernel %s: %w", variant.Name, err)
	}
	l.device.Cleanups.Push(func() error { return l.context.UnloadModule(module) })
	f := function{handle, emit.CanFail(variant), emit.ScratchBytesPerThread(variant)}
	l.functions[variant] = f
	return f, nil
}

func (l *launcher) takeImage(variant *kernel.Variant) ([]byte, error) {
	if image, isOptimised := l.optimisedImages.LoadAndDelete(variant); isOptimised {
		return image.([]byte), nil
	}
	return l.compiler.GetResult(variant)
}

// enqueueLaunches enqueues all of batch.Launches, and returns the first error.
func (l *launcher) enqueueLaunches(stream api.Stream, batch *gpu.Batch) (err error) {
	for _, launch := range batch.Launches {
		err = cmp.Or(err, l.enqueueLaunch(stream, launch, batch.FaultID))
	}
	return err
}

func (l *launcher) enqueueLaunch(stream api.Stream, launch *kernel.Launch, faultID int) error {
	f, err := l.loadFunction(launch.Variant)
	if err != nil {
		return err
	}
	l.args.Pack(launch)
	l.parameter = unsafe.Pointer(&l.args[0])
	header := l.args.Header()
	*header = emit.Header{ID: faultID}
	l.device.Faults.SetAddresses(header)
	if l.needsScratch(f) {
		return l.enqueueWithScratch(stream, f, launch)
	}
	return emit.ForEachGrid(launch, header, math.MaxInt, func(blocks, threads grid.Point) error {
		return l.context.Launch(f.Function, stream, blocks, threads, &l.parameter)
	})
}

// needsScratch reports whether a launch of f with l.args needs scratch memory.
func (l *launcher) needsScratch(f function) bool {
	return f.threadScratchBytes > 0 || 8*len(l.args) > emit.MaxParameterBytes
}

// enqueueWithScratch enqueues a launch whose arguments in l.args exceed the
// parameter space, or whose local variables are too large for the stack.
func (l *launcher) enqueueWithScratch(stream api.Stream, f function, launch *kernel.Launch) error {
	// The scratch memory must fit in the 10% that the default memory limit leaves free.
	const alignment, freeBytesDivisor = 256, 32
	argumentBytes := 8 * len(l.args)
	localsOffset := grid.CeilDiv(argumentBytes, alignment) * alignment
	blockBytes := emit.Threads * f.threadScratchBytes
	maxBlockCount := max(l.device.Info().FreeBytes/freeBytesDivisor/max(blockBytes, 1), 1)
	header := l.args.Header()
	return emit.ForEachGrid(launch, header, maxBlockCount, func(blocks, threads grid.Point) error {
		scratch, err := l.device.Scratch.Reserve(localsOffset + grid.NewBoxFromSize(blocks).Volume()*blockBytes)
		if err != nil {
			return fmt.Errorf("allocating the local variables of kernel %s: %w", launch.Variant.Name, err)
		}
		header.Scratch = uintptr(scratch) + uintptr(localsOffset)
		if argumentBytes > emit.MaxParameterBytes {
			// The driver reads pageable memory before it returns, so l.args may change afterwards.
			if err := l.context.Copy(stream, scratch, unsafe.Pointer(&l.args[0]), argumentBytes); err != nil {
				return err
			}
			l.scratchAddress = scratch
			l.parameter = unsafe.Pointer(&l.scratchAddress)
		}
		return l.context.Launch(f.Function, stream, blocks, threads, &l.parameter)
	})
}

func (l *launcher) enqueueTiledLaunches(stream api.Stream, batch *gpu.Batch) error {
	f, err := l.loadFunction(batch.Variant)
	if err != nil {
		return err
	}
	for i := range batch.TiledLaunches {
		launch := &batch.TiledLaunches[i]
		l.parameter = unsafe.Pointer(&launch.Args[0])
		err = cmp.Or(err, l.context.Launch(f.Function, stream, launch.Blocks, launch.Threads, &l.parameter))
	}
	return err
}

// appendGraphKey appends to key all that determines the driver calls for a launch of f.
// It returns key and false if the launch needs scratch memory, whose address can change.
func (l *launcher) appendGraphKey(key []byte, f function, launch *kernel.Launch) ([]byte, bool) {
	clear(l.args[:cap(l.args)])
	l.args.Pack(launch)
	if l.needsScratch(f) {
		return key, false
	}
	header := l.args.Header()
	header.Interior = launch.Interior
	header.Blocks.Box = launch.Chunk
	header.ID = launch.BlockItems
	key = binary.NativeEndian.AppendUint64(key, uint64(f.Function))
	return append(key, kernel.Bytes(l.args)...), true
}
