// Package scheduler takes tasks through the task graph and the command graph to
// instructions. It is a plain state machine.
//
// It looks ahead: from a command that needs new memory on, it holds commands
// back until two horizons have passed with no further need. A buffer that is
// filled and then read with a halo is so allocated once, at its final size.
package scheduler

import (
	"github.com/skein/skein/instruction"
	"github.com/skein/skein/instruction/generator"
	"github.com/skein/skein/internal/grid"
	"github.com/skein/skein/internal/kernel"
	"github.com/skein/skein/scheduler/command"
	"github.com/skein/skein/scheduler/halo"
	"github.com/skein/skein/scheduler/task"
)

const (
	lookaheadHorizons = 2
	maxBufferedTasks  = 512
)

// Lookahead specifies how long commands are buffered.
type Lookahead uint8

// The modes. Infinite holds everything until the program flushes or waits.
const (
	Auto Lookahead = iota
	None
	Infinite
)

// Recorder takes nodes, which it must not keep.
type Recorder interface {
	Task(*task.Task)
	Command(*command.Command)
}

// Scheduler is the three graphs of one rank.
type Scheduler struct {
	// Instructions has the output.
	Instructions *generator.Generator
	Lookahead    Lookahead
	// Recorder, if set, receives each node of the first two graphs.
	Recorder Recorder
	// Replays allows loops to be replayed. Their tasks then have no commands, and no edges. Replayed counts those.
	Replays  bool
	Replayed int64
	// ReplayFailures collects entries until the caller truncates it.
	ReplayFailures []ReplayFailure
	Halos          halo.Planner

	replayer
	tasks    task.Graph
	commands *command.Generator
	// pool[:bufferedCount] are the tasks whose commands are buffered. The rest are unused.
	pool          []*task.Task
	bufferedCount int
	// remainingHorizons is how many more horizons to wait for.
	remainingHorizons int
}

// New returns a scheduler with empty graphs.
func New(c instruction.Config, horizons task.Horizons) *Scheduler {
	return &Scheduler{
		Instructions: generator.New(c),
		tasks:        task.Graph{Horizons: horizons},
		commands:     command.NewGenerator(c.Rank, c.Ranks),
	}
}

// EnableCommandEdges makes the Recorder receive commands with IDs and edges. Call it before the first task.
func (s *Scheduler) EnableCommandEdges() { s.commands.EnableEdges() }

// NewTask returns a task for the caller to fill in and Add.
func (s *Scheduler) NewTask(kind task.Kind, origin instruction.Origin) *task.Task {
	if s.bufferedCount == len(s.pool) {
		s.pool = append(s.pool, &task.Task{})
	}
	t := s.pool[s.bufferedCount]
	t.Kind = kind
	t.Origin = origin
	t.Promise = nil
	return t
}

// Add schedules the task from Next.
func (s *Scheduler) Add(t *task.Task) {
	// After a fence or an epoch, the program is about to wait.
	waits := t.Kind == task.Fence || t.Promise != nil
	if t.Kind == task.Call {
		s.Halos.Widen(&t.Call)
	}
	if s.Replays && s.replayTask(t) {
		return
	}
	if t.Kind == task.Release {
		s.invalidateLoops(t.Buffer)
	}
	if s.recording != nil {
		s.recordTask(t)
	} else {
		s.bufferTask(t)
	}
	// A trace has the edges of two whole periods.
	if s.recording == nil && s.tasks.HorizonDue() {
		s.remainingHorizons--
		s.bufferTask(s.NewTask(task.Horizon, t.Origin))
	}
	if waits || s.Lookahead == None || s.Lookahead == Auto &&
		(s.remainingHorizons <= 0 || s.bufferedCount >= maxBufferedTasks) {
		s.Flush()
	}
}

func (s *Scheduler) bufferTask(t *task.Task) {
	s.bufferedCount++
	s.tasks.Add(t)
	first := len(s.commands.Out)
	s.commands.Add(t)
	if s.Recorder != nil {
		s.Recorder.Task(t)
	}
	for i := first; i < len(s.commands.Out); i++ {
		if s.Recorder != nil {
			s.Recorder.Command(&s.commands.Out[i])
		}
		if s.reserveMemory(&s.commands.Out[i]) {
			s.remainingHorizons = lookaheadHorizons
		}
	}
}

