package main

import (
	_ "embed"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"unsafe"

	"github.com/skein/skein"
	"github.com/skein/skein/examples/cg/nas"
	"github.com/skein/skein/internal/kernel"
)

var (
	//go:embed baselines/sparse.c
	sparseC string
	//go:embed baselines/sparse.cu
	sparseCUDA string
)

// baselineVariable is the environment variable that contains the command line of the sparse.c baseline.
const baselineVariable = "SPARSE_BASELINE"

func init() {
	roles["sparse-c"] = timeSparseInC
	roles["sparse-cuda"] = timeSparseOnGPU
}

// serializeMatrix returns the row starts, column indices and values of the matrix that the workload name uses.
func serializeMatrix(name string, rows int) (arrays [][]byte, err error) {
	err = skein.Run(func(q *skein.Queue) error {
		a, err := newMatrix(q, name, rows)
		if err != nil {
			return err
		}
		wideStarts, startsErr := a.Starts.Fence().Wait()
		columns, columnsErr := a.Columns.Fence().Wait()
		values, err := a.Values.Fence().Wait()
		starts := make([]int32, len(wideStarts))
		for i, start := range wideStarts {
			starts[i] = int32(start)
		}
		arrays = [][]byte{kernel.Bytes(starts), kernel.Bytes(columns), kernel.Bytes(values)}
		return errors.Join(startsErr, columnsErr, err)
	}, skein.WithDevices("go"))
	return arrays, err
}

func timeSparseInC(name string, rows, repeats int) error {
	path := fmt.Sprint(name, rows, ".csr")
	if _, err := os.Stat(path); err != nil {
		arrays, err := serializeMatrix(name, rows)
		if err != nil {
			return err
		}
		err = os.WriteFile(path, append(kernel.Bytes([]int32{int32(rows)}), slices.Concat(arrays...)...), 0o600)
		if err != nil {
			return err
		}
	}
	work, shift := "product", 0.0
	if class, err := findCGClass(rows); err == nil && name == "cg" {
		work, shift = name, class.Shift
	}
	arguments := append(strings.Fields(os.Getenv(baselineVariable)), path, work, fmt.Sprint(repeats), fmt.Sprint(shift))
	command := exec.Command(arguments[0], arguments[1:]...)
	command.Stdout, command.Stderr = os.Stdout, os.Stderr
	return command.Run()
}

// sparseArgs is Args in sparse.cu.
type sparseArgs struct {
	matrix  [3]unsafe.Pointer
	vectors [5]unsafe.Pointer
	sums    unsafe.Pointer
	rows    int
}

// sumCount is the number of float64 sums that one iteration of CG accumulates.
const sumCount = 2*nas.Steps + 3

func timeSparseOnGPU(name string, rows, repeatCount int) error {
	arrays, err := serializeMatrix(name, rows)
	if err != nil {
		return err
	}
	g, err := newGPURunner()
	if err != nil {
		return err
	}
	g.compile(sparseCUDA, true)
	args := &sparseArgs{rows: rows, sums: g.allocate(8 * sumCount)}
	for i, data := range arrays {
		args.matrix[i] = g.upload(data)
	}
	for i := range args.vectors {
		args.vectors[i] = g.upload(slices.Repeat([]float64{1}, rows))
	}
	measure := measureDiffusionOnGPU
	if name == "cg" {
		measure = measureCGOnGPU
	}
	seconds, result := measure(g, args, repeatCount)
	if g.err == nil {
		fmt.Println(seconds, result)
	}
	return g.err
}

func measureDiffusionOnGPU(g *gpuRunner, args *sparseArgs, repeatCount int) (seconds, squaredNorm float64) {
	x := make([]float64, args.rows)
	for i := range x {
		x[i] = float64(i % 4)
	}
	args.vectors[0] = g.upload(x)
	seconds = g.measureSeconds(repeatCount, func() {
		g.launch("product", computeLinearGrid(args.rows), args)
		args.vectors[0], args.vectors[1] = args.vectors[1], args.vectors[0]
	})
	for _, value := range g.download[float64](args.vectors[0], args.rows) {
		squaredNorm += value * value
	}
	return seconds, squaredNorm
}

func measureCGOnGPU(g *gpuRunner, args *sparseArgs, repeatCount int) (seconds, zeta float64) {
	const warpSize = 32
	class, err := findCGClass(args.rows)
	g.err = errors.Join(g.err, err)
	sums := args.sums
	blocks := computeLinearGrid(args.rows)
	seconds = g.measureSeconds(repeatCount, func() {
		args.sums = sums
		g.clear(sums, 8*sumCount)
		g.launch("initialize_cg", blocks, args)
		for range nas.Steps {
			g.launch("multiply", computeLinearGrid(warpSize*args.rows), args)
			g.launch("update_solution", blocks, args)
			g.launch("update_direction", blocks, args)
			args.sums = unsafe.Add(args.sums, 2*8)
		}
		g.launch("compute_dot_products", blocks, args)
		g.launch("normalise", blocks, args)
	})
	xz := g.download[float64](sums, sumCount)[sumCount-2]
	return seconds, class.Shift + 1/xz
}
