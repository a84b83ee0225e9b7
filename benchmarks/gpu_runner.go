package main

import (
	"cmp"
	"errors"
	"os"
	"time"
	"unsafe"

	backend "github.com/skein/skein/backend/cuda"
	"github.com/skein/skein/csrc/cuda"
	"github.com/skein/skein/internal/grid"
)

// blockThreadCount is the number of threads in each block of the CUDA baselines.
const blockThreadCount = 256

func openDriver() (*cuda.Driver, error) {
	driver, err := cuda.OpenDriver(cmp.Or(os.Getenv("SKEIN_CUDA_DRIVER"), "libcuda.so.1"))
	if err == nil && driver.Devices == 0 {
		err = errors.New("no GPU")
	}
	return driver, err
}

// gpuRunner enqueues hand-written kernels on one stream of the first GPU. After an error, its methods are no-ops. Its
// resources are released at process exit.
type gpuRunner struct {
	*cuda.Context
	stream    cuda.Stream
	image     []byte
	functions map[string]cuda.Function
	err       error
}

func newGPURunner() (*gpuRunner, error) {
	driver, err := openDriver()
	if err != nil {
		return nil, err
	}
	g := &gpuRunner{functions: map[string]cuda.Function{}}
	if g.Context, err = driver.OpenContext(0); err != nil {
		return nil, err
	}
	g.stream, err = g.NewStream()
	return g, err
}

func (g *gpuRunner) compile(source string, fastMath bool) {
	var compiler *cuda.NVRTC
	if compiler, g.err = cuda.OpenNVRTC(os.Getenv("SKEIN_NVRTC"), g.Version, g.Arch); g.err == nil {
		g.image, g.err = compiler.Compile(source, g.Arch, backend.ListCompilerOptions(fastMath))
	}
}

// allocate returns zeroed device memory.
func (g *gpuRunner) allocate(bytes int) (data unsafe.Pointer) {
	if g.err == nil {
		data, g.err = g.Alloc(bytes)
	}
	g.clear(data, bytes)
	return data
}

func (g *gpuRunner) clear(data unsafe.Pointer, bytes int) {
	if g.err == nil {
		g.err = g.ZeroMemory(g.stream, data, bytes)
	}
}

func (g *gpuRunner) copy(destination, source unsafe.Pointer, bytes int) {
	if g.err == nil {
		g.err = g.Copy(g.stream, destination, source, bytes)
	}
}

func (g *gpuRunner) upload[T any](values []T) unsafe.Pointer {
	bytes := len(values) * int(unsafe.Sizeof(values[0]))
	data := g.allocate(bytes)
	g.copy(data, unsafe.Pointer(&values[0]), bytes)
	return data
}

func (g *gpuRunner) download[T any](data unsafe.Pointer, count int) []T {
	values := make([]T, count)
	g.copy(unsafe.Pointer(&values[0]), data, count*int(unsafe.Sizeof(values[0])))
	g.synchronize()
	return values
}

func (g *gpuRunner) launch[Args any](name string, blocks grid.Point, args *Args) {
	if _, loaded := g.functions[name]; !loaded && g.err == nil {
		_, g.functions[name], g.err = g.LoadModule(g.image, name)
	}
	if parameter := unsafe.Pointer(args); g.err == nil {
		g.err = g.Launch(g.functions[name], g.stream, blocks, grid.Point{1, 1, blockThreadCount}, &parameter)
	}
}

// computeLinearGrid returns the blocks that hold threadCount threads.
func computeLinearGrid(threadCount int) grid.Point {
	return grid.Point{1, 1, grid.CeilDiv(threadCount, blockThreadCount)}
}

func (g *gpuRunner) synchronize() {
	var event cuda.Event
	if g.err == nil {
		event, g.err = g.NewEvent(false)
	}
	if g.err == nil {
		g.err = g.RecordEvent(event, g.stream)
	}
	for reached := false; !reached && g.err == nil; {
		reached, g.err = g.QueryEvent(event)
	}
}

// measureSeconds returns the mean duration of repeat, after warmUpCount untimed calls.
func (g *gpuRunner) measureSeconds(repeatCount int, repeat func()) float64 {
	var start time.Time
	for _, count := range []int{warmUpCount, repeatCount} {
		start = time.Now()
		for range count {
			repeat()
		}
		g.synchronize()
	}
	return time.Since(start).Seconds() / float64(repeatCount)
}
