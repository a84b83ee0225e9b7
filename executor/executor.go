// Package executor executes a rank's instructions out of order, on one goroutine.
//
// A failure is associated with a step. Every rank cancels the work of that step and all later steps, and their waits
// return the error. Work of earlier steps continues, so earlier waits return their data.
package executor

import (
	"context"
	"errors"
	"math"
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"github.com/skein/skein/executor/internal/divergence"
	"github.com/skein/skein/instruction"
	"github.com/skein/skein/internal/comm"
)

// maxInFlight is the number of unfinished instructions above which Submit blocks until half of them have finished.
const maxInFlight = 2048

const noFailure = math.MaxInt64

// Executor is the interface between the program's goroutines and the executor loop.
type Executor struct {
	Memory
	isDryRun bool
	observe  func(in *instruction.Instruction, lane string)

	_     [64]byte
	mutex sync.Mutex
	// changed signals fulfilled promises, capacity in the window, and failures.
	changed                   sync.Cond
	submissionQueue, finished []*instruction.Instruction
	hostTaskResults           []hostTaskResult
	callHashes                []CallHash
	// submittedStep is the step of the last call hash. verifiedStep is the last step that is equal on all ranks.
	submittedStep, verifiedStep int64
	posted                      []*Message
	inFlight                    int
	waiters                     int
	asleep                      bool
	stopping                    bool
	failure                     error
	// needsBroadcast is set until failure has been sent to the other ranks.
	needsBroadcast bool
	// completedCount counts finished instructions and posted messages.
	completedCount int64
	// statusRequest, if set, receives what the rank is waiting for.
	statusRequest chan []string

	// hasUpdates is set when the preceding fields have changed since the loop last read them.
	hasUpdates atomic.Bool
	_          [64]byte
	// firstFailedStep is the step of failure, or noFailure.
	firstFailedStep atomic.Int64
	_               [64]byte

	// activePC is the call site of the instruction that the loop last submitted to or polled on a device.
	activePC atomic.Uintptr
	failing  chan struct{}
	wake     chan struct{}
	result   chan error
	counters struct{ launches, messages, sentBytes, idleNanoseconds atomic.Int64 }
}

// Start starts an executor, which takes ownership of c. If isDryRun is set, instructions complete without executing.
func Start(c comm.Communicator, isDryRun bool) *Executor {
	e := &Executor{isDryRun: isDryRun, failing: make(chan struct{}), wake: make(chan struct{}, 1),
		result: make(chan error, 1)}
	e.changed.L = &e.mutex
	e.firstFailedStep.Store(noFailure)
	go func() { e.result <- newLoop(e, c).run() }()
	return e
}

// Observe registers f to receive each completed instruction and its lane's name. Call it before the first Submit.
func (e *Executor) Observe(f func(in *instruction.Instruction, lane string)) { e.observe = f }

// NewStepContext returns a context that is canceled if step fails.
func (e *Executor) NewStepContext(step int64) (_ context.Context, stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	var watcher sync.WaitGroup
	watcher.Go(func() {
		_ = e.Wait(ctx, &instruction.Promise{Step: step})
		cancel()
	})
	return ctx, func() {
		cancel()
		watcher.Wait()
	}
}

// Submit enqueues the callHashes of the next steps and the instructions in batch. It blocks while too many instructions
// are unfinished or too many steps are unverified. It returns freeList with the finished instructions appended, for
// reuse.
func (e *Executor) Submit(callHashes []CallHash, batch,
	freeList []*instruction.Instruction) []*instruction.Instruction {
	if e.isDryRun {
		e.completeDryRun(batch)
		return append(freeList, batch...)
	}
	var step int64
	if len(batch) > 0 {
		step = batch[len(batch)-1].Step
	}
	e.mutex.Lock()
	defer e.mutex.Unlock()
	for _, m := range callHashes {
		e.callHashes = append(e.callHashes, m)
		e.submittedStep++
	}
	e.submissionQueue = append(e.submissionQueue, batch...)
	e.notifyLoop()
	e.inFlight += len(batch)
	if len(batch) > 0 && e.inFlight > maxInFlight {
		e.waitUntil(step, func() bool { return e.inFlight <= maxInFlight/2 })
	}
	if e.submittedStep-e.verifiedStep > divergence.MaxUnverified {
		e.waitUntil(e.submittedStep, func() bool {
			return e.submittedStep-e.verifiedStep <= divergence.MaxUnverified/2
		})
	}
	freeList = append(freeList, e.finished...)
	e.finished = e.finished[:0]
	return freeList
}

