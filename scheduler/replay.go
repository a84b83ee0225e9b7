package scheduler

import (
	"slices"

	"github.com/skein/skein/instruction/generator"
	"github.com/skein/skein/internal/cachecheck"
	"github.com/skein/skein/internal/grid"
	"github.com/skein/skein/internal/kernel"
	"github.com/skein/skein/scheduler/replay"
	"github.com/skein/skein/scheduler/task"
)

// A loop whose tasks leave the generators in the state that they found gives the same instructions each time. Once
// that has been seen for two periods, they are copied, and the graphs and the state are left alone. When another task
// comes, the state catches up with the part of the period that has passed. Messages are the same either way, so each
// rank decides for itself.

const maxLoops = 16

// loop is one period of tasks, and their instructions.
type loop struct {
	tasks   []*task.Task
	key     grid.Digest // of the first
	trace   generator.Trace
	buffers []kernel.BufferID
	// state and owners are the digests at the start of the period. changesOwners is set if ownership changes
	// within the period, and exchanges if a call has a ghost exchange.
	state, owners            grid.Digest
	changesOwners, exchanges bool
	// earlyExitCount counts consecutive replays that ended within the first period.
	earlyExitCount int
}

// ReplayFailure explains why a loop of up to Period tasks is not replayed.
type ReplayFailure struct {
	Period int
	Reason string
}

// replayer is the scheduler's state for replay.
type replayer struct {
	detector replay.Detector
	loops    []*loop
	// recording is the loop being recorded: one period to collect its buffers, then two for its trace.
	recording             *loop
	period, recordedCount int
	// activeLoop is the loop being replayed, next the index of its next task, and replayedCount the total.
	activeLoop          *loop
	next, replayedCount int
	// backoffTaskCount is the number of tasks until the next recording. failures counts consecutive failures.
	backoffTaskCount, failures int
}

func getArguments(t *task.Task) generator.TaskArguments {
	arguments := generator.TaskArguments{Call: &t.Call, Promise: t.Promise}
	switch t.Kind {
	case task.Fence:
		arguments.Snapshot = t.Snapshot
	case task.Assign:
		arguments.Reducer = t.Reducer
	}
	return arguments
}

func (s *Scheduler) computeDigest(l *loop) (state, owners grid.Digest) {
	commands, owners := s.commands.ComputeDigest(l.buffers)
	return s.Instructions.ComputeDigest(l.buffers).With(int(commands)), owners
}

// replayTask adds the instructions of t from a trace, if it can.
func (s *Scheduler) replayTask(t *task.Task) bool {
	if s.activeLoop != nil && !replay.AreEquivalent(s.activeLoop.tasks[s.next], t) {
		s.leaveLoop()
	}
	if s.activeLoop == nil && !s.enterLoop(t) {
		return false
	}
	s.Instructions.Origin = t.Origin
	mark := s.Instructions.GetCheckpoint()
	s.Instructions.Replay(&s.activeLoop.trace, s.next, getArguments(t))
	if cachecheck.Enabled.Load() {
		s.Instructions.VerifyReplay(mark, func() { s.compileTask(t) })
	}
	s.next++
	if s.next == len(s.activeLoop.tasks) {
		s.next = 0
	}
	s.replayedCount++
	if s.replayedCount%s.tasks.Horizons.Step == 0 {
		s.Instructions.AddHorizon()
	}
	s.Replayed++
	if s.Recorder != nil {
		s.Recorder.Task(t)
	}
	clearReferences(t)
	return true
}

func (s *Scheduler) enterLoop(t *task.Task) bool {
	key := replay.HashTask(t)
	for _, l := range s.loops {
		if l.key != key || s.bufferedCount > 0 || s.recording != nil || !replay.AreEquivalent(l.tasks[0], t) {
			continue
		}
		if state, _ := s.computeDigest(l); state == l.state {
			s.activeLoop = l
			s.next = 0
			s.replayedCount = 0
			s.Instructions.Origin = t.Origin
			s.Instructions.AddReplayBarrier()
			return true
		}
	}
	if s.recording != nil && s.recordedCount >= s.period &&
		!replay.AreEquivalent(s.recording.tasks[s.recordedCount%s.period], t) {
		s.abortRecording("")
	}
	// A horizon's step bounds how far work runs out of order, and a replay starts with a horizon.
	period := s.detector.Add(key)
	s.backoffTaskCount--
	if period > 0 && s.recording == nil && s.backoffTaskCount <= 0 && s.bufferedCount == 0 &&
		s.detector.Count > 2*s.tasks.Horizons.Step {
		// The state may take two periods to repeat.
		s.recording = &loop{key: key}
		s.period = min(period<<(s.failures%2), replay.MaxPeriod)
		s.recordedCount = 0
	}
	return false
}

