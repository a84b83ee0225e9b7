// Package transfer generates messages: tags, segmentation, staging and ghost exchange.
package transfer

import (
	"github.com/skein/skein/instruction"
	"github.com/skein/skein/instruction/internal/builder"
	"github.com/skein/skein/instruction/internal/memory"
	"github.com/skein/skein/internal/grid"
	"github.com/skein/skein/internal/grid/depend"
	"github.com/skein/skein/internal/kernel"
	"github.com/skein/skein/internal/submission"
)

// Manager generates the messages and ghost exchanges of one rank.
type Manager struct {
	*builder.Builder
	Memory   *memory.Manager
	channels map[channelKey]*channel
	// exchanges lists, by buffer ID, the exchange buffers that are released with that buffer.
	exchanges map[kernel.BufferID][]*exchangeBuffers
}

// NewManager returns a manager that allocates from memories. It limits the configured tag count to maxTags.
func NewManager(memories *memory.Manager) *Manager {
	memories.Tags = min(memories.Tags, maxTags)
	return &Manager{
		Builder:   memories.Builder,
		Memory:    memories,
		channels:  map[channelKey]*channel{},
		exchanges: map[kernel.BufferID][]*exchangeBuffers{},
	}
}

// channel is the messages in one direction between this rank and a peer. Both ends generate them in the same order,
// so a count serves as the tag.
type channel struct {
	count int
	// recent has the latest messages that may be unfinished.
	recent []depend.ID
}

// maxTags is small so that a loop reuses its tags soon, which allows persistent requests.
const maxTags = 64

type channelKey struct {
	peer int
	kind instruction.Kind
}

// AddMessage adds a Send or Receive of box in a, which the communicator must be able to access.
func (manager *Manager) AddMessage(kind instruction.Kind, a *submission.TrackedAllocation, peer int, box grid.Box) {
	in := manager.Begin(kind)
	in.Peer = peer
	in.Box = box
	in.Buffer = a.BufferID
	if !manager.Graph.Disabled {
		manager.AssignTag(in)
	}
	if kind == instruction.Send {
		in.Src = a.Allocation
		manager.Graph.Read(&a.Uses, box)
	} else {
		in.Dst = a.Allocation
		manager.Graph.Write(&a.Uses, box)
	}
	manager.End(in)
}

// AssignTag gives the newest instruction the next tag of its channel.
func (manager *Manager) AssignTag(in *instruction.Instruction) {
	c := manager.channels[channelKey{in.Peer, in.Kind}]
	if c == nil {
		c = &channel{}
		manager.channels[channelKey{in.Peer, in.Kind}] = c
	}
	c.recent = manager.DropIDsBelowFloor(c.recent)
	if len(c.recent) >= manager.Tags {
		manager.Graph.AddDependency(c.recent[len(c.recent)-manager.Tags], depend.Order)
	}
	in.Tag = c.count % manager.Tags
	c.count = c.count + 1
	c.recent = append(c.recent, in.ID)
}

// ReserveForAwait reserves the allocation for an Await of box, and reports whether a new one is needed.
func (manager *Manager) ReserveForAwait(id kernel.BufferID, box grid.Box) bool {
	return manager.Memory.ReserveBox(manager.Memory.Buffers[id], manager.Memory.StagingID, box)
}

// ReserveForPush does the same for a Push.
func (manager *Manager) ReserveForPush(id kernel.BufferID, box grid.Box) bool {
	return manager.Memory.StagingID != memory.HostID && manager.ReserveForAwait(id, box)
}

// Push sends box of a buffer, which this rank has produced.
func (manager *Manager) Push(id kernel.BufferID, peer int, box grid.Box) {
	b := manager.Memory.Buffers[id]
	if manager.Memory.StagingID == memory.HostID {
		ForEachSegment(box, b.ElemSize, func(segment grid.Box) { manager.sendStaged(b, peer, segment) })
		return
	}
	src := manager.Memory.EnsureAllocation(b, manager.Memory.StagingID, box)
	manager.Memory.MakeCoherent(b, src, box)
	ForEachSegment(box, b.ElemSize, func(segment grid.Box) { manager.AddMessage(instruction.Send, src, peer, segment) })
}

// Await receives box of a buffer for the Execute that follows.
func (manager *Manager) Await(id kernel.BufferID, peer int, box grid.Box) {
	b := manager.Memory.Buffers[id]
	ForEachSegment(box, b.ElemSize, func(segment grid.Box) {
		memoryID, received := manager.receiveOnDevice(b, peer, segment)
		if !received {
			memoryID = manager.Memory.StagingID
			manager.AddMessage(instruction.Receive,
				manager.Memory.EnsureAllocation(b, manager.Memory.StagingID, box), peer, segment)
		}
		transfer := memory.PendingTransfer{Buffer: b, MemoryID: memoryID, Box: segment}
		if !received && segment != box {
			manager.Memory.StagedSegments = append(manager.Memory.StagedSegments,
				transfer)
		}
		b.Valid.Set(segment, 1<<memoryID)
		manager.Memory.PendingTransfers = append(manager.Memory.PendingTransfers,
			transfer)
	})
}
