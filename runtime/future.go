package runtime

import (
	"context"

	"github.com/skein/skein/executor"
	"github.com/skein/skein/instruction"
)

// Future is work that the program can wait for.
type Future struct {
	executor *executor.Executor
	promise  *instruction.Promise
	// Err is set if the work could not be scheduled.
	Err error
}

// startFuture runs call as a step of q, and returns the future of its promise.
func startFuture(q *Queue, pc uintptr, call func() (*instruction.Promise, error)) Future {
	f := Future{executor: q.executor}
	isClosed := q.runStep(pc, true, func() (err error) {
		if f.promise, err = call(); err != nil {
			f.promise = nil
		}
		return err
	})
	if isClosed {
		f.Err = executor.WrapWithCallSite(q.resolveCallSite(pc), errClosed)
	} else if f.promise == nil {
		f.Err = q.executor.Failure()
	}
	return f
}

// Wait returns when the work has completed or failed, or when ctx ends.
func (f Future) Wait(ctx context.Context) error {
	if f.promise == nil {
		return f.Err
	}
	return f.executor.Wait(ctx, f.promise)
}
