package submit

import (
	"cmp"
	"encoding/binary"
	"fmt"

	"github.com/skein/skein/collective"
	"github.com/skein/skein/instruction"
	"github.com/skein/skein/internal/compiler/access"
	"github.com/skein/skein/internal/grid"
	"github.com/skein/skein/internal/kernel"
	"github.com/skein/skein/runtime/internal/buffer"
	"github.com/skein/skein/runtime/internal/inspector"
	"github.com/skein/skein/runtime/taskspec"
	"github.com/skein/skein/scheduler/task"
)

const maxClosureAccesses = 64

// BuildClosureTask builds the task that runs c on each chunk of its items.
func (s *Submitter) BuildClosureTask(
	origin instruction.Origin, c taskspec.Closure, hints *taskspec.Hints,
) (*task.Task, *inspector.Request, error) {
	return s.buildClosureTask(origin, c, hints, func(i int) (*buffer.Record, error) {
		return s.ResolveHandle(hints.Access[i].Handle)
	})
}

// RunCollective calls body with a communicator, within a chunk of a host task.
type RunCollective func(chunk *kernel.Chunk, body func(*collective.Comm) error) error

// BuildRequestTask builds the host task that executes request on every rank.
func (s *Submitter) BuildRequestTask(
	origin instruction.Origin, request *inspector.Request, runCollective RunCollective,
) (*task.Task, error) {
	hints := &taskspec.Hints{Name: request.Name}
	for _, read := range request.Reads {
		getRegion := func(ranks grid.Box) []grid.Box { return read.GetRegion(ranks.Min[2]) }
		getMapper := func(int, grid.Box) (access.Mapper, error) {
			return access.Mapper{Kind: access.Function, Func: getRegion}, nil
		}
		hints.Access = append(hints.Access, &taskspec.Access{Mapper: getMapper})
	}
	closure := taskspec.NewPerRankClosure(s.Topology.Ranks, func(chunk *kernel.Chunk) error {
		arrays := make([]*grid.Array, len(chunk.Windows))
		for i, window := range chunk.Windows {
			arrays[i] = window.Array
		}
		return runCollective(chunk, func(c *collective.Comm) error { return request.Run(c, arrays) })
	}, hints)
	// A closure without weights makes no request of its own.
	t, _, err := s.buildClosureTask(origin, closure, hints, func(i int) (*buffer.Record, error) {
		return request.Reads[i].Buffer, nil
	})
	return t, err
}

// buildClosureTask calls getBuffer with the index of each access in hints.
func (s *Submitter) buildClosureTask(
	origin instruction.Origin, c taskspec.Closure, hints *taskspec.Hints, getBuffer func(int) (*buffer.Record, error),
) (*task.Task, *inspector.Request, error) {
	b := &s.closures
	b.summary = access.HostSummary
	t, request, err := s.beginTask(origin, b, c.Dims, c.Items, hints)
	if t == nil {
		return nil, request, err
	}
	defer func() { clear(b.Buffers) }()
	if err := s.Topology.CheckRank(hints.Policy.FirstRank); err != nil {
		return nil, nil, err
	}
	if len(hints.Access) > maxClosureAccesses {
		return nil, nil, fmt.Errorf("a task can declare up to %d accesses; split it", maxClosureAccesses)
	}
	t.Call.HostFunc = c.Run
	t.Call.Native = c.Native
	t.Call.Name = cmp.Or(hints.Name, "native task")
	if !c.Native {
		t.Call.Name = cmp.Or(hints.Name, "host task")
		b.Parameters.Policy.Devices = 1
	}
	for i, a := range hints.Access {
		record, err := getBuffer(i)
		if err != nil {
			return nil, nil, fmt.Errorf("the buffer of an access %w", err)
		}
		b.addOperand(&t.Call, record, nil)
		if err := b.declareAccess(a, i, a.Mode); err != nil {
			return nil, nil, err
		}
	}
	for _, effect := range hints.Effects {
		object, err := s.ResolveHandle(effect)
		if err != nil {
			return nil, nil, fmt.Errorf("a host object or group %w", err)
		}
		t.Call.Effects = append(t.Call.Effects, object.ID)
	}
	b.Signature = append(b.Signature[:0], byte(b.Parameters.Policy.Devices), byte(c.Dims))
	if c.Native {
		b.Signature = append(b.Signature, "native"...)
		// The element sizes determine whether the buffers fit on a device.
		for _, record := range b.Buffers {
			b.Signature = binary.AppendUvarint(b.Signature, uint64(record.ElementSize))
		}
	}
	return s.finishTask(origin.Step, b, t, func() (*access.LaunchAnalysis, *kernel.Variant, error) {
		analysis, err := access.HostSummary.AnalyzeLaunch(&b.Parameters)
		if err != nil {
			return nil, nil, err
		}
		// A kernel with overlapping writes can run unsplit, but a closure would observe the different chunk.
		return analysis, nil, analysis.CheckDisjointWrites(&b.Parameters, c.Dims)
	})
}