func (e *Executor) setVerifiedStep(step int64) {
	e.mutex.Lock()
	defer e.mutex.Unlock()
	if unverifiedCount := e.submittedStep - e.verifiedStep; unverifiedCount > divergence.MaxUnverified/2 {
		e.changed.Broadcast()
	}
	e.verifiedStep = step
}

// notifyLoop signals the loop that shared state has changed. The caller must hold mutex.
func (e *Executor) notifyLoop() {
	if !e.hasUpdates.Load() {
		e.hasUpdates.Store(true)
	}
	if e.asleep {
		e.asleep = false
		select {
		case e.wake <- struct{}{}:
		default:
		}
	}
}

// waitUntil waits, with the mutex held, for done or for a failure at or before step.
func (e *Executor) waitUntil(step int64, done func() bool) {
	e.waiters++
	for !done() && !e.Failed(step) {
		e.changed.Wait()
	}
	e.waiters--
}

// Wait blocks until p is fulfilled, p.Step fails, or ctx is done.
func (e *Executor) Wait(ctx context.Context, p *instruction.Promise) error {
	// Spin first, since many waits are shorter than the latency of a sleep.
	for startTime := time.Now(); !p.Fulfilled.Load() && time.Since(startTime) < 30*time.Microsecond; {
		runtime.Gosched()
		if runtime.GOMAXPROCS(0) > 1 {
			for i := 0; i < 1000 && !p.Fulfilled.Load(); i++ {
			}
		}
	}
	if p.Fulfilled.Load() {
		return nil
	} else if isInsideClosure() {
		return errWaitInTask
	}
	e.mutex.Lock()
	defer e.mutex.Unlock()
	defer context.AfterFunc(ctx, func() {
		e.mutex.Lock()
		defer e.mutex.Unlock()
		e.changed.Broadcast()
	})()
	e.waitUntil(p.Step, func() bool { return p.Fulfilled.Load() || ctx.Err() != nil })
	switch {
	case p.Fulfilled.Load():
		return nil
	case e.Failed(p.Step):
		return e.failure
	}
	return ctx.Err()
}

// fulfillPromise fulfills p and reports whether any goroutine was waiting.
func (e *Executor) fulfillPromise(p *instruction.Promise) bool {
	p.Fulfilled.Store(true)
	e.mutex.Lock()
	defer e.mutex.Unlock()
	if e.waiters > 0 {
		e.changed.Broadcast()
	}
	return e.waiters > 0
}

// Failed reports whether a failure is known at or before step.
func (e *Executor) Failed(step int64) bool { return step >= e.firstFailedStep.Load() }

// Failure returns the earliest failure so far, or nil.
func (e *Executor) Failure() error {
	e.mutex.Lock()
	defer e.mutex.Unlock()
	return e.failure
}

// Failing returns a channel that is closed at the first failure.
func (e *Executor) Failing() <-chan struct{} { return e.failing }

// Fail cancels the work of step and all later steps on all ranks, with the error cause.
func (e *Executor) Fail(step int64, cause error) { e.fail(step, cause, true) }

func (e *Executor) fail(step int64, cause error, broadcast bool) {
	e.mutex.Lock()
	defer e.mutex.Unlock()
	if !e.Failed(step) {
		if e.firstFailedStep.Swap(step) == noFailure {
			close(e.failing)
		}
		e.failure = cause
		e.needsBroadcast = broadcast
		e.notifyLoop()
		e.changed.Broadcast()
	}
}

// Stop terminates the executor after a completed epoch or a failure, and frees all memory. It returns only shutdown
// errors.
func (e *Executor) Stop() error {
	e.mutex.Lock()
	e.stopping = true
	e.notifyLoop()
	e.mutex.Unlock()
	err := <-e.result
	if errors.Is(err, ErrHostTaskTimeout) {
		return err
	}
	return errors.Join(err, e.freeAll())
}

// Counts contains an executor's cumulative counters.
type Counts struct {
	Launches, Messages, SentBytes int64
	// IdleTime is the total duration of idle periods shorter than 10 ms.
	IdleTime time.Duration
}

func (e *Executor) updateCounters(in *instruction.Instruction) {
	switch in.Kind {
	case instruction.Launch:
		e.counters.launches.Add(1)
	case instruction.Send:
		e.counters.messages.Add(1)
		e.counters.sentBytes.Add(int64(in.Bytes()))
	default:
	}
}

// Counts returns the counts so far.
func (e *Executor) Counts() Counts {
	c := &e.counters
	return Counts{c.launches.Load(), c.messages.Load(), c.sentBytes.Load(), time.Duration(c.idleNanoseconds.Load())}
}
