package runtime

import (
	"errors"
	"fmt"
	"sync"

	"github.com/skein/skein/collective"
	"github.com/skein/skein/internal/comm"
	"github.com/skein/skein/internal/kernel"
)

// internalGroup is the group of Skein's own collective operations.
const internalGroup = 0

// Group is a sequence of collective tasks with message channels of its own.
type Group struct {
	// Object orders the tasks.
	Object *kernel.Handle
	queue  *Queue
	id     int
	// getMPIHandle returns the group's MPI communicator, which it creates on the first call.
	getMPIHandle func() (int, error)
}

// NewGroup creates a group in q.
func NewGroup(q *Queue, pc uintptr) *Group {
	g := &Group{Object: NewObject(q, pc), queue: q}
	q.mustRunStep(pc, func() error {
		q.lastGroupID++
		g.id = q.lastGroupID
		if g.id >= collective.MaxGroups {
			return fmt.Errorf("a run can have %d groups; reuse some", collective.MaxGroups-2)
		}
		return nil
	})
	g.getMPIHandle = sync.OnceValues(func() (int, error) {
		if duplicator, ok := q.communicator.(comm.Duplicator); ok {
			return duplicator.Duplicate(g.id)
		}
		return 0, errors.New("there is no MPI communicator; start the program with mpirun")
	})
	return g
}

// Run calls body with the group's communicator, within a chunk of a closure.
func (g *Group) Run(chunk *kernel.Chunk, body func(*collective.Comm) error) error {
	return collective.Run(chunk.Context, g.queue.executor, g.queue.topology, g.id, g.getMPIHandle, body)
}
