package executor

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"time"
	"unsafe"

	"github.com/skein/skein/backend"
	"github.com/skein/skein/executor/engine"
	"github.com/skein/skein/instruction"
	"github.com/skein/skein/internal/comm"
	"github.com/skein/skein/internal/compiler/ir"
	"github.com/skein/skein/internal/grid"
	"github.com/skein/skein/internal/grid/depend"
)

// loop is the state of the executor's own goroutine.
type loop struct {
	shared *Executor
	engine *engine.Engine
	lanes  []lane
	transfers
	check      divergenceCheck
	callHashes []CallHash
	// queuedCount is the number of instructions on lanes.
	queuedCount      int
	newestID         depend.ID
	batch, finished  []*instruction.Instruction
	runningHostTasks map[*instruction.Instruction]context.CancelFunc
	// stopRequestTime is when the loop observed Stop, or zero.
	stopRequestTime time.Time
	timer           *time.Timer
	submissionBatcher
	isThreadLocked bool
}

type lane struct {
	backend.Stream
	issued          backend.Queue[*instruction.Instruction]
	hasWakeCallback bool
}

func newLoop(shared *Executor, c comm.Communicator) *loop {
	return &loop{
		shared: shared, engine: engine.New(), transfers: newTransfers(c), timer: time.NewTimer(time.Hour),
		runningHostTasks: map[*instruction.Instruction]context.CancelFunc{},
	}
}

func (l *loop) run() error {
	defer l.timer.Stop()
	l.check.startProtocol(l)
	var idle backoffState
	for iteration := 0; !l.isFinished(); iteration++ {
		// While there is work, updates are deferred: taking it in batches reduces contention.
		if (l.queuedCount == 0 || idle.iterations > 0 || iteration%16 == 0) && !l.isDelaying() &&
			l.shared.hasUpdates.Load() || len(l.finished) >= maxInFlight/8 {
			l.synchronizeQueues()
		}
		busy := l.issueReady()
		if l.pending > 0 || l.isVerificationPending() ||
			l.rankInfo.Ranks > 1 && (iteration%1024 == 0 || idle.hasSlept) {
			busy = l.pollTransfers() || busy
			l.issueReady()
		}
		if l.pollStreams() || busy {
			l.endBackoff(&idle)
		} else {
			l.backOff(&idle)
		}
	}
	if l.shared.Failure() != nil {
		l.synchronizeQueues()
		if len(l.runningHostTasks) > 0 {
			return errors.Join(ErrHostTaskTimeout, l.comm.Abort())
		}
		return l.comm.Abort()
	}
	return l.comm.Close()
}

func (l *loop) isFinished() bool {
	if l.stopRequestTime.IsZero() || l.queuedCount > 0 ||
		len(l.runningHostTasks) > 0 && time.Since(l.stopRequestTime) < hostTaskTimeout {
		return false
	}
	oldest := l.engine.Oldest()
	return (oldest == nil || l.shared.Failed(oldest.Step)) && !l.isVerificationPending()
}

// synchronizeQueues returns finished instructions to the Executor and takes its new submissions.
func (l *loop) synchronizeQueues() {
	e := l.shared
	e.mutex.Lock()
	e.hasUpdates.Store(false)
	l.batch, e.submissionQueue = e.submissionQueue, l.batch[:0]
	e.finished = append(e.finished, l.finished...)
	e.inFlight -= len(l.finished)
	e.completedCount += int64(len(l.finished))
	hasCapacity := e.waiters > 0 && e.inFlight <= maxInFlight/2 && e.inFlight+len(l.finished) > maxInFlight/2
	broadcast := e.needsBroadcast
	failure := e.failure
	step := e.firstFailedStep.Load()
	hostTaskResults := e.hostTaskResults
	posted := e.posted
	statusRequest := e.statusRequest
	l.callHashes, e.callHashes = e.callHashes, l.callHashes[:0]
	e.hostTaskResults = nil
	e.posted = nil
	e.statusRequest = nil
	e.needsBroadcast = false
	if e.stopping && l.stopRequestTime.IsZero() {
		l.stopRequestTime = time.Now()
	}
	e.mutex.Unlock()

	l.finished = l.finished[:0]
	if broadcast {
		// If the broadcast fails, the launcher terminates the other ranks when this one exits.
		_ = l.comm.BroadcastFailure(comm.RemoteFailure{Rank: l.rankInfo.Rank, Step: step, Text: failure.Error()})
	}
	l.recordBatch(l.batch)
	for _, in := range l.batch {
		l.newestID = in.ID
		l.engine.Add(in, l.selectLane(in))
	}
	if len(l.callHashes) > 0 {
		l.check.AddLocalHashes(l.callHashes)
	}
	for _, m := range posted {
		l.startMessage(m)
	}
	for _, r := range hostTaskResults {
		l.finishHostTask(r)
	}
	if failure != nil {
		l.cancelHostTasks()
	}
	if statusRequest != nil {
		statusRequest <- l.describeWaits()
	}
	if hasCapacity {
		e.changed.Broadcast()
		runtime.Gosched()
	}
}

func (l *loop) selectLane(in *instruction.Instruction) int {
	switch {
	case in.Kind == instruction.HostTask && !in.Device.HostAddressable():
		wrapNativeTask(in)
	case in.Kind != instruction.Launch && in.Kind != instruction.Copy:
		return engine.NoLane
	}
	selected := in.Device.GetStream(&in.Operation)
	if i := slices.IndexFunc(l.lanes, func(candidate lane) bool { return candidate.Stream == selected }); i >= 0 {
		return i
	}
	waker, hasWakeCallback := selected.(backend.Waker)
	if hasWakeCallback {
		waker.SetWakeCallback(l.shared.wakeLoop)
	}
	l.lanes = append(l.lanes, lane{Stream: selected, hasWakeCallback: hasWakeCallback})
	return len(l.lanes) - 1
}

