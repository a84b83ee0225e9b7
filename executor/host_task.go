package executor

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"time"

	"github.com/skein/skein/instruction"
	"github.com/skein/skein/internal/compiler/source"
	"github.com/skein/skein/internal/kernel"
)

// hostTaskTimeout is how long a failed run waits for closures that ignore their context.
const hostTaskTimeout = 5 * time.Second

// ErrHostTaskTimeout means that a closure may still be running, so the run's memory was not freed.
var ErrHostTaskTimeout = errors.New(
	"a host task was still running 5 s after the failure, and was left behind; let it watch its Context")

type hostTaskResult struct {
	instruction *instruction.Instruction
	err         error
}

// startHostTask runs in.Closure on a new goroutine, so that it may block.
func (l *loop) startHostTask(in *instruction.Instruction) {
	ctx, cancel := context.WithCancel(context.Background())
	in.Chunk.Context = ctx
	l.runningHostTasks[in] = cancel
	go func() {
		err := errors.New("the task ended its goroutine")
		defer func() {
			e := l.shared
			e.mutex.Lock()
			defer e.mutex.Unlock()
			e.hostTaskResults = append(e.hostTaskResults, hostTaskResult{in, err})
			e.notifyLoop()
		}()
		err = recoverPanic(func() error { return in.Closure(in.Chunk) })
	}()
}

// wrapNativeTask sets in.Native so that the closure runs on a device's lane.
func wrapNativeTask(in *instruction.Instruction) {
	in.Native = func(stream uintptr) error {
		in.Chunk.Context = context.Background()
		in.Chunk.Stream = stream
		return recoverPanic(func() error { return in.Closure(in.Chunk) })
	}
}

// recoverPanic turns a panic in the user's code into an error with its line.
func recoverPanic(f func() error) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = kernel.ConvertPanic(cause)
		}
	}()
	return f()
}

func (l *loop) finishHostTask(r hostTaskResult) {
	l.runningHostTasks[r.instruction]()
	delete(l.runningHostTasks, r.instruction)
	if r.err != nil {
		r.err = fmt.Errorf("%s: %w", r.instruction.Name, r.err)
	}
	l.finish(r.instruction, r.err)
}

// cancelHostTasks cancels the contexts of the host tasks whose step has failed.
func (l *loop) cancelHostTasks() {
	for in, cancel := range l.runningHostTasks {
		if l.shared.Failed(in.Step) {
			cancel()
		}
	}
}

var errWaitInTask = errors.New(
	"a task cannot wait, since the work may be waiting for the task; declare an access to the data instead")

// isInsideClosure reports whether the calling goroutine is running a task's closure.
func isInsideClosure() bool {
	var pcs [64]uintptr
	for skip, count := 3, len(pcs); count == len(pcs); skip += count {
		count = runtime.Callers(skip, pcs[:])
		for frames, more := runtime.CallersFrames(pcs[:count]), true; more; {
			var frame runtime.Frame
			frame, more = frames.Next()
			if frame.Function == source.APIPath+"/executor.recoverPanic" {
				return true
			}
		}
	}
	return false
}
