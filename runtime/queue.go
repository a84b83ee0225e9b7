package runtime

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rs/zerolog"

	"github.com/skein/skein/executor"
	"github.com/skein/skein/instruction"
	"github.com/skein/skein/internal/comm"
	"github.com/skein/skein/internal/kernel"
	"github.com/skein/skein/runtime/config"
	"github.com/skein/skein/runtime/devices"
	"github.com/skein/skein/runtime/internal/fingerprint"
	"github.com/skein/skein/runtime/internal/inspector"
	"github.com/skein/skein/runtime/internal/report"
	"github.com/skein/skein/runtime/internal/submit"
	"github.com/skein/skein/scheduler"
	"github.com/skein/skein/scheduler/task"
)

// The lookahead buffer is flushed after the program has made no call for one of these timeouts, since it may be
// waiting for something that Skein cannot observe. The longer one keeps printed graphs independent of timing.
const (
	idleTimeout              = 20 * time.Millisecond
	deterministicIdleTimeout = 2 * time.Second
)

// Queue receives the calls of one rank. It schedules on the caller's goroutine, which avoids a context
// switch, and applies backpressure to a fast program. Each collective call is one numbered step.
type Queue struct {
	topology     comm.Topology
	isDryRun     bool
	communicator comm.Communicator
	devices      *devices.Set
	executor     *executor.Executor
	reporter     *report.Reporter
	counters     counters
	callerCount  atomic.Int32
	// callSite, if not 0, replaces the program counter of each call.
	callSite atomic.Uintptr
	// isDeterministic is set if the graphs must not depend on timing.
	isDeterministic bool

	// mutex guards the remaining fields.
	mutex       sync.Mutex
	isClosed    bool
	scheduler   *scheduler.Scheduler
	submitter   submit.Submitter
	inspector   *inspector.Inspector
	collector   *bufferCollector
	fingerprint fingerprint.Hasher
	// origin is the current step, and lastWaitStep that of the latest fence or epoch.
	origin       instruction.Origin
	lastWaitStep int64
	lastBufferID kernel.BufferID
	lastGroupID  int
	// marks holds the fingerprints that the executor has yet to receive.
	marks []executor.CallHash
	// recycled is scratch space for completed instructions.
	recycled []*instruction.Instruction
	// idleTimer runs while the lookahead buffer holds tasks. It was started at idleTimerStep.
	idleTimer     *time.Timer
	idleTimerStep int64
}

func newQueue(
	s *config.Settings, c comm.Communicator, set *devices.Set, e *executor.Executor, log zerolog.Logger,
) *Queue {
	topology := c.Topology()
	q := &Queue{topology: topology, isDryRun: s.IsDryRun(), communicator: c, devices: set, executor: e}
	q.fingerprint.IsEnabled = topology.Ranks > 1 && !s.IsDryRun()
	q.reporter = report.New(s, topology, set, log)
	q.scheduler = scheduler.New(instruction.Config{
		Rank:                topology.Rank,
		Ranks:               topology.Ranks,
		Tags:                c.Tags() - executor.ReservedTagCount,
		Host:                set.Host,
		Devices:             set.Devices,
		MemoryLimits:        set.ListMemoryCaps(),
		SupportsGPUAwareMPI: set.ListDirectTransfers(),
	}, s.Horizons)
	q.scheduler.Lookahead = s.Lookahead
	q.inspector = inspector.New(topology, s.IsDryRun(), set.Pool.WorkerCount(), q.scheduler)
	q.submitter = submit.Submitter{
		Topology: topology, Log: log, Devices: set, Scheduler: q.scheduler, Inspector: q.inspector,
		Reporter: q.reporter, Fingerprint: &q.fingerprint, Mapper: s.Mapper, ResolveHandle: q.resolveHandle,
	}
	return q
}

// Topology returns the rank's position in the job.
func (q *Queue) Topology() comm.Topology { return q.topology }

// Devices returns the names of the rank's devices.
func (q *Queue) Devices() []string { return q.devices.ListNames() }

// DryRun reports whether the graphs are built without being executed.
func (q *Queue) DryRun() bool { return q.isDryRun }

var (
	errClosed = errors.New("the Run that this belongs to has returned; use queues and buffers only within their Run")

	errConcurrentUse = errors.New("two goroutines used the queue at once; " +
		"use it from one at a time (a task cannot wait or submit)")
)

