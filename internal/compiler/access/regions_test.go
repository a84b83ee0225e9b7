package access_test

import (
	"embed"
	"fmt"
	"reflect"
	"testing"
	"unsafe"

	"github.com/skein/skein"
	"github.com/skein/skein/internal/compiler/access"
	"github.com/skein/skein/internal/compiler/passes"
	"github.com/skein/skein/internal/grid"
	"github.com/skein/skein/internal/kernel"
	"github.com/skein/skein/scheduler/partition"
)

//go:embed regions_test.go
var source embed.FS

func init() { skein.RegisterSource(source) }

type buffers struct {
	A, B skein.Buffer2[int]
	N    int
}

type body interface{ run(k buffers, y, x int) }

type wrapper[B body] struct {
	body B
	buffers
}

func (k wrapper[B]) Run(y, x int) { k.body.run(k.buffers, y, x) }

var square = grid.NewBoxFromSize(grid.Point{1, 100, 100})

func newSquareLaunch[B body](t testing.TB, n int) (*kernel.Kernel, *access.LaunchParameters) {
	t.Helper()
	k, err := kernel.Load(reflect.TypeFor[wrapper[B]]())
	if err != nil {
		t.Fatal(err)
	}
	value := unsafe.Slice((*byte)(unsafe.Pointer(&[3]int{1, 2, n})), 24)
	return k, &access.LaunchParameters{
		Range: square, Arguments: value, Sizes: []grid.Point{square.Max, square.Max}, Aliases: []int{0, 1},
		Policy: partition.Policy{Ranks: 1, Devices: 1},
	}
}

// checkAnalysis analyzes a launch over 100×100 with N = 3, and compares expected with the regions of the chunk
// [0,10)×[20,30), the splittable axes, the interior, and the number of checks in the interior.
func checkAnalysis[B body](t *testing.T, expected string) {
	t.Helper()
	k, launch := newSquareLaunch[B](t, 3)
	actual := "collides"
	if analysis, variant, err := k.Bind(launch, kernel.CompileOptions{}); err == nil {
		actual = ""
		for _, u := range analysis.Buffers {
			read, write := u.ComputeRegions(square.Slice(1, 0, 10).Slice(2, 20, 30))
			for i, region := range []grid.Region{read, write} {
				for _, box := range region {
					actual += fmt.Sprintf("%c %s %s, ", "rw"[i], k.Slots[u.Parameter].Name[8:], box.Format(2))
				}
			}
		}
		actual += fmt.Sprintf("split %v, interior %s, %d checks",
			analysis.Splittable[1:], analysis.Interior.Format(2), len(passes.ListInteriorChecks(variant)))
	}
	if actual != expected {
		t.Errorf("%T:\n  actual %s\nexpected %s", *new(B), actual, expected)
	}
}

type (
	clampedRead       struct{}
	guardedStencil    struct{}
	periodicRead      struct{}
	maskedRead        struct{}
	offsetTable       struct{}
	rowLoop           struct{}
	indirectRead      struct{}
	conditionalWrite  struct{}
	transposedWrite   struct{}
	dividedIndex      struct{}
	linearizedIndex   struct{}
	unsignedGuard     struct{}
	earlyExit         struct{}
	redBlack          struct{}
	symmetricCopy     struct{}
	inPlace           struct{}
	diagonalRace      struct{}
	singleColumnWrite struct{}
	overflowingIndex  struct{}
	seededHash        struct{}
)

func (clampedRead) run(k buffers, y, x int) { k.A.Set(y, x, k.B.At(min(y+k.N, 99), max(x-2, 0))) }

func (guardedStencil) run(k buffers, y, x int) {
	if y == 0 || x >= 99 {
		return
	}
	k.A.Set(y, x, k.B.At(y-1, x+1))
}

func (periodicRead) run(k buffers, y, x int) { k.A.Set(y, x, k.B.At((y+99)%100, (x+1)%100)) }
func (maskedRead) run(k buffers, y, x int)   { _ = k.B.At((y-1)&63, x>>1) }

func (offsetTable) run(k buffers, y, x int) {
	for _, d := range [...][2]int{{0, 1}, {2, -1}} {
		_ = k.B.At(y+d[0], x+d[1])
	}
}

func (rowLoop) run(k buffers, y, x int) {
	for j := x; j < min(x+k.N, 100); j++ {
		_ = k.B.At(y, j)
	}
}

func (indirectRead) run(k buffers, y, x int) { _ = k.B.At(y, k.A.At(y, x)) }

func (conditionalWrite) run(k buffers, y, x int) {
	if k.B.At(y, x) > 0 {
		k.A.Set(y, x, 1)
	}
}

func (transposedWrite) run(k buffers, y, x int) { k.A.Set(x, 99-y, 1) }
func (dividedIndex) run(k buffers, y, x int)    { _ = k.B.At(y/k.N, x/2) }

func (linearizedIndex) run(k buffers, y, x int) {
	if y < 4 && x < 25 {
		k.A.Set(7, y*25+x, 1)
	}
}

func (unsignedGuard) run(k buffers, y, x int) {
	if up := uint(y - 1); up < 100 {
		_ = k.B.At(int(up), int(int32(x)))
	}
}

func (earlyExit) run(k buffers, y, x int) {
	for j := range k.N {
		if k.B.At(y, j) == 0 {
			return
		}
	}
	k.A.Set(y, x, 1)
}

