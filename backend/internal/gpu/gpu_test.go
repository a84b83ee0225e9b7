package gpu

import (
	"errors"
	"slices"
	"testing"
	"time"
	"unsafe"

	"github.com/rs/zerolog"

	"github.com/skein/skein/backend"
	"github.com/skein/skein/internal/grid"
	"github.com/skein/skein/internal/kernel"
)

// fakeDriver has freeBytes of memory. Its other Driver methods must not be called.
type fakeDriver struct {
	Driver
	freeBytes, waitCount int
}

func (d *fakeDriver) Alloc(bytes int) (unsafe.Pointer, error) {
	if bytes > d.freeBytes {
		return nil, errors.New("out of memory")
	}
	d.freeBytes -= bytes
	return unsafe.Pointer(new(int)), nil
}

func (d *fakeDriver) Free(_ unsafe.Pointer, bytes int) error {
	d.freeBytes += bytes
	return nil
}

func (d *fakeDriver) QueryFreeBytes() (int, error) { return d.freeBytes, nil }

func (d *fakeDriver) WaitForKernels() error {
	d.waitCount++
	return nil
}

// fakeQueue completes batches immediately unless isStalled is set.
type fakeQueue struct {
	batchCount int
	lastBatch  *Batch
	isStalled  bool
}

func (q *fakeQueue) Enqueue(batch *Batch) {
	q.batchCount++
	q.lastBatch = batch
}

func (q *fakeQueue) PollOldest(*Batch) bool { return !q.isStalled }

// fakeGraphCache runs every sequence as a graph.
type fakeGraphCache struct{}

func (fakeGraphCache) BeginSequence()                        {}
func (fakeGraphCache) AppendLaunch(_, _ *kernel.Launch) bool { return true }
func (fakeGraphCache) SelectGraph() bool                     { return true }
func (fakeGraphCache) Close() error                          { return nil }

type fixture struct {
	*Device
	driver fakeDriver
	queues [directionCount]fakeQueue
}

func newFixture(t *testing.T) *fixture {
	f := &fixture{driver: fakeDriver{freeBytes: 1000}}
	newGraphCache := func(func(_, _ *kernel.Launch, _ string)) GraphCache { return fakeGraphCache{} }
	f.Device = NewDevice(&f.driver, Config{MinInFlightCount: 2, NewGraphCache: newGraphCache})
	f.Faults = NewFaultRecord(unsafe.Pointer(new([FaultRecordBytes / 8]int)), nil)
	if err := f.OpenQueues(func(direction Direction) (Queue, error) { return &f.queues[direction], nil }); err != nil {
		t.Fatal(err)
	}
	return f
}

func (f *fixture) submitLaunches(count int) (operations []*backend.Operation) {
	for range count {
		operation := &backend.Operation{Launch: &kernel.Launch{Variant: &kernel.Variant{}, Chunk: grid.NewBox1D(0, 1)}}
		operations = append(operations, operation)
		f.Submit(operation)
	}
	return operations
}

func (f *fixture) pollKernels() (backend.PollStatus, error) { return f.streams[OnDevice].Poll() }

func TestEachDirectionHasItsOwnStream(t *testing.T) {
	f := newFixture(t)
	local, remote := &backend.Allocation{Device: f.Device}, &backend.Allocation{}
	for operation, expected := range map[*backend.Operation]string{
		{Launch: &kernel.Launch{}}: "kernels",
		{Dst: local}:               "kernels",
		{Dst: local, Src: local}:   "kernels",
		{Dst: local, Src: remote}:  "copies in",
		{Dst: remote, Src: local}:  "copies out",
	} {
		if name := f.GetStream(operation).Name(); name != expected {
			t.Errorf("%+v: got stream %q, expected %q", operation, name, expected)
		}
	}
}

func TestTheWindowBuffersLaunchesWhileTheDeviceIsBusy(t *testing.T) {
	f := newFixture(t)
	queue := &f.queues[OnDevice]
	queue.isStalled = true
	expectBatchCount := func(condition string, expected int) {
		t.Helper()
		if status, _ := f.pollKernels(); status != backend.Pending || queue.batchCount != expected {
			t.Fatalf("%s: got status %v and %d batches, expected %d", condition, status, queue.batchCount, expected)
		}
	}
	operations := f.submitLaunches(10)
	expectBatchCount("short queue", 2)
	operations[5].HasExternalConsumer = true
	expectBatchCount("external consumer", 6)
	f.submitLaunches(windowSize - 4)
	expectBatchCount("full window", 7)
	f.submitLaunches(200)
	expectBatchCount("long queue", maxInFlightCount)
}

