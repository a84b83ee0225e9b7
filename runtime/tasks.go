package runtime

import (
	"context"
	"reflect"

	"github.com/skein/skein/collective"
	"github.com/skein/skein/instruction"
	"github.com/skein/skein/internal/grid"
	"github.com/skein/skein/internal/kernel"
	"github.com/skein/skein/runtime/internal/inspector"
	"github.com/skein/skein/runtime/taskspec"
	"github.com/skein/skein/scheduler/task"
)

// Submit runs the kernel value for each of items.
func (q *Queue) Submit(pc uintptr, items grid.Box, value reflect.Value, hints *taskspec.Hints) {
	q.submitTask(pc, func() (*task.Task, *inspector.Request, error) {
		return q.submitter.BuildKernelTask(q.origin, items, value, hints)
	})
}

// SubmitClosure runs c on each chunk of its items.
func (q *Queue) SubmitClosure(pc uintptr, c taskspec.Closure, hints *taskspec.Hints) {
	q.submitTask(pc, func() (*task.Task, *inspector.Request, error) {
		return q.submitter.BuildClosureTask(q.origin, c, hints)
	})
}

// AwaitClosure runs a host task once on each rank, and returns its future.
func (q *Queue) AwaitClosure(pc uintptr, run func(*kernel.Chunk) error, hints *taskspec.Hints) Future {
	return startFuture(q, pc, func() (*instruction.Promise, error) {
		closure := taskspec.NewPerRankClosure(q.topology.Ranks, run, hints)
		// A closure without weights makes no request.
		t, _, err := q.submitter.BuildClosureTask(q.origin, closure, hints)
		if err != nil {
			return nil, err
		}
		promise := &instruction.Promise{Step: q.origin.Step}
		q.scheduleTask(t, promise)
		return promise, nil
	})
}

// submitTask schedules the task that build returns. If build returns a request instead,
// the request runs as a step of its own, and build is called again when that has completed.
func (q *Queue) submitTask(pc uintptr, build func() (*task.Task, *inspector.Request, error)) {
	for isFirst := true; ; isFirst = false {
		var requestDone *instruction.Promise
		q.mustRunStep(pc, func() error {
			if isFirst {
				q.inspector.BeginSubmission()
			}
			t, request, err := build()
			if t != nil {
				q.scheduleTask(t, nil)
			}
			q.releaseStorage(q.inspector.TakeEvicted()...)
			if request != nil {
				requestDone, err = q.scheduleRequest(request)
			}
			return err
		})
		if requestDone == nil {
			return
		}
		if err := q.executor.Wait(context.Background(), requestDone); err != nil {
			q.executor.Fail(requestDone.Step, err)
			return
		}
	}
}

func (q *Queue) scheduleRequest(request *inspector.Request) (*instruction.Promise, error) {
	runCollective := func(chunk *kernel.Chunk, body func(*collective.Comm) error) error {
		return collective.Run(chunk.Context, q.executor, q.topology, internalGroup, nil, body)
	}
	t, err := q.submitter.BuildRequestTask(q.origin, request, runCollective)
	if err != nil {
		return nil, err
	}
	promise := &instruction.Promise{Step: q.origin.Step}
	q.scheduleTask(t, promise)
	return promise, nil
}

// scheduleTask adds t to the graphs. promise may be nil.
func (q *Queue) scheduleTask(t *task.Task, promise *instruction.Promise) {
	t.Promise = promise
	q.reporter.Warnings.CountTask()
	q.scheduler.Add(t)
}

// SplitOverRanks returns the split among the ranks of a task with no hints over the buffer h.
// h must be valid, and the caller must be within a submission.
func SplitOverRanks(h *kernel.Handle, dims int) (grid.Split, error) {
	b := h.Owner.(*Buffer)
	return b.queue.submitter.SplitOverRanks(&b.record, dims)
}
