package launchopt_test

import (
	"context"
	"embed"
	"reflect"
	"strings"
	"testing"
	"unsafe"

	"github.com/rs/zerolog"

	"github.com/skein/skein"
	"github.com/skein/skein/backend"
	"github.com/skein/skein/backend/internal/launchopt"
	"github.com/skein/skein/internal/compiler/access"
	"github.com/skein/skein/internal/grid"
	"github.com/skein/skein/internal/kernel"
	"github.com/skein/skein/scheduler/partition"
)

//go:embed *.go
var source embed.FS

func init() { skein.RegisterSource(source) }

const rowCount, columnCount = 200, 256

type pointwise struct{ Out, In skein.Buffer2[int32] }

func (k pointwise) Run(y, x int) { k.Out.Set(y, x, k.In.At(y, x)+1) }

type rowStencil struct{ Out, In skein.Buffer2[int32] }

func (k rowStencil) Run(y, x int) {
	k.Out.Set(y, x, k.In.At(max(y-1, 0), x)+k.In.At(min(y+1, rowCount-1), x))
}

type operationQueue []*backend.Operation

func (q operationQueue) peekOperation(index int) *backend.Operation {
	if index >= len(q) {
		return nil
	}
	return q[index]
}

// newPingPongQueue returns stepCount launches of K that alternate between two arrays.
// The last has an external consumer.
func newPingPongQueue[K any](t *testing.T, stepCount int) (queue operationQueue) {
	size := grid.Point{1, rowCount, columnCount}
	items := grid.NewBoxFromSize(size)
	value := unsafe.Slice((*byte)(unsafe.Pointer(&[2]int64{1, 2})), 16)
	k, err := kernel.Load(reflect.TypeFor[K]())
	if err != nil {
		t.Fatal(err)
	}
	accessInfo, variant, err := k.Bind(&access.LaunchParameters{
		Range: items, Arguments: value, Sizes: []grid.Point{size, size}, Aliases: []int{0, 1},
		Policy: partition.Policy{Ranks: 1, Devices: 1},
	}, kernel.CompileOptions{})
	if err != nil {
		t.Fatal(err)
	}
	var arrays [2]*grid.Array
	for i := range arrays {
		arrays[i] = &grid.Array{Box: items, ElemSize: 4, Data: unsafe.Pointer(new([rowCount * columnCount]int32))}
	}
	for step := range stepCount {
		queue = append(queue, &backend.Operation{HasExternalConsumer: step == stepCount-1, Launch: &kernel.Launch{
			Variant: variant, Shape: accessInfo, Chunk: items, Interior: accessInfo.Interior, Value: value,
			Slots:       []kernel.Binding{{Size: size, End: 1}, {Size: size, First: 1, End: 2}},
			Allocations: []kernel.BoundAllocation{{Array: arrays[step%2]}, {Array: arrays[1-step%2]}},
		}})
	}
	return queue
}

// newConfig returns a configuration whose compiler succeeds immediately, and which logs to log.
func newConfig(log *strings.Builder) launchopt.Config {
	compile := func(context.Context, *kernel.Variant) error { return nil }
	return launchopt.Config{Compile: compile, CompileSynchronously: true, Log: zerolog.New(log)}
}

func TestPointwiseLaunchesAreFusedAfterTwoOccurrences(t *testing.T) {
	var log strings.Builder
	fuser := launchopt.NewFuser(newConfig(&log))
	defer fuser.Close()
	const stepCount = 4
	queue := newPingPongQueue[pointwise](t, 3*stepCount)
	var group launchopt.LaunchGroup
	for occurrence, expected := range []int{1, 1, stepCount} {
		queue[(occurrence+1)*stepCount-1].HasExternalConsumer = true
		fuser.PlanGroup(&group, occurrence*stepCount, queue.peekOperation)
		if len(group.Sources) != expected {
			t.Fatalf("occurrence %d: got %d sources, expected %d\n%s", occurrence, len(group.Sources), expected, &log)
		}
	}
	var storage kernel.Launch
	detached := group.DetachLaunch(&storage)
	if detached != &storage || len(detached.Slots) != 2 {
		t.Errorf("got a detached launch with %d slots, expected storage with 2", len(detached.Slots))
	}
}

func TestAStencilIsNotFusedAndIsLoggedOnce(t *testing.T) {
	var log strings.Builder
	fuser := launchopt.NewFuser(newConfig(&log))
	defer fuser.Close()
	queue := newPingPongQueue[rowStencil](t, 8)
	var group launchopt.LaunchGroup
	for index := range queue {
		fuser.PlanGroup(&group, index, queue.peekOperation)
		if len(group.Sources) != 1 {
			t.Fatalf("launch %d: got %d sources, expected 1", index, len(group.Sources))
		}
	}
	if count := strings.Count(log.String(), "nonzero distance"); count != 1 {
		t.Errorf("got %d remarks, expected 1:\n%s", count, &log)
	}
}

func TestOverlappedTilesHaveOneHaloRowForEachStep(t *testing.T) {
	var log strings.Builder
	tiler := launchopt.NewOverlappedTiler(newConfig(&log))
	defer tiler.Close()
	queue := newPingPongQueue[rowStencil](t, 8)
	var plan *launchopt.PingPongPlan
	for range 3 {
		plan = tiler.FindPlan(0, queue.peekOperation)
	}
	if plan == nil || len(plan.Sources) != 8 || len(plan.WrittenBoxes) != 2 {
		t.Fatalf("got plan %v, expected 8 sources that write 2 arrays\n%s", plan, &log)
	}
	tile := plan.Launches[0].Variant.Tile
	expectedMargins := []grid.Point{{1: 3}, {1: 2}, {1: 1}, {}}
	if tile.Halo != (grid.Point{1: 4}) || !reflect.DeepEqual(tile.Margins, expectedMargins) {
		t.Errorf("got halo %v and margins %v, expected [0 4 0] and %v", tile.Halo, tile.Margins, expectedMargins)
	}
}

func TestSplitTilingRunsEachItemOnceAndAfterItsDependences(t *testing.T) {
	const stepCount = 4
	tiling := launchopt.SplitTiling{
		CacheModel: launchopt.CacheModel{WorkerCount: 3, CacheBytes: 8 << 10, MinTileSize: grid.Point{4, 4, 32}},
	}
	tiling.Reset()
	for _, operation := range newPingPongQueue[rowStencil](t, stepCount) {
		if reason := tiling.AddStep(64, operation.Launch); reason != "" {
			t.Fatalf("step %d was rejected: %s", tiling.StepCount(), reason)
		}
	}
	tiling.BuildPhases()
	var completedSteps [rowCount][columnCount]int
	runItems := func(step int, items grid.Box) {
		for point := range items.Points {
			y, x := point[1], point[2]
			neighbourSteps := min(completedSteps[max(y-1, 0)][x], completedSteps[min(y+1, rowCount-1)][x])
			if completedSteps[y][x] != step || neighbourSteps < step {
				t.Fatalf("step %d of item %v ran out of order", step, point)
			}
			completedSteps[y][x]++
		}
	}
	for _, regions := range tiling.Phases {
		// The regions of a phase are independent, so reverse order must be valid.
		for i := len(regions) - 1; i >= 0; i-- {
			for callIndex := range regions[i].CallCount {
				tiling.VisitCall(&regions[i], callIndex, runItems)
			}
		}
	}
	for point := range grid.NewBoxFromSize(grid.Point{1, rowCount, columnCount}).Points {
		if count := completedSteps[point[1]][point[2]]; count != stepCount {
			t.Fatalf("item %v ran %d steps, expected %d", point, count, stepCount)
		}
	}
}