func TestAFailedLaunchFailsLaterLaunchesButNotCopies(t *testing.T) {
	f := newFixture(t)
	failure := errors.New("launch failed")
	f.queues[OnDevice].isStalled = true
	f.submitLaunches(2)
	_, _ = f.pollKernels()
	f.queues[OnDevice].lastBatch.Err = failure
	f.queues[OnDevice].isStalled = false
	f.Submit(&backend.Operation{Dst: &backend.Allocation{Device: f.Device}})
	f.submitLaunches(1)
	for i, expected := range []error{nil, failure, nil, failure} {
		if status, err := f.pollKernels(); status != backend.Complete || !errors.Is(err, expected) {
			t.Errorf("operation %d: got status %v and error %v, expected %v", i, status, err, expected)
		}
	}
}

func TestAGraphBatchDividesItsTimingAmongItsOperations(t *testing.T) {
	f := newFixture(t)
	f.Optimise(backend.Optimisations{Replay: true}, zerolog.Nop())
	queue := &f.queues[OnDevice]
	queue.isStalled = true
	operations := f.submitLaunches(5)
	for _, operation := range operations {
		operation.Timing = &backend.Timing{}
	}
	_, _ = f.pollKernels()
	if queue.batchCount != 1 || queue.lastBatch.Kind != GraphBatch || f.Graphed.Load() != 5 {
		t.Fatalf("got %d batches and %d graphed launches, expected 1 and 5", queue.batchCount, f.Graphed.Load())
	}
	queue.lastBatch.Timing = backend.Timing{StartTime: time.Unix(0, 0), EndTime: time.Unix(5, 0)}
	queue.isStalled = false
	for i, operation := range operations {
		status, err := f.pollKernels()
		timing := operation.Timing
		isTimingExpected := timing.StartTime.Unix() == int64(i) && timing.Duration() == time.Second
		if status != backend.Complete || err != nil || !isTimingExpected {
			t.Errorf("operation %d: got status %v, error %v and timing %v", i, status, err, timing)
		}
	}
}

func TestALaunchDoesNotAllocate(t *testing.T) {
	f := newFixture(t)
	operation := f.submitLaunches(1)[0]
	allocationCount := testing.AllocsPerRun(100, func() {
		_, _ = f.pollKernels()
		f.Submit(operation)
	})
	if allocationCount != 0 {
		t.Errorf("got %v allocations for each launch, expected 0", allocationCount)
	}
}

func TestScratchMemoryIsLimitedAndFreedUnderMemoryPressure(t *testing.T) {
	f := newFixture(t)
	if _, ok := f.Scratch.tryReserve(501); ok {
		t.Error("reserved 501 of 1000 free bytes, expected at most half")
	}
	if _, ok := f.Scratch.tryReserve(500); !ok {
		t.Error("could not reserve 500 of 1000 free bytes")
	}
	if _, err := f.Alloc(900); err != nil || f.driver.waitCount != 1 || f.driver.freeBytes != 100 {
		t.Errorf("got error %v and driver state %+v, expected 1 wait and 100 free bytes", err, f.driver)
	}
}

func TestEventsAreReusedAndDestroyedInReverseOrder(t *testing.T) {
	var cleanups CleanupStack
	var destroyed []int
	createdCount := 0
	createEvent := func() (int, error) {
		createdCount++
		return createdCount, nil
	}
	destroyEvent := func(event int) error {
		destroyed = append(destroyed, event)
		return nil
	}
	pool := NewEventPool(createEvent, destroyEvent, &cleanups)
	first, _ := pool.AcquireEvent()
	_, _ = pool.AcquireEvent()
	pool.ReleaseEvent(first)
	reused, _ := pool.AcquireEvent()
	if err := cleanups.Close(); err != nil || reused != first || !slices.Equal(destroyed, []int{2, 1}) {
		t.Errorf("got error %v, reused event %d and destroyed %v, expected 1 and [2 1]", err, reused, destroyed)
	}
}