func (l *loop) issueReady() (issued bool) {
	for in, lane := l.engine.Next(); in != nil; in, lane = l.engine.Next() {
		l.issue(in, lane)
		issued = true
	}
	return issued
}

func (l *loop) issue(in *instruction.Instruction, lane int) {
	if l.shared.observe != nil {
		in.Timing = &backend.Timing{StartTime: time.Now()}
	}
	switch {
	case l.shared.Failed(in.Step):
	case lane != engine.NoLane:
		l.recordCallSite(in)
		in.Device.Submit(&in.Operation)
		l.lanes[lane].issued.Push(in)
		l.queuedCount++
	case in.Step > l.check.VerifiedStep && (in.Promise != nil || in.Kind == instruction.HostTask):
		l.check.deferred = append(l.check.deferred, in)
	case in.Kind == instruction.HostTask:
		l.startHostTask(in)
	case in.Kind == instruction.Send || in.Kind == instruction.Receive:
		if err := l.startTransfer(in); err != nil {
			l.finish(in, err)
		}
	default:
		l.finish(in, l.executeInline(in))
	}
}

// executeInline executes an instruction that needs neither a lane nor another rank.
func (l *loop) executeInline(in *instruction.Instruction) error {
	switch in.Kind {
	case instruction.Alloc:
		// GPU-aware MPI needs the device context, which allocation makes current on this thread.
		if aware, ok := l.comm.(comm.DeviceAware); ok && !l.isThreadLocked &&
			aware.AcceptsMemoryOf(in.Dst.Device.Info().Kind) {
			l.isThreadLocked = true
			runtime.LockOSThread()
		}
		return l.shared.Allocate(in.Dst)
	case instruction.Free:
		return l.shared.free(in.Dst)
	case instruction.Suballocate:
		in.Dst.Data = unsafe.Add(in.Src.Data, in.Target)
		return nil
	case instruction.Pack:
		in.Route.Pack(&in.Dst.Array, &in.Src.Array, in.Box)
		return nil
	case instruction.ScatterReduce:
		executeMerge(in)
		return nil
	case instruction.Reduce:
		return recoverPanic(func() error { return executeReduction(in) })
	default:
		return nil
	}
}

func executeReduction(in *instruction.Instruction) error {
	r := in.Reducer
	target := in.Dst.At(grid.Point{2: in.Target})
	if in.Box.Empty() {
		if !in.KeepsOld {
			r.Reset(target, 1)
		}
		return nil
	}
	values := in.Src.At(in.Box.Min)
	r.Fold(values, in.Box.Len(2))
	if in.KeepsOld {
		r.Combine(target, values, r.Count)
	} else {
		copy(unsafe.Slice((*byte)(target), r.Size()), unsafe.Slice((*byte)(values), r.Size()))
	}
	return nil
}

func (l *loop) fulfillPromise(p *instruction.Promise) {
	if p.Prepare != nil {
		p.Prepare()
	}
	// Yield to the waiter, which may have no other thread to run on.
	if l.shared.fulfillPromise(p) {
		runtime.Gosched()
	}
}

func (l *loop) pollStreams() (busy bool) {
	const maxConsecutivePolls = 16
	for i := range l.lanes {
		lane := &l.lanes[i]
		for remainingPolls := maxConsecutivePolls; lane.issued.Len() > 0 && remainingPolls > 0; remainingPolls-- {
			l.recordCallSite(*lane.issued.At(0))
			progress, err := lane.Poll()
			busy = busy || progress != backend.Pending
			if progress != backend.Complete {
				break
			}
			l.queuedCount--
			// A completion may unblock a transfer or another lane, so return to the main loop.
			in := lane.issued.Pop()
			l.finish(in, err)
			if in.HasExternalConsumer || len(l.lanes) > 1 {
				break
			}
		}
	}
	return busy
}

const maxRetainedEdges = 32

// finish completes in, or fails its step if err is not nil. A failed instruction never completes, which blocks its
// successors.
func (l *loop) finish(in *instruction.Instruction, err error) {
	if err != nil {
		l.shared.Fail(in.Step, WrapWithCallSite(in.PC, err))
		return
	}
	l.shared.updateCounters(in)
	if observe := l.shared.observe; observe != nil {
		if lane := l.engine.Lane(in.ID); lane != engine.NoLane {
			observe(in, l.lanes[lane].Name())
		} else {
			in.Timing.EndTime = time.Now()
			observe(in, "")
		}
	}
	if in.Promise != nil {
		l.fulfillPromise(in.Promise)
	}
	l.engine.Complete(in.ID)
	// Instructions are reused, so release large edge slices to bound the retained memory.
	in.ClearReferences()
	if cap(in.Edges) > maxRetainedEdges {
		in.Edges = nil
	}
	l.finished = append(l.finished, in)
}

// WrapWithCallSite adds the file and line of pc to err. It returns err unchanged if pc is 0.
func WrapWithCallSite(pc uintptr, err error) error {
	if pc == 0 {
		return err
	}
	if _, inKernel := errors.AsType[*ir.Error](err); inKernel {
		return fmt.Errorf("%w (submitted at %s)", err, formatCallSite(pc))
	}
	return fmt.Errorf("%s: %w", formatCallSite(pc), err)
}

func formatCallSite(pc uintptr) string {
	if pc == 0 {
		return "the end of the program"
	}
	frame, _ := runtime.CallersFrames([]uintptr{pc}).Next()
	return fmt.Sprintf("%s:%d", frame.File, frame.Line)
}