func (s *Scheduler) reserveMemory(c *command.Command) (allocates bool) {
	switch c.Kind {
	case command.Execute:
		return s.Instructions.ReserveForExecute(&c.Task.Call)
	case command.Push:
		return !c.Direct && s.Instructions.Transfers.ReserveForPush(c.Buffer, c.Box)
	case command.Await:
		return !c.Direct && s.Instructions.Transfers.ReserveForAwait(c.Buffer, c.Box)
	case command.Scatter:
		return s.Instructions.Transfers.ReserveForScatter(c.Buffer, &c.Task.Call.Exchanges[c.Slot])
	case command.Reduce:
		s.Instructions.Transfers.ReserveForAwait(c.Buffer, c.Box)
		return false
	default:
		return false
	}
}

// Ownership returns that of a buffer after the tasks so far.
func (s *Scheduler) Ownership(id kernel.BufferID) command.Ownership {
	if s.activeLoop != nil && s.activeLoop.changesOwners {
		s.leaveLoop()
	}
	return s.commands.Ownership(id)
}

// AssignOwners distributes the replicated elements of box evenly over the ranks along axis.
func (s *Scheduler) AssignOwners(id kernel.BufferID, box grid.Box, axis int) {
	if s.Instructions.Ranks == 1 || s.Ownership(id).Covers(box) {
		return
	}
	if s.activeLoop != nil {
		s.leaveLoop()
	}
	s.abortRecording("")
	s.commands.AssignOwners(id, box, axis)
}

// HasBufferedCommands reports whether lookahead has buffered commands.
func (s *Scheduler) HasBufferedCommands() bool { return s.bufferedCount > 0 }

// Flush turns all held commands into instructions.
func (s *Scheduler) Flush() {
	s.compileAll()
	for _, t := range s.pool[:s.bufferedCount] {
		clearReferences(t)
	}
	s.bufferedCount = 0
	s.remainingHorizons = 0
}

// clearReferences clears the references that a pooled task would retain.
func clearReferences(t *task.Task) {
	t.Snapshot = nil
	t.Call.HostFunc = nil
	clear(t.Call.Exchanges)
}

func (s *Scheduler) compileAll() {
	for i := range s.commands.Out {
		s.compileCommand(&s.commands.Out[i])
	}
	s.commands.Out = s.commands.Out[:0]
}

func (s *Scheduler) compileCommand(c *command.Command) {
	g, t := s.Instructions, c.Task
	g.Origin = t.Origin
	switch c.Kind {
	case command.Execute:
		g.Execute(&t.Call, t.Promise)
	case command.Push:
		if c.Direct {
			g.TransferSnapshot(instruction.Send, t.Snapshot, c.Peer, c.Box)
		} else {
			g.Transfers.Push(c.Buffer, c.Peer, c.Box)
		}
	case command.Await:
		if c.Direct {
			g.TransferSnapshot(instruction.Receive, t.Snapshot, c.Peer, c.Box)
		} else {
			g.Transfers.Await(c.Buffer, c.Peer, c.Box)
		}
	case command.Reduce:
		g.Reduce(c.Buffer, t.Call.Operands[c.Slot].Reducer)
	case command.Gather:
		g.Gather(&t.Call, &t.Call.Exchanges[c.Slot])
	case command.Scatter:
		g.Transfers.Scatter(&t.Call, &t.Call.Exchanges[c.Slot])
	case command.Capture:
		g.Capture(t.Snapshot, c.Box)
	case command.Assign:
		g.Assign(c.Buffer, t.Reducer)
	case command.Fence:
		g.AddFence(t.Snapshot)
	case command.Release:
		g.Release(c.Buffer)
	case command.Horizon:
		g.AddHorizon()
	case command.Epoch:
		g.AddEpoch(t.Promise)
	}
}