func (s *Scheduler) leaveLoop() {
	l := s.activeLoop
	s.activeLoop = nil
	s.Instructions.AddReplayBarrier()
	// Verification has already compiled each replayed task.
	if !cachecheck.Enabled.Load() {
		s.Instructions.UpdateStateOnly(func() {
			for _, t := range l.tasks[:s.next] {
				s.compileTask(t)
			}
		})
	}
	l.earlyExitCount++
	if s.replayedCount >= len(l.tasks) {
		l.earlyExitCount = 0
	} else if l.earlyExitCount > 2 {
		s.loops = slices.DeleteFunc(s.loops, func(other *loop) bool { return other == l })
	}
}

func (s *Scheduler) compileTask(t *task.Task) {
	s.commands.Add(t)
	s.compileAll()
}

// recordTask schedules the next task of the loop that is being recorded.
func (s *Scheduler) recordTask(t *task.Task) {
	l, mark := s.recording, s.Instructions.GetCheckpoint()
	learning := s.recordedCount < s.period
	if learning {
		l.tasks = append(l.tasks, replay.CloneSignature(t))
		l.buffers = appendBuffers(l.buffers, t)
	}
	arguments, kind := getArguments(t), t.Kind
	exchanges := kind == task.Call && len(t.Call.Exchanges) > 0
	s.bufferTask(t)
	if s.remainingHorizons > 0 || kind == task.Release {
		s.abortRecording("its tasks allocate or release buffers")
		return
	}
	s.compileAll()
	s.recordedCount++
	reason := ""
	if !learning {
		reason = s.Instructions.Record(&l.trace, mark, arguments)
		_, owners := s.commands.ComputeDigest(l.buffers)
		l.changesOwners = l.changesOwners || owners != l.owners
		l.exchanges = l.exchanges || exchanges
	}
	s.Flush()
	if reason == "" && s.recordedCount%s.period == 0 {
		reason = s.endPeriod(l)
	}
	if reason != "" {
		s.abortRecording(reason)
	}
}

func (s *Scheduler) endPeriod(l *loop) (reason string) {
	state, owners := s.computeDigest(l)
	switch {
	case s.recordedCount == s.period:
		l.state = state
		l.owners = owners
	case l.changesOwners && l.exchanges:
		return "its indirect accesses are to buffers that change their owners"
	case state != l.state || s.recordedCount == 3*s.period && !l.trace.KeepSecondPeriod():
		return "its data is not where it was a period before"
	case s.recordedCount == 3*s.period:
		s.loops = slices.Insert(s.loops[:min(len(s.loops), maxLoops-1)], 0, l)
		s.recording = nil
		s.failures = 0
	}
	return ""
}

// abortRecording ends the current recording. reason is empty if the loop has ended, and otherwise starts a backoff.
func (s *Scheduler) abortRecording(reason string) {
	if reason != "" {
		s.failures++
		s.backoffTaskCount = s.period << min(s.failures/2, 10)
		if s.failures == 2 {
			s.ReplayFailures = append(s.ReplayFailures, ReplayFailure{s.period, reason})
		}
	}
	s.recording = nil
}

// invalidateLoops discards the recorded loops that use the buffer id, or all loops if id is negative.
func (s *Scheduler) invalidateLoops(id kernel.BufferID) {
	s.loops = slices.DeleteFunc(s.loops, func(l *loop) bool { return id < 0 || slices.Contains(l.buffers, id) })
}

// appendBuffers appends to ids the buffers of t that it does not contain.
func appendBuffers(ids []kernel.BufferID, t *task.Task) []kernel.BufferID {
	add := func(id kernel.BufferID) {
		if !slices.Contains(ids, id) {
			ids = append(ids, id)
		}
	}
	switch t.Kind {
	case task.Call:
		for _, o := range t.Call.Operands {
			add(o.Buffer)
		}
	case task.Epoch:
		add(generator.BarrierBuffer)
	default:
		add(t.Buffer)
	}
	return ids
}
