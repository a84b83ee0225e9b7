package skein

import (
	"context"
	"slices"

	"github.com/skein/skein/collective"
	"github.com/skein/skein/internal/grid"
	"github.com/skein/skein/internal/kernel"
	"github.com/skein/skein/runtime"
	"github.com/skein/skein/runtime/taskspec"
)

// Task is a running chunk of a host task or a native task.
//
// Such a task is a closure. It runs asynchronously on another goroutine, after the earlier tasks that conflict with the
// accesses and host objects in its hints. An error or a panic in it fails the run.
type Task struct {
	queue *Queue
	chunk *kernel.Chunk
	hints *taskspec.Hints
	// onGPU is set if the windows are not in host memory.
	onGPU bool
}

// Context returns a context that is canceled when a failure of the run cancels the task.
func (t *Task) Context() context.Context { return t.chunk.Context }

// Device returns the index, among [Queue.Devices], of a native task's device.
func (t *Task) Device() int { return t.chunk.Device }

// Stream returns where a native task must queue its work: a CUstream, whose context is
// current while the closure runs, or the address of an in-order sycl::queue.
// On a CPU it returns 0, and the task must finish its work before it returns.
func (t *Task) Stream() uintptr { return t.chunk.Stream }

func (q *Queue) wrapTaskFunc(h *taskspec.Hints, run func(*Task) error) func(*kernel.Chunk) error {
	return func(chunk *kernel.Chunk) error { return run(&Task{q, chunk, h, chunk.Stream != 0}) }
}

func submitClosure[R Range](q *Queue, pc uintptr, r R, native bool, run func(*Task, R) error, hints []Hint) {
	h := applyHints(&taskspec.Hints{}, r.dims(), hints)
	closure := taskspec.Closure{Dims: r.dims(), Items: r.box(), Native: native,
		Run: q.wrapTaskFunc(h, func(t *Task) error { return run(t, convertBoxToRange[R](t.chunk.Items)) })}
	q.submitWithCallSite(hints, func() { q.queue.SubmitClosure(pc, closure, h) })
}

// Host1 splits r among the ranks as a kernel's range is split, and runs a [Task] on each chunk.
func (q *Queue) Host1(r Range1, run func(t *Task, chunk Range1) error, hints ...Hint) {
	submitClosure(q, getCallerPC(), r, false, run, hints)
}

// Host2 is like [Queue.Host1], in two dimensions.
func (q *Queue) Host2(r Range2, run func(t *Task, chunk Range2) error, hints ...Hint) {
	submitClosure(q, getCallerPC(), r, false, run, hints)
}

// Host3 is like [Queue.Host1], in three dimensions.
func (q *Queue) Host3(r Range3, run func(t *Task, chunk Range3) error, hints ...Hint) {
	submitClosure(q, getCallerPC(), r, false, run, hints)
}

// Native1 is like [Queue.Host1], with a chunk for each device, and windows in that
// device's memory. It is for calling libraries such as BLAS and cuBLAS.
func (q *Queue) Native1(r Range1, run func(t *Task, chunk Range1) error, hints ...Hint) {
	submitClosure(q, getCallerPC(), r, true, run, hints)
}

// Native2 is like [Queue.Native1], in two dimensions.
func (q *Queue) Native2(r Range2, run func(t *Task, chunk Range2) error, hints ...Hint) {
	submitClosure(q, getCallerPC(), r, true, run, hints)
}

// Native3 is like [Queue.Native1], in three dimensions.
func (q *Queue) Native3(r Range3, run func(t *Task, chunk Range3) error, hints ...Hint) {
	submitClosure(q, getCallerPC(), r, true, run, hints)
}

// HostOn runs a [Task] on one rank. Every rank must submit it.
func (q *Queue) HostOn(rank int, run func(*Task) error, hints ...Hint) {
	h := applyHints(&taskspec.Hints{}, 1, hints)
	h.Policy.FirstRank = rank
	pc := getCallerPC()
	closure := taskspec.Closure{Dims: 1, Items: grid.NewBox1D(0, 1), Run: q.wrapTaskFunc(h, run)}
	q.submitWithCallSite(hints, func() { q.queue.SubmitClosure(pc, closure, h) })
}

// Collective runs a [Task] on every rank, with a communicator. For mappers, its range
// has one item for each rank. Such tasks run in the order of their submission.
func (q *Queue) Collective(run func(*Task, *collective.Comm) error, hints ...Hint) {
	pc := getCallerPC()
	Group{q, q.getDefaultGroup(pc)}.submit(pc, run, hints)
}

func (q *Queue) getDefaultGroup(pc uintptr) *runtime.Group {
	if q.group == nil {
		q.group = runtime.NewGroup(q.queue, pc)
	}
	return q.group
}

// Ordered returns a hint that orders a host task with the tasks of [Queue.Collective], without a communicator.
func (q *Queue) Ordered() Hint {
	return HostObject[struct{}]{handle: q.getDefaultGroup(getCallerPC()).Object}
}

// Group is a sequence of collective tasks. Those of different groups may run concurrently.
type Group struct {
	queue *Queue
	group *runtime.Group
}

// NewGroup returns a group. A run can have up to 254.
func NewGroup(q *Queue) Group { return Group{q, runtime.NewGroup(q.queue, getCallerPC())} }

// Collective is like [Queue.Collective], within the group.
func (g Group) Collective(run func(*Task, *collective.Comm) error, hints ...Hint) {
	g.submit(getCallerPC(), run, hints)
}

func (g Group) submit(pc uintptr, run func(*Task, *collective.Comm) error, hints []Hint) {
	h := applyHints(&taskspec.Hints{Effects: []*kernel.Handle{g.group.Object}}, 1, hints)
	q := g.queue.queue
	closure := taskspec.NewPerRankClosure(q.Topology().Ranks, g.queue.wrapTaskFunc(h, func(t *Task) error {
		return g.group.Run(t.chunk, func(c *collective.Comm) error { return run(t, c) })
	}), h)
	g.queue.submitWithCallSite(hints, func() { q.SubmitClosure(pc, closure, h) })
}

// HostObject is a Go value that host tasks use, such as an open file. Each rank
// has its own. Pass it as a hint to the tasks that use it: on each rank, they then
// run one at a time, in the order of their submission.
type HostObject[T any] struct {
	value  *T
	handle *kernel.Handle
}

// NewHostObject returns an object that starts with value.
func NewHostObject[T any](q *Queue, value T) HostObject[T] {
	return HostObject[T]{&value, runtime.NewObject(q.queue, getCallerPC())}
}

func (o HostObject[T]) addTo(h *taskspec.Hints, _ int) { h.Effects = append(h.Effects, o.handle) }

// In returns the value for a running task that has o among its hints.
func (o HostObject[T]) In(t *Task) *T {
	if !slices.Contains(t.hints.Effects, o.handle) {
		panic(kernel.UsageError("this task has not declared the host object; pass it as a hint"))
	}
	return o.value
}

// Fence copies this rank's value, as by assignment, after all previously submitted tasks that use o.
func (o HostObject[T]) Fence() Future[T] {
	q, err := runtime.GetQueue(o.handle)
	if err != nil {
		return Future[T]{future: runtime.Future{Err: err}}
	}
	snapshot := new(T)
	return Future[T]{snapshot, q.AwaitClosure(getCallerPC(), func(*kernel.Chunk) error {
		*snapshot = *o.value
		return nil
	}, &taskspec.Hints{Name: "fence", Effects: []*kernel.Handle{o.handle}})}
}
