package main

import (
	_ "embed"
	"fmt"
	"log"
	"unsafe"

	"github.com/skein/skein/examples/nbody/gravity"
	"github.com/skein/skein/internal/grid"
)

//go:embed baselines/gpu.cu
var gpuSource string

func init() {
	roles["cuda"], roles["copy"] = timeCUDABaseline, timeDeviceCopy
	registerCases(addGPUCases)
}

func addGPUCases(s *suite) error {
	if _, err := openDriver(); err != nil {
		log.Printf("skipping CUDA: %v", err)
		return nil
	}
	skein := s.newSkeinImplementation("", "cuda:0")
	plainCUDA := implementation{"plain CUDA", s.newRoleCommand("", "cuda")}
	deviceCopy := implementation{"a copy of as many bytes", s.newRoleCommand("", "copy")}
	s.addCase("gpu", "wave", 512, 50_000, skein, plainCUDA)
	s.addCase("gpu", "wave", 2048, 20_000, skein, plainCUDA)
	s.addCase("gpu", "wave", 16384, 600, skein, plainCUDA, deviceCopy)
	unfused := s.newSkeinImplementation("", "cuda:0", unoptimizedSettings...)
	s.addCase("gpu", "triad", 3_000_000, 5000, unfused, plainCUDA)
	s.addCase("gpu", "triad", 1<<28, 200, unfused, plainCUDA, deviceCopy)
	s.addCase("gpu", "dot", 3_000_000, 5000, skein, plainCUDA)
	s.addCase("gpu", "dot", 1<<28, 200, skein, plainCUDA, deviceCopy)
	s.addCase("gpu", "matmul", 4096, 10, skein, plainCUDA)
	s.addCase("gpu", "nbody", 1<<17, 10, skein, plainCUDA)
	s.addCase("gpu", "heat3d", 1024, 200, skein, plainCUDA, deviceCopy)
	s.addCase("gpu", "chain", 1<<28, 200, skein, plainCUDA)
	s.addCase("gpu", "product", 4096, 10, skein, plainCUDA)
	s.addCase("gpu", "tiny", 64, 100_000, skein, plainCUDA)
	s.addCase("gpu, fusion off,", "tiny", 64, 100_000, s.newSkeinImplementation("", "cuda:0", "SKEIN_FUSION=off"),
		plainCUDA)
	return nil
}

// gpuArgs is Args in gpu.cu.
type gpuArgs struct {
	a, b, c unsafe.Pointer
	size    int
}

// newGPUArgs returns three arrays of elementCount floats, which the kernel fillName initialises.
func newGPUArgs(g *gpuRunner, fillName string, size, elementCount int) *gpuArgs {
	bytes := 4 * elementCount
	args := &gpuArgs{g.allocate(bytes), g.allocate(bytes), g.allocate(bytes), size}
	g.launch(fillName, computeLinearGrid(elementCount), args)
	return args
}

// sumOnGPU returns the float64 sum that the kernel sumName computes over elementCount floats at data.
func sumOnGPU(g *gpuRunner, sumName string, data unsafe.Pointer, elementCount int) float64 {
	args := &gpuArgs{a: data, b: g.allocate(8), size: elementCount}
	g.launch(sumName, grid.Point{1, 1, 1024}, args)
	return g.download[float64](args.b, 1)[0]
}

// gpuBaseline initializes the same data as the Skein workload with the same name. repeat runs one iteration, and result
// computes the same checksum as that workload.
type gpuBaseline func(g *gpuRunner, size int) (repeat func(), result func() float64)

var gpuBaselines = map[string]gpuBaseline{
	"wave": setUpWave, "heat3d": setUpHeat3D, "dot": setUpDot, "nbody": setUpNBody,
	"matmul": newProductBaseline("matmul"), "product": newProductBaseline("product"),
	"triad": newVectorBaseline("fill_ramps", "triad"),
	"chain": newVectorBaseline("fill_ramps", "blend", "square", "subtract_a", "scale_by_b"),
	"tiny":  newVectorBaseline("fill_zeros", "tiny"),
}