func (redBlack) run(k buffers, y, x int) {
	if (y+x+k.N)&1 == 0 && x > 0 && y < 99 {
		k.A.Set(y, x, k.A.At(y, x-1)+k.A.At(y+1, x))
	}
}

func (symmetricCopy) run(k buffers, y, x int) {
	if x > y {
		k.A.Set(y, x, k.A.At(x, y))
	}
}

func (inPlace) run(k buffers, y, x int) { k.A.Set(y, x, k.A.At(y, max(x-1, 0))) }

func (diagonalRace) run(k buffers, y, x int) {
	if (y+x)%2 == 0 && x > 0 && y > 0 {
		k.A.Set(y, x, k.A.At(y-1, x-1))
	}
}

func (singleColumnWrite) run(k buffers, y, x int) { k.A.Set(y, 0, x) }
func (overflowingIndex) run(k buffers, y, x int)  { k.A.Set(y, int(uint8(x*4))/4, 1) }
func (seededHash) run(k buffers, y, x int)        { k.A.Set(y, x, (x^k.N)%7+k.N) }

func TestRegionsSplitAndInterior(t *testing.T) {
	const writeRegion = "w A [0,10)×[20,30), "
	const bothAxes = "split [true true], "
	const fullInterior = "interior [0,100)×[0,100), "
	const preservedRegion = "r A [0,10)×[20,30), " + writeRegion
	checkAnalysis[clampedRead](t, "r B [3,13)×[18,28), "+writeRegion+bothAxes+"interior [0,100)×[2,100), 0 checks")
	checkAnalysis[guardedStencil](t,
		"r B [0,9)×[21,31), w A [1,10)×[20,30), "+bothAxes+"interior [1,100)×[0,99), 0 checks")
	checkAnalysis[periodicRead](t,
		"r B [0,9)×[21,31), r B [99,100)×[21,31), "+writeRegion+bothAxes+"interior [1,100)×[0,99), 0 checks")
	checkAnalysis[maskedRead](t, "r B [0,9)×[10,15), r B [63,64)×[10,15), "+bothAxes+fullInterior+"0 checks")
	checkAnalysis[offsetTable](t,
		"r B [0,2)×[21,31), r B [2,10)×[19,31), r B [10,12)×[19,29), "+bothAxes+"interior [0,98)×[1,99), 0 checks")
	checkAnalysis[rowLoop](t, "r B [0,10)×[20,32), "+bothAxes+"interior [0,100)×[0,98), 0 checks")
	checkAnalysis[indirectRead](t, "r A [0,10)×[20,30), r B [0,10)×[0,100), "+bothAxes+fullInterior+"1 checks")
	checkAnalysis[conditionalWrite](t, "r B [0,10)×[20,30), "+preservedRegion+bothAxes+fullInterior+"0 checks")
	checkAnalysis[transposedWrite](t, "w A [20,30)×[90,100), "+bothAxes+fullInterior+"0 checks")
	checkAnalysis[dividedIndex](t, "r B [0,4)×[10,15), "+bothAxes+fullInterior+"0 checks")
	checkAnalysis[linearizedIndex](t,
		"r A [7,8)×[0,100), w A [7,8)×[0,100), split [true false], interior [4,100)×[25,100), 0 checks")
	checkAnalysis[unsignedGuard](t, "r B [0,9)×[20,30), "+bothAxes+"interior [1,100)×[0,100), 0 checks")
	checkAnalysis[earlyExit](t, "r B [0,10)×[0,3), "+preservedRegion+bothAxes+fullInterior+"0 checks")
	checkAnalysis[redBlack](t,
		"r A [0,10)×[19,30), r A [10,11)×[20,30), "+writeRegion+bothAxes+"interior [0,99)×[1,100), 0 checks")
	checkAnalysis[symmetricCopy](t, "r A [20,30)×[0,10), "+writeRegion+bothAxes+fullInterior+"0 checks")
	checkAnalysis[inPlace](t, "collides")
	checkAnalysis[diagonalRace](t, "collides")
	checkAnalysis[singleColumnWrite](t, "collides")
	checkAnalysis[overflowingIndex](t, "collides")
}

func hasSameSignature[B body](t *testing.T) bool {
	k, first := newSquareLaunch[B](t, 3)
	_, second := newSquareLaunch[B](t, 4)
	a, _ := k.Summary.AppendSignature(nil, first)
	b, _ := k.Summary.AppendSignature(nil, second)
	return string(a) == string(b)
}

func TestSignatureDependsOnlyOnIndexFields(t *testing.T) {
	if !hasSameSignature[seededHash](t) || hasSameSignature[clampedRead](t) {
		t.Error("expected the signature to depend on an index offset, and not on a hash seed")
	}
}

func benchmarkAnalysis[B body](b *testing.B) {
	k, launch := newSquareLaunch[B](b, 3)
	b.ReportAllocs()
	for b.Loop() {
		if _, err := k.Summary.AnalyzeLaunch(launch); err != nil {
			b.Fatal(err)
		}
	}
}

func BenchmarkAnalyzeLaunch(b *testing.B) {
	b.Run("clamped", benchmarkAnalysis[clampedRead])
	b.Run("periodic", benchmarkAnalysis[periodicRead])
	b.Run("indirect", benchmarkAnalysis[indirectRead])
	b.Run("red-black", benchmarkAnalysis[redBlack])
}
