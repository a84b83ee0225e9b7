// Package conformance has the tests that every back end must pass.
package conformance

import (
	"cmp"
	"embed"
	"errors"
	"math/rand/v2"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"
	"unsafe"

	"github.com/rs/zerolog"

	"github.com/skein/skein"
	"github.com/skein/skein/backend"
	"github.com/skein/skein/backend/cpu"
	"github.com/skein/skein/backend/cuda"
	"github.com/skein/skein/backend/host"
	"github.com/skein/skein/backend/reference"
	"github.com/skein/skein/backend/sycl"
	"github.com/skein/skein/internal/cache"
	"github.com/skein/skein/internal/compiler/access"
	"github.com/skein/skein/internal/grid"
	"github.com/skein/skein/internal/kernel"
	"github.com/skein/skein/internal/testenv"
	"github.com/skein/skein/scheduler/partition"
)

//go:embed *.go
var source embed.FS

func init() { skein.RegisterSource(source) }

// fixture is host memory and two devices of one back end.
type fixture struct {
	*testing.T
	host    backend.Device
	devices [2]backend.Device
}

func runOnEachBackend(t *testing.T, test func(fixture)) {
	testenv.EveryBackend(t, func(t *testing.T, b testenv.Backend) {
		pool := host.NewPool(3)
		c := cache.Cache{Root: os.Getenv("SKEIN_CACHE_DIR")}
		f := fixture{T: t, host: &host.Device{Pool: pool}}
		switch b {
		case testenv.Go:
			f.devices = [2]backend.Device{reference.New(pool), reference.New(pool)}
		case testenv.CPU:
			compiler := cpu.NewCompiler(cpu.Toolchain{Cache: c, Command: "cc"}, zerolog.Nop())
			f.devices = [2]backend.Device{cpu.New(pool, compiler), cpu.New(pool, compiler)}
		case testenv.CUDA, testenv.MockCUDA:
			driverPath := cmp.Or(os.Getenv("SKEIN_CUDA_DRIVER"), "libcuda.so.1")
			gpus, err := cuda.Open(c, driverPath, os.Getenv("SKEIN_NVRTC"))
			for i := range f.devices {
				f.requireNoError(err)
				f.devices[i], err = gpus.OpenDevice(i % gpus.Count())
			}
			f.requireNoError(err)
			f.host = gpus.NewPinnedMemory(pool)
		case testenv.SYCL:
			f.host = f.openSYCL(c).NewPinnedMemory(pool)
		}
		t.Cleanup(func() {
			pool.Close()
			f.requireNoError(errors.Join(f.host.Close(), f.devices[0].Close(), f.devices[1].Close()))
		})
		test(f)
	})
}

func (f *fixture) openSYCL(c cache.Cache) *sycl.System {
	toolchain, err := sycl.NewToolchain(c, os.Getenv("SKEIN_SYCL_CXX"), "")
	f.requireNoError(err)
	system, err := sycl.Open(toolchain)
	for i := range f.devices {
		f.requireNoError(err)
		f.devices[i], err = system.OpenDevice(i % system.CountPreferred())
	}
	f.requireNoError(err)
	return system
}

func (f fixture) requireNoError(err error) {
	f.Helper()
	if err != nil {
		f.Fatal(err)
	}
}

func (f fixture) allocateArray(d backend.Device, box grid.Box) (a *backend.Allocation) {
	a = &backend.Allocation{Array: grid.Array{Box: box, ElemSize: 4}, Device: d}
	var err error
	a.Data, err = d.Alloc(a.Bytes())
	f.requireNoError(err)
	f.Cleanup(func() { f.requireNoError(d.Free(a.Data, a.Bytes())) })
	return a
}

// runOperations submits all of operations to d, and then returns the result of each.
func runOperations(d backend.Device, operations ...*backend.Operation) (results []error) {
	for _, operation := range operations {
		d.Submit(operation)
	}
	for len(results) < len(operations) {
		if progress, err := d.GetStream(operations[len(results)]).Poll(); progress == backend.Complete {
			results = append(results, err)
		}
	}
	return results
}

func (f fixture) copyBox(dst, src *backend.Allocation, box grid.Box) {
	d := dst.Device
	if src != nil && d.HostAddressable() {
		d = src.Device
	}
	f.requireNoError(runOperations(d, &backend.Operation{Dst: dst, Src: src, Box: box})[0])
}

func (f fixture) readValues(a *backend.Allocation) []int32 {
	staged := f.allocateArray(f.host, a.Box)
	f.copyBox(staged, a, a.Box)
	return unsafe.Slice((*int32)(staged.Data), a.Box.Volume())
}

