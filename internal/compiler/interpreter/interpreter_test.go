package interpreter_test

import (
	"embed"
	"math"
	"reflect"
	"strings"
	"testing"
	"unsafe"

	"github.com/skein/skein"
	"github.com/skein/skein/internal/compiler/interpreter"
	"github.com/skein/skein/internal/compiler/ir"
	"github.com/skein/skein/internal/grid"
	"github.com/skein/skein/internal/kernel"
)

//go:embed *_test.go
var source embed.FS

func init() { skein.RegisterSource(source) }

func computeValue(i int) float64 {
	var table [5]float32
	selected := &table[i%2]
	for j := 0; j < i && j != 9; j++ {
		table[j%5] += float32(int8(j * 50))
		*selected /= 3
	}
	return math.Sqrt(math.Abs(float64(table[0]))) - float64(table[1])
}

type tabulate struct{ Output skein.Buffer1[float64] }

func (k tabulate) Run(i int) { k.Output.Set(i, computeValue(i)) }

// sliceMemory is one buffer that is only stored to.
type sliceMemory []float64

func (m sliceMemory) Size(int) grid.Point { return grid.Point{1, 1, len(m)} }

func (m sliceMemory) Access(_ *ir.Access, _ int, index grid.Point, value unsafe.Pointer) {
	m[index[2]] = *(*float64)(value)
}

func TestAMachineMatchesGoAndMakesItsChecks(t *testing.T) {
	k, err := kernel.Load(reflect.TypeFor[tabulate]())
	if err != nil {
		t.Fatal(err)
	}
	output := make(sliceMemory, 20)
	machine := interpreter.New(k.Kernel, kernel.Bytes([]int{1}), output)
	for i := range output {
		machine.Run(0, 0, i)
		if expected := computeValue(i); output[i] != expected {
			t.Errorf("item %d gave %v, expected %v", i, output[i], expected)
		}
	}
	defer func() {
		if err, _ := recover().(error); err == nil ||
			!strings.Contains(err.Error(), "index out of range [20] with length 20") {
			t.Errorf("an item past the end gave the error %v", err)
		}
	}()
	machine.Run(0, 0, len(output))
}
