package loops

import (
	"embed"
	"math"
	"reflect"
	"testing"

	"github.com/skein/skein"
	"github.com/skein/skein/internal/compiler/access"
	"github.com/skein/skein/internal/compiler/emit"
	"github.com/skein/skein/internal/grid"
	"github.com/skein/skein/internal/kernel"
	"github.com/skein/skein/internal/testenv"
	"github.com/skein/skein/scheduler/partition"
)

//go:embed coarsening_test.go
var coarseningSource embed.FS

func init() { skein.RegisterSource(coarseningSource) }

type (
	matrices     struct{ Out, A, B skein.Buffer2[float32] }
	fillMatrices matrices
	product      matrices
	// divergentLoop has branches, structs, arrays and jumps inside loops with uniform trip counts.
	divergentLoop matrices
	// earlyExitLoop has a data-dependent exit, and stridedLoop would need gather instructions.
	earlyExitLoop matrices
	stridedLoop   matrices

	moments struct {
		Low  float32
		High struct{ Sum, Max float32 }
	}
)

func (k fillMatrices) Run(y, x int) {
	k.A.Set(y, x, float32(mix(uint32(y+7), uint32(x))%1000)/7)
	k.B.Set(y, x, float32(mix(uint32(x+9), uint32(y))%1000)/9)
}

func (k product) Run(y, x int) {
	n, _ := k.A.Size()
	var sum float32
	for i := range n {
		sum += k.A.At(y, i) * k.B.At(i, x)
	}
	k.Out.Set(y, x, sum)
}

func (k divergentLoop) Run(y, x int) {
	n, _ := k.A.Size()
	var m moments
	var bins [3]float32
	column, phase, lastColumn := x, 0, 0
	for i := range n {
		b := k.B.At(i, column)
		before := m
		bins[i%2] += b
		phase++
		if i%5 == 1 {
			continue
		} else if i > n-3 {
			break
		}
		if b > k.A.At(y, i) {
			m.High.Sum, m.High.Max = m.High.Sum+b*float32(phase), max(m.High.Max, b)
			lastColumn = x
		}
		m.Low += foldNegative(before.High.Max-b) + float32(lastColumn)
	}
	k.Out.Set(y, x, m.Low)
	for i := range n / 20 {
		k.Out.Set(y, x, k.Out.At(y, x)/3+m.High.Sum+bins[0]-bins[1]+float32(i))
	}
}

func foldNegative(v float32) float32 {
	if v < 0 {
		return -v / 2
	}
	return v
}

func (k earlyExitLoop) Run(y, x int) {
	n, _ := k.A.Size()
	var sum float32
	for i := range n {
		if sum += k.A.At(y, i) * k.B.At(i, x); sum > 1e5 {
			break
		}
	}
	k.Out.Set(y, x, sum)
}

func (k stridedLoop) Run(y, x int) {
	n, _ := k.A.Size()
	var sum float32
	for i := range n {
		sum += k.A.At(y, i) * k.B.At(x, i)
	}
	k.Out.Set(y, x, sum)
}

// matrixSize leaves a remainder after both the wide and the narrow vector loops.
const matrixSize = 64 + 16 + 3

func checkCoarsening[K interface {
	~struct{ Out, A, B skein.Buffer2[float32] }
	skein.Kernel2
}](t *testing.T, onCPU, onGPU bool) {
	t.Run(reflect.TypeFor[K]().Name(), func(t *testing.T) {
		k, err := kernel.Load(reflect.TypeFor[K]())
		if err != nil {
			t.Fatal(err)
		}
		size := grid.Point{1, matrixSize, matrixSize}
		_, v, err := k.Bind(&access.LaunchParameters{
			Range: grid.NewBoxFromSize(size), Arguments: make([]byte, k.Type.Size), Sizes: []grid.Point{size, size, size},
			Aliases: []int{0, 1, 2}, Policy: partition.Policy{Ranks: 1, Devices: 1},
		}, kernel.CompileOptions{})
		if err != nil {
			t.Fatal(err)
		} else if cpu, gpu := emit.GetCoarseningFactor(v, emit.C), emit.GetCoarseningFactor(v, emit.CUDA); cpu > 1 != onCPU ||
			gpu > 1 != onGPU {
			t.Errorf("coarsening factor is %d on a CPU and %d on a GPU", cpu, gpu)
		}
		runOnOptimizingBackends(t, func(t *testing.T, _ testenv.Backend) {
			program(func(q *skein.Queue) (bits []uint32, err error) {
				m := matrices{
					skein.NewBuffer2[float32](q, matrixSize, matrixSize),
					skein.NewBuffer2[float32](q, matrixSize, matrixSize),
					skein.NewBuffer2[float32](q, matrixSize, matrixSize),
				}
				q.For2(m.A.Range(), fillMatrices(m))
				// The first launch measures the time per item, and uses a small grain size.
				for range 3 {
					q.For2(m.A.Range(), K(m))
				}
				values, err := m.Out.Fence().Wait()
				for _, value := range values {
					bits = append(bits, math.Float32bits(value))
				}
				return bits, err
			}).checkAgainstOracle(t, &skein.Stats{})
		})
	})
}

func TestCoarsenedLoopsAreBitwiseIdentical(t *testing.T) {
	checkCoarsening[product](t, true, true)
	checkCoarsening[divergentLoop](t, true, true)
	checkCoarsening[earlyExitLoop](t, false, false)
	checkCoarsening[stridedLoop](t, false, true)
}
