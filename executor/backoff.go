package executor

import (
	"runtime"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"github.com/skein/skein/internal/comm"
)

// Devices and MPI must be polled. The loop first spins, since most waits are short, and then sleeps for a fraction of
// the elapsed wait time.
const (
	submissionSpinTime = 200 * time.Microsecond
	completionSpinTime = 2 * time.Millisecond
	maxPreciseSleep    = time.Millisecond
	maxSleep           = 5 * time.Millisecond
	// failurePollInterval applies when nothing is in flight, so that only another rank's failure can arrive.
	failurePollInterval = 50 * time.Millisecond
	// MPI advances a transfer of largeMessageBytes or more only while it is polled.
	largeMessageBytes = 1 << 20
)

// backoffState describes a sequence of loop iterations without progress.
type backoffState struct {
	since      time.Time
	iterations int
	hasSlept   bool
	// hasNoWork is set if nothing was in flight either.
	hasNoWork bool
}

func (l *loop) endBackoff(idle *backoffState) {
	// Idle periods of maxIdleDuration or more are excluded from IdleTime.
	const maxIdleDuration = 10 * time.Millisecond
	if idle.hasNoWork {
		if duration := time.Since(idle.since); duration < maxIdleDuration {
			l.shared.counters.idleNanoseconds.Add(int64(duration))
		}
	}
	*idle = backoffState{}
}

func (l *loop) backOff(idle *backoffState) {
	idle.iterations++
	if idle.iterations%16 != 0 && !idle.hasSlept {
		return
	}
	if idle.since.IsZero() {
		idle.since = time.Now()
	}
	if l.isDelaying() && runtime.GOMAXPROCS(0) > 1 {
		return
	} else if len(l.finished) > 0 {
		l.synchronizeQueues()
		return
	}
	waitTime := time.Since(idle.since)
	isExpectingCompletion := l.queuedCount+l.pending > 0 || l.isVerificationPending()
	idle.hasNoWork = !isExpectingCompletion && len(l.runningHostTasks) == 0
	// Another goroutine, or another rank, may be waiting for this core.
	runtime.Gosched()
	switch {
	case l.canSleepUntilCallback():
		l.sleep(failurePollInterval)
	case isExpectingCompletion && waitTime < completionSpinTime:
		_, _, _ = unix.RawSyscall(unix.SYS_SCHED_YIELD, 0, 0, 0)
		return
	case waitTime < submissionSpinTime:
		return
	case isExpectingCompletion && l.pendingBytes >= largeMessageBytes:
		comm.SleepPrecisely(20 * time.Microsecond)
	case isExpectingCompletion && waitTime/64 < maxPreciseSleep:
		comm.SleepPrecisely(waitTime / 64)
	case isExpectingCompletion:
		l.sleep(min(waitTime/64, maxSleep))
	case l.rankInfo.Ranks > 1 || !l.stopRequestTime.IsZero():
		l.sleep(failurePollInterval)
	default:
		l.sleep(time.Hour)
	}
	idle.hasSlept = true
	// Flush partial batches, since diverged ranks may never fill one.
	l.check.Flush()
}

func (l *loop) canSleepUntilCallback() bool {
	return l.queuedCount > 0 && l.pending == 0 && !l.isVerificationPending() &&
		!slices.ContainsFunc(l.lanes, func(candidate lane) bool {
			return candidate.issued.Len() > 0 && !candidate.hasWakeCallback
		})
}

func (e *Executor) wakeLoop() {
	e.mutex.Lock()
	defer e.mutex.Unlock()
	e.notifyLoop()
}

// sleep blocks for duration, or until notifyLoop is called.
func (l *loop) sleep(duration time.Duration) {
	e := l.shared
	e.mutex.Lock()
	e.asleep = !e.hasUpdates.Load() && !l.isFinished()
	asleep := e.asleep
	e.mutex.Unlock()
	if asleep {
		l.timer.Reset(duration)
		select {
		case <-e.wake:
		case <-l.timer.C:
		}
	}
}