// Copies and fills of random boxes must change those boxes, and no other element.
func TestCopies(t *testing.T) {
	runOnEachBackend(t, func(f fixture) {
		random := rand.New(rand.NewPCG(1, 1))
		commonBox := grid.Box{Min: grid.Point{2, 3, 4}, Max: grid.Point{6, 40, 300}}
		var allocations []*backend.Allocation
		var expectedValues [][]int32
		for i, d := range []backend.Device{f.host, f.devices[0], f.devices[0], f.devices[1]} {
			a, staged := f.allocateArray(d, commonBox.Grow(i/2)), f.allocateArray(f.host, commonBox.Grow(i/2))
			values := unsafe.Slice((*int32)(staged.Data), a.Box.Volume())
			for j := range values {
				values[j] = random.Int32()
			}
			f.copyBox(a, staged, a.Box)
			allocations = append(allocations, a)
			expectedValues = append(expectedValues, values)
		}
		for range 200 {
			box := commonBox
			for axis := range grid.Axes {
				if lo := commonBox.Min[axis] + random.IntN(commonBox.Len(axis)); random.IntN(2) == 0 {
					box = box.Slice(axis, lo, lo+1+random.IntN(commonBox.Max[axis]-lo))
				}
			}
			dstIndex, srcIndex := random.IntN(4), random.IntN(4)
			dst, src := allocations[dstIndex], allocations[srcIndex]
			for p := range box.Points {
				expectedValues[dstIndex][dst.Offset(p)/4] = expectedValues[srcIndex][src.Offset(p)/4]
				if dstIndex == srcIndex {
					expectedValues[dstIndex][dst.Offset(p)/4] = 0
				}
			}
			if dstIndex == srcIndex {
				src = nil
			}
			f.copyBox(dst, src, box)
			if !slices.Equal(f.readValues(dst), expectedValues[dstIndex]) {
				f.Fatalf("copy of %v from allocation %d to %d gave unexpected values", box, srcIndex, dstIndex)
			}
		}
	})
}

type accumulate struct {
	Field   skein.Buffer3[int32]
	Divisor int32
}

func (k accumulate) Run(z, y, x int) {
	k.Field.Set(z, y, x, 3*k.Field.At(z, y, x)+int32(z+10*y+100*x)/k.Divisor)
}

func (f fixture) newLaunch(a *backend.Allocation, items grid.Box, divisor int32) *backend.Operation {
	k, err := kernel.Load(reflect.TypeFor[accumulate]())
	f.requireNoError(err)
	value := &[2]int64{1, int64(divisor)}
	l := &kernel.Launch{
		Chunk: items, Value: unsafe.Slice((*byte)(unsafe.Pointer(value)), 16),
		Slots: []kernel.Binding{{Size: a.Box.Max, End: 1}}, Allocations: []kernel.BoundAllocation{{Array: &a.Array}},
		Views: []*grid.Array{&a.Array},
	}
	shape, variant, err := k.Bind(&access.LaunchParameters{
		Range: items, Arguments: l.Value, Sizes: []grid.Point{a.Box.Max}, Aliases: []int{0},
		Policy: partition.Policy{Ranks: 1, Devices: 1},
	}, kernel.CompileOptions{})
	f.requireNoError(err)
	l.Variant = variant
	l.Interior = shape.Interior
	l.Views = l.Views[:len(variant.Plan.Views)]
	return &backend.Operation{Launch: l}
}

func TestLaunchesRunInOrderOnExactlyTheirItems(t *testing.T) {
	runOnEachBackend(t, func(f fixture) {
		// A CUDA grid has only 65,535 rows and planes.
		sizes := []grid.Point{{1, 1, 1}, {3, 5, 7}, {2, 37, 1030}, {1, 131071, 8}, {1, 270_000, 130}, {66_000, 1, 2}}
		getBoxes := func(size grid.Point) (items, padded grid.Box) {
			items = grid.Box{Min: grid.Point{2, 2, 2}, Max: grid.Point{2 + size[0], 2 + size[1], 2 + size[2]}}
			return items, items.Slice(2, 1, size[2]+3).Slice(1, 1, size[1]+3)
		}
		for _, size := range sizes {
			items, padded := getBoxes(size)
			for divisor := range int32(3) {
				unallocated := &backend.Allocation{Array: grid.Array{Box: padded}}
				f.devices[1].Prepare(f.newLaunch(unallocated, items, divisor).Launch.Variant)
			}
		}
		for _, size := range sizes {
			if testing.Short() && grid.NewBoxFromSize(size).Volume() > 2e6 {
				continue
			}
			items, padded := getBoxes(size)
			a := f.allocateArray(f.devices[1], padded)
			f.copyBox(a, nil, a.Box)
			results := runOperations(a.Device, f.newLaunch(a, items, 1), f.newLaunch(a, items, 2))
			f.requireNoError(errors.Join(results...))
			got := f.readValues(a)
			for p := range a.Box.Points {
				var expected int32
				if n := int32(p[0] + 10*p[1] + 100*p[2]); items.Contains(p) {
					expected = 3*n + n/2
				}
				if got[a.Offset(p)/4] != expected {
					f.Fatalf("size %v: %v is %d, expected %d", size, p, got[a.Offset(p)/4], expected)
				}
			}
		}
	})
}

func TestAFaultFailsItsLaunchAndLaterLaunches(t *testing.T) {
	runOnEachBackend(t, func(f fixture) {
		a := f.allocateArray(f.devices[0], grid.NewBoxFromSize(grid.Point{4, 50, 50}))
		results := runOperations(a.Device,
			f.newLaunch(a, a.Box, 1), f.newLaunch(a, a.Box, 0), f.newLaunch(a, a.Box, 1))
		if results[0] != nil || results[2] == nil || results[1] == nil ||
			!strings.HasSuffix(results[1].Error(), "integer divide by zero") {
			f.Errorf("got %v, expected success and then two division errors", results)
		}
	})
}

func TestAnOversizedAllocationFails(t *testing.T) {
	runOnEachBackend(t, func(f fixture) {
		if _, err := f.devices[0].Alloc(1 << 50); err == nil {
			f.Error("allocating 1 PiB succeeded, expected an error")
		}
	})
}