// runStep runs call as the next step, which was requested at pc. After a failure it skips call,
// and an error from call becomes the failure of the run. isWait is set for a fence or an epoch.
func (q *Queue) runStep(pc uintptr, isWait bool, call func() error) (isClosed bool) {
	pc = q.resolveCallSite(pc)
	// The holder of the mutex may be waiting for the task that makes this call.
	if q.callerCount.Add(1) > 1 {
		q.executor.Fail(0, executor.WrapWithCallSite(pc, errConcurrentUse))
	}
	defer q.callerCount.Add(-1)
	q.mutex.Lock()
	defer q.mutex.Unlock()
	if q.isClosed {
		return true
	}
	q.releaseStorage(q.collector.takeUnreachable()...)
	q.origin = instruction.Origin{Step: q.origin.Step + 1, PC: pc}
	if isWait {
		q.lastWaitStep = q.origin.Step
		q.reporter.Warnings.CountWait()
	}
	if !q.executor.Failed(q.origin.Step) {
		start := q.reporter.BeginScheduling()
		q.fingerprint.Reset()
		err := call()
		q.reporter.EndScheduling(start)
		if err != nil {
			q.executor.Fail(q.origin.Step, executor.WrapWithCallSite(pc, err))
		} else if q.fingerprint.IsEnabled {
			q.marks = append(q.marks, executor.NewCallHash(q.fingerprint.Hash, pc, isWait || q.fingerprint.IsUrgent))
		}
	}
	if q.executor.Failed(q.origin.Step) {
		q.scheduler.Flush()
	}
	q.dispatchInstructions()
	return false
}

// mustRunStep is runStep for calls that cannot return an error. It panics if the queue is closed.
func (q *Queue) mustRunStep(pc uintptr, call func() error) {
	if q.runStep(pc, false, call) {
		panic(kernel.UsageError(errClosed.Error()))
	}
}

// SwapCallSite attributes later calls to pc, or each to its own line if pc is 0.
// It returns the previous value.
func (q *Queue) SwapCallSite(pc uintptr) (previous uintptr) { return q.callSite.Swap(pc) }

// resolveCallSite returns the program counter that a call from pc is attributed to.
// The wait at the end of the program has pc 0, and keeps it.
func (q *Queue) resolveCallSite(pc uintptr) uintptr {
	if site := q.callSite.Load(); site != 0 && pc != 0 {
		return site
	}
	return pc
}

// Fail makes a call from pc that fails with err.
func (q *Queue) Fail(pc uintptr, err error) {
	q.mustRunStep(pc, func() error { return err })
}

// dispatchInstructions passes new instructions to the executor.
func (q *Queue) dispatchInstructions() {
	q.counters.copyFrom(q.scheduler, q.lastWaitStep == q.origin.Step)
	q.reporter.Warnings.DrainSchedulerEvents(q.scheduler)
	if g := q.scheduler.Instructions; len(g.Out)+len(q.marks) > 0 {
		q.reporter.RecordInstructions(g.Out)
		q.recycled = q.executor.Submit(q.marks, g.Out, q.recycled[:0])
		g.Out = g.Out[:0]
		q.marks = q.marks[:0]
		g.Recycle(q.recycled)
	}
	if q.idleTimer == nil && q.scheduler.HasBufferedCommands() && q.scheduler.Lookahead == scheduler.Auto && !q.isDryRun {
		timeout := idleTimeout
		if q.isDeterministic {
			timeout = deterministicIdleTimeout
		}
		q.idleTimer = time.AfterFunc(timeout, q.flushIfIdle)
		q.idleTimerStep = q.origin.Step
	}
}

func (q *Queue) flushIfIdle() {
	q.mutex.Lock()
	defer q.mutex.Unlock()
	q.idleTimer = nil
	if q.isClosed {
		return
	}
	if q.idleTimerStep == q.origin.Step {
		q.scheduler.Flush()
	}
	q.dispatchInstructions()
}

// Flush starts the tasks in the lookahead buffer.
func (q *Queue) Flush() {
	q.mutex.Lock()
	defer q.mutex.Unlock()
	if !q.isClosed {
		q.scheduler.Flush()
		q.dispatchInstructions()
	}
}

// Wait returns when all earlier work has finished on every rank.
func (q *Queue) Wait(ctx context.Context, pc uintptr) error {
	return startFuture(q, pc, func() (*instruction.Promise, error) {
		// The wait at the end of the program, with pc 0, must not match any other.
		q.fingerprint.AddInts(int(task.Epoch), int(min(pc, 1)))
		t := q.scheduler.NewTask(task.Epoch, q.origin)
		t.Promise = &instruction.Promise{Step: q.origin.Step}
		q.scheduler.Add(t)
		return t.Promise, nil
	}).Wait(ctx)
}

// close ends a program that has returned err, and returns the error of the run.
func (q *Queue) close(err error) error {
	if err == nil {
		err = q.Wait(context.Background(), 0)
	}
	q.mutex.Lock()
	defer q.mutex.Unlock()
	q.isClosed = true
	if q.idleTimer != nil {
		q.idleTimer.Stop()
	}
	if err == nil {
		return nil
	}
	earlierErr := q.executor.Failure()
	// Other ranks may still be in the waits that this rank has passed, and need its messages for those.
	q.executor.Fail(q.lastWaitStep+1, err)
	q.scheduler.Flush()
	q.dispatchInstructions()
	if earlierErr != nil && !errors.Is(err, earlierErr) {
		return errors.Join(err, earlierErr)
	}
	return err
}
