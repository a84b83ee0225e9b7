package main

import (
	"embed"
	"fmt"
	"log"
	"math"
	"math/rand/v2"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/skein/skein"
	"github.com/skein/skein/examples/cg/nas"
	"github.com/skein/skein/sparse"
)

//go:embed sparse.go
var sparseKernels embed.FS

func init() {
	skein.RegisterSource(sparseKernels)
	registerCases(addSparseCases)
	workloads["mesh"] = newDiffusionWorkload("mesh")
	workloads["scattered"] = newDiffusionWorkload("scattered")
	workloads["cg"] = newCGWorkload
}

func addSparseCases(s *suite) error {
	add := func(prefix string, implementations ...implementation) {
		s.addCase(prefix, "mesh", 8000, 20_000, implementations...)
		s.addCase(prefix, "mesh", 1_000_000, 200, implementations...)
		s.addCase(prefix, "scattered", 1_000_000, 60, implementations...)
		s.addCase(prefix, "cg", nas.Classes["A"].Rows, 30, implementations...)
	}
	newCBaseline := func(name string, command ...string) implementation {
		return implementation{name, s.newRoleCommand("", "sparse-c", baselineVariable+"="+strings.Join(command, " "))}
	}
	_, err := buildBaseline(filepath.Join(s.directory, "sparse-openmp"), sparseC, "cc", "-Wl,--no-as-needed", "-lm")
	if err != nil {
		return err
	}
	add("cpu", s.newSkeinImplementation("", "cpu"),
		newCBaseline("C with OpenMP", "env", "OMP_PROC_BIND=true", "./sparse-openmp"))
	_, err = buildBaseline(filepath.Join(s.directory, "sparse-mpi"), sparseC, *mpicc, "-Wl,--no-as-needed", "-lm",
		"-DUSE_MPI")
	if err != nil {
		log.Printf("skipping sparse matrices with MPI: %v", err)
	} else {
		launch := append(strings.Fields(*mpirun), "-n", fmt.Sprint(min(runtime.NumCPU(), 2)))
		add("2 ranks", implementation{"", slices.Concat(launch, s.newRoleCommand("cpu", "skein"))},
			newCBaseline("C with MPI", append(launch, "./sparse-mpi")...))
	}
	if _, err := openDriver(); err == nil {
		add("gpu", s.newSkeinImplementation("", "cuda:0"),
			implementation{"plain CUDA", s.newRoleCommand("", "sparse-cuda")})
	}
	return nil
}

func findCGClass(rows int) (nas.Class, error) {
	for _, class := range nas.Classes {
		if class.Rows == rows {
			return class, nil
		}
	}
	return nas.Class{}, fmt.Errorf("no class of NAS CG has %d rows", rows)
}

func newMatrix(q *skein.Queue, name string, rows int) (sparse.Matrix[float64], error) {
	if name != "cg" {
		return newMeshMatrix(q, rows, name == "scattered")
	}
	class, err := findCGClass(rows)
	if err != nil {
		return sparse.Matrix[float64]{}, err
	}
	return class.Matrix(q)
}

// newMeshMatrix returns the matrix of one diffusion step on points that fill a cube, each with up to six neighbours.
// Rows are in row-major order of the points, or in random order if scattered is set.
func newMeshMatrix(q *skein.Queue, points int, scattered bool) (sparse.Matrix[float64], error) {
	const flow = 1e-5
	side := int(math.Round(math.Cbrt(float64(points))))
	pointToRow := make([]int, points)
	rowToPoint := make([]int, points)
	for point := range pointToRow {
		pointToRow[point] = point
	}
	if scattered {
		pointToRow = rand.New(rand.NewPCG(1, 2)).Perm(points)
	}
	for point, row := range pointToRow {
		rowToPoint[row] = point
	}
	return sparse.Generate(q, points, points, func(i int, row *sparse.Row[float64]) {
		diagonal := 1.0
		for _, stride := range []int{1, side, side * side} {
			for _, other := range []int{rowToPoint[i] - stride, rowToPoint[i] + stride} {
				if other >= 0 && other < points && other/(stride*side) == rowToPoint[i]/(stride*side) {
					row.Add(pointToRow[other], flow)
					diagonal -= flow
				}
			}
		}
		row.Add(i, diagonal)
	})
}

type sawtooth struct{ X skein.Buffer1[float64] }

func (k sawtooth) Run(i int) { k.X.Set(i, float64(i%4)) }

type squaredNorm struct {
	X   skein.Buffer1[float64]
	Sum skein.Reduction[float64]
}

func (k squaredNorm) Run(i int) { k.Sum.Combine(k.X.At(i) * k.X.At(i)) }

func newFailedWorkload(err error) (func(), func() (float64, error)) {
	return func() {}, func() (float64, error) { return 0, err }
}

// newDiffusionWorkload repeats x = A·x, so that the ghost values change in each product.
func newDiffusionWorkload(name string) workload {
	return func(q *skein.Queue, rows int) (func(), func() (float64, error)) {
		a, err := newMatrix(q, name, rows)
		if err != nil {
			return newFailedWorkload(err)
		}
		x := skein.NewBuffer1[float64](q, rows)
		y := skein.NewBuffer1[float64](q, rows)
		sum := skein.NewScalar[float64](q)
		q.For1(x.Range(), sawtooth{x}, a.ByEntries())
		repeat := func() {
			a.Multiply(q, y, x)
			x, y = y, x
		}
		return repeat, func() (float64, error) {
			q.For1(x.Range(), squaredNorm{x, skein.Sum(sum)}, a.ByEntries())
			return sum.Fence().Wait()
		}
	}
}

func newCGWorkload(q *skein.Queue, rows int) (func(), func() (float64, error)) {
	class, err := findCGClass(rows)
	if err != nil {
		return newFailedWorkload(err)
	}
	solver, err := nas.New(q, class)
	if err != nil {
		return newFailedWorkload(err)
	}
	return solver.Iterate, solver.Zeta
}
