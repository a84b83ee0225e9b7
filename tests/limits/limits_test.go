// Package limits runs kernels at the limits that docs/kernels.md states.
package limits

import (
	"embed"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"testing"

	"github.com/skein/skein"
	backend "github.com/skein/skein/backend/cuda"
	"github.com/skein/skein/csrc/cuda"
	"github.com/skein/skein/internal/compiler/emit"
	"github.com/skein/skein/internal/testenv"
)

//go:embed *.go
var source embed.FS

func init() { skein.RegisterSource(source) }

func TestMain(m *testing.M) { testenv.MainOnCPU(m) }

// largeCounts is a reduction value of 16 KiB.
type largeCounts [2048]int

func (c largeCounts) Combine(other largeCounts) largeCounts {
	for i := range c {
		c[i] += other[i]
	}
	return c
}

// largeStruct is a 16 KiB kernel struct, whose reduction identity is another 16 KiB.
type largeStruct struct {
	Counts skein.Reduction[largeCounts]
	Table  [2047]int
}

func (k largeStruct) computeCounts(i int) (counts largeCounts) {
	counts[i*7%len(counts)] = k.Table[i%len(k.Table)]
	return counts
}

func (k largeStruct) Run(i int) { k.Counts.Combine(k.computeCounts(i)) }

// largeLocal has a local variable of 64 KiB.
type largeLocal struct{ Output skein.Buffer2[int] }

func sumSparseTable(y, x int) (sum int) {
	var table [8192]int
	for j := range 40 + x%3 {
		table[(x*31+j*211)%len(table)] += y + j
	}
	for j := range 40 + y%3 {
		sum = 3*sum + table[(x*31+j*422)%len(table)]
	}
	return sum
}

func (k largeLocal) Run(y, x int) { k.Output.Set(y, x, sumSparseTable(y, x)) }

// largeBins has 16 KiB of bins.
type largeBins struct{ Bins skein.Bins[int] }

func (k largeBins) Run(i int) { k.Bins.Combine(i*i%2048, i) }

func checkLargeStruct(t *testing.T, q *skein.Queue) {
	const itemCount = 700
	result := skein.NewScalar[largeCounts](q)
	k := largeStruct{Counts: skein.Reduce(result, largeCounts{})}
	for i := range k.Table {
		k.Table[i] = 3*i + 1
	}
	var expected largeCounts
	for i := range itemCount {
		expected = expected.Combine(k.computeCounts(i))
	}
	q.For1(skein.Span(0, itemCount), k)
	if actual, err := result.Fence().Wait(); err == nil && actual != expected {
		t.Error("the reduction of a 16 KiB value differs from Go's")
	}
}

func checkLargeLocal(t *testing.T, q *skein.Queue) {
	// The items need more scratch memory than one CUDA grid is allocated.
	const rowCount, columnCount = 150, 300
	output := skein.NewBuffer2[int](q, rowCount, columnCount)
	q.For2(output.Range(), largeLocal{output})
	actual, _ := output.Fence().Wait()
	for i, value := range actual {
		if expected := sumSparseTable(i/columnCount, i%columnCount); value != expected {
			t.Errorf("output[%d] is %d, expected %d", i, value, expected)
			return
		}
	}
}

func checkLargeBins(t *testing.T, q *skein.Queue) {
	const itemCount = 100_000
	bins := skein.NewBuffer1[int](q, 2048)
	q.For1(skein.Span(0, itemCount), largeBins{skein.SumBins(bins)})
	expected := make([]int, 2048)
	for i := range itemCount {
		expected[i*i%2048] += i
	}
	if actual, err := bins.Fence().Wait(); err == nil && !slices.Equal(actual, expected) {
		t.Error("16 KiB of bins differ from Go's")
	}
}

func runAllKernels(t *testing.T) {
	err := skein.Run(func(q *skein.Queue) error {
		checkLargeStruct(t, q)
		checkLargeLocal(t, q)
		checkLargeBins(t, q)
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
}

func TestKernelsAtLimitsMatchGo(t *testing.T) {
	testenv.EachBackend(t, func(t *testing.T, _ testenv.Backend) { runAllKernels(t) })
}

// The CUDA driver reserves a kernel's stack frame for every thread that a GPU can hold.
func TestCUDAStackFramesStaySmall(t *testing.T) {
	// NVRTC emits PTX for an architecture that it does not know, and PTX states the size of the frame.
	const futureArch, maxFrameBytes = 990, 8 << 10
	path := filepath.Join(t.TempDir(), "kernels.json")
	t.Setenv("SKEIN_RECORD_FILE", path)
	runAllKernels(t)
	record, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	programs, err := emit.ReadRecord(record)
	if err != nil || len(programs) != 3 {
		t.Fatalf("the record has %d kernels, expected 3: %v", len(programs), err)
	}
	compiler, err := cuda.OpenNVRTC(testenv.NVRTC(t), 13000, futureArch)
	if err != nil {
		t.Fatal(err)
	}
	for _, program := range programs {
		ptx, err := compiler.Compile(program.CUDA, futureArch, backend.ListCompilerOptions(false))
		if err != nil {
			t.Fatal(err)
		}
		for _, match := range regexp.MustCompile(`__local_depot\d+\[(\d+)\]`).FindAllSubmatch(ptx, -1) {
			if frameBytes, _ := strconv.Atoi(string(match[1])); frameBytes > maxFrameBytes {
				t.Errorf("kernel %s has a stack frame of %d bytes", program.Name, frameBytes)
			}
		}
	}
}
