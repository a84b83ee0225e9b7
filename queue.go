package skein

import (
	"context"
	"reflect"

	"github.com/skein/skein/internal/grid"
	"github.com/skein/skein/runtime"
	"github.com/skein/skein/runtime/config"
	"github.com/skein/skein/runtime/metrics"
	"github.com/skein/skein/runtime/taskspec"
)

// Run starts Skein, calls program, waits for the work that it submitted, and
// shuts down. It returns program's error, or any failure of that work on any rank.
//
// Under a launcher such as mpirun, each process is a rank. There, a process that
// calls Run more than once must do so within a [Job].
func Run(program func(*Queue) error, options ...Option) error {
	var applied []config.Option
	for _, o := range options {
		applied = append(applied, o.apply)
	}
	return runtime.Run(func(q *runtime.Queue) error { return program(&Queue{queue: q}) }, applied)
}

// Job calls body, and keeps MPI initialized across the calls of [Run] within it.
func Job(body func() error) error { return runtime.Job(body) }

// Queue accepts the tasks of one rank. It is not safe for concurrent use.
type Queue struct {
	queue *runtime.Queue
	// group is the default group of collective tasks.
	group *runtime.Group
}

// Rank returns the zero-based index of this rank.
func (q *Queue) Rank() int { return q.queue.Topology().Rank }

// Ranks returns the number of ranks.
func (q *Queue) Ranks() int { return q.queue.Topology().Ranks }

// DryRun reports whether work is only planned, and fences give zeros.
func (q *Queue) DryRun() bool { return q.queue.DryRun() }

// Devices describes the devices of this rank.
func (q *Queue) Devices() []string { return q.queue.Devices() }

// Stats counts a rank's launches, messages and memory.
type Stats = metrics.Stats

// Stats returns this rank's current counters. Call Wait first to include all submitted work.
func (q *Queue) Stats() Stats { return q.queue.Stats() }

// Wait returns when all submitted work has finished on every rank, or with the
// first failure. It is also a barrier: no rank returns before all have called it.
func (q *Queue) Wait() error { return q.queue.Wait(context.Background(), getCallerPC()) }

// WaitContext is like Wait, but also returns when ctx is done. That does not cancel the work.
func (q *Queue) WaitContext(ctx context.Context) error { return q.queue.Wait(ctx, getCallerPC()) }

// Flush starts the tasks that lookahead has buffered. It does not block.
func (q *Queue) Flush() { q.queue.Flush() }

// Kernel1 is a struct of buffers and plain values, whose Run does the work of one item.
type Kernel1 interface{ Run(i int) }

// Kernel2 is like [Kernel1], for items with two indices.
type Kernel2 interface{ Run(y, x int) }

// Kernel3 is like [Kernel1], for items with three indices.
type Kernel3 interface{ Run(z, y, x int) }

// For1 runs a copy of k for each item of r, in any order and in parallel. It
// does not wait. No item may access an element that another one writes.
func (q *Queue) For1(r Range1, k Kernel1, hints ...Hint) {
	q.submitKernel(getCallerPC(), r.box(), reflect.ValueOf(k), collectHints(1, hints), hints)
}

// For2 is like [Queue.For1], in two dimensions.
func (q *Queue) For2(r Range2, k Kernel2, hints ...Hint) {
	q.submitKernel(getCallerPC(), r.box(), reflect.ValueOf(k), collectHints(2, hints), hints)
}

// For3 is like [Queue.For1], in three dimensions.
func (q *Queue) For3(r Range3, k Kernel3, hints ...Hint) {
	q.submitKernel(getCallerPC(), r.box(), reflect.ValueOf(k), collectHints(3, hints), hints)
}

func (q *Queue) submitKernel(pc uintptr, items grid.Box, k reflect.Value, collected *taskspec.Hints, hints []Hint) {
	q.submitWithCallSite(hints, func() { q.queue.Submit(pc, items, k, collected) })
}