func setUpWave(g *gpuRunner, size int) (func(), func() float64) {
	args := newGPUArgs(g, "fill_wave", size, size*size)
	blocks := grid.Point{1, grid.CeilDiv(size, 4), grid.CeilDiv(size, blockThreadCount)}
	return func() {
		g.launch("wave", blocks, args)
		args.a, args.b = args.b, args.a
	}, func() float64 { return sumOnGPU(g, "sum_energy", args.a, size*size) }
}

func setUpHeat3D(g *gpuRunner, size int) (func(), func() float64) {
	elementCount := size * size * size
	args := newGPUArgs(g, "fill_cube", size, elementCount)
	blocks := grid.Point{size - 2, grid.CeilDiv(size-2, 4), grid.CeilDiv(size, blockThreadCount)}
	return func() {
		g.launch("heat3d", blocks, args)
		args.a, args.b = args.b, args.a
	}, func() float64 { return sumOnGPU(g, "sum_squares", args.a, elementCount) }
}

func newVectorBaseline(fillName string, kernelNames ...string) gpuBaseline {
	return func(g *gpuRunner, size int) (func(), func() float64) {
		args := newGPUArgs(g, fillName, size, size)
		return func() {
			for _, name := range kernelNames {
				g.launch(name, computeLinearGrid(size/4), args)
			}
		}, func() float64 { return sumOnGPU(g, "sum_values", args.a, size) }
	}
}

func setUpDot(g *gpuRunner, size int) (func(), func() float64) {
	const maxThreadCount, warpSize = 1 << 20, 32
	args := newGPUArgs(g, "fill_ramps", size, size)
	blocks := computeLinearGrid(min(size/4, maxThreadCount))
	return func() { g.launch("dot", blocks, args) },
		func() float64 { return sumOnGPU(g, "sum_values", args.c, blocks[2]*blockThreadCount/warpSize) }
}

func newProductBaseline(kernelName string) gpuBaseline {
	return func(g *gpuRunner, size int) (func(), func() float64) {
		args := newGPUArgs(g, "fill_operands", size, size*size)
		return func() { g.launch(kernelName, grid.Point{1, size / 16, size / 16}, args) },
			func() float64 { return sumOnGPU(g, "sum_energy", args.c, size*size) }
	}
}

func setUpNBody(g *gpuRunner, size int) (func(), func() float64) {
	bodies := make([]gravity.Body, size)
	for i := range bodies {
		bodies[i] = gravity.Initial(i, size)
	}
	// A velocity has a fourth component, which stays zero.
	args := &gpuArgs{a: g.upload(bodies), c: g.allocate(16 * size), size: size}
	return func() {
		g.launch("kick", computeLinearGrid(size), args)
		g.launch("drift", computeLinearGrid(size), args)
	}, func() float64 { return sumOnGPU(g, "sum_squares", args.c, 4*size) }
}

func timeCUDABaseline(name string, size, repeatCount int) error {
	setUp := gpuBaselines[name]
	if setUp == nil {
		return fmt.Errorf("no CUDA baseline is named %q", name)
	}
	g, err := newGPURunner()
	if err != nil {
		return err
	}
	g.compile(gpuSource, name == "nbody")
	repeat, computeResult := setUp(g, size)
	seconds := g.measureSeconds(repeatCount, repeat)
	result := computeResult()
	if g.err == nil {
		fmt.Println(seconds, result)
	}
	return g.err
}

// timeDeviceCopy times a copy that reads and writes as many bytes as one pass of the workload.
func timeDeviceCopy(name string, size, repeatCount int) error {
	accessCount := map[string]int{
		"wave":   3 * size * size,
		"heat3d": 2 * size * size * size,
		"triad":  3 * size,
		"dot":    2 * size,
	}
	elementCount := accessCount[name] / 2
	g, err := newGPURunner()
	if err != nil {
		return err
	}
	g.compile(gpuSource, false)
	args := newGPUArgs(g, "fill_ramps", elementCount, elementCount)
	seconds := g.measureSeconds(repeatCount, func() { g.copy(args.a, args.b, 4*elementCount) })
	if g.err == nil {
		fmt.Println(seconds, noResult)
	}
	return g.err
}
