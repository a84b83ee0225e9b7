// Package generator compiles one rank's commands to instructions. It is a plain state machine.
package generator

import (
	"github.com/skein/skein/backend"
	"github.com/skein/skein/instruction"
	"github.com/skein/skein/instruction/internal/builder"
	"github.com/skein/skein/instruction/internal/chunk"
	"github.com/skein/skein/instruction/internal/memory"
	"github.com/skein/skein/instruction/internal/outofcore"
	"github.com/skein/skein/instruction/internal/transfer"
	"github.com/skein/skein/internal/compiler/access"
	"github.com/skein/skein/internal/kernel"
	"github.com/skein/skein/internal/submission"
)

// Generator compiles a rank's commands, given as method calls, to instructions.
//
// Call the ReserveFor methods for all commands of a task, or of several tasks, before compiling them. Each
// allocation is then made once at its final size, and no message of a task depends on another.
type Generator struct {
	*builder.Builder
	*memory.Statistics
	Memory    *memory.Manager
	Transfers *transfer.Manager

	pipeline outofcore.Pipeline
	tables   tableCache
	mappings kernel.BoundedCache[*access.LaunchAnalysis, *mapping]
	// The remaining fields are scratch storage.
	usedBuffers    []*memory.BufferState
	pendingRegions []chunk.PendingRegion
	pieceRanges    [][2]int
}

// New returns a generator with no buffers for the rank that config describes.
func New(config instruction.Config) *Generator {
	output := &builder.Builder{Config: config}
	memories := memory.NewManager(output)
	memories.CreateBuffer(BarrierBuffer, barrierReducer.Size(), nil)
	return &Generator{
		Builder:    output,
		Statistics: &memories.Statistics,
		Memory:     memories,
		Transfers:  transfer.NewManager(memories),
		pipeline:   outofcore.Pipeline{Builder: output, Memory: memories},
		tables: tableCache{
			Builder:            output,
			Memory:             memories,
			tables:             map[string]*table{},
			layoutBufferCounts: map[uint64]int{},
		},
	}
}

// CreateBuffer declares the buffer id. initial, if not nil, is an allocation in Home with its contents.
func (g *Generator) CreateBuffer(id kernel.BufferID, elemSize int, initial *backend.Allocation) {
	g.Memory.CreateBuffer(id, elemSize, initial)
}

// Release frees the buffer id, its exchange buffers and its tables after their last use.
func (g *Generator) Release(id kernel.BufferID) {
	layout := g.Memory.Buffers[id].Layout
	g.Transfers.ReleaseExchanges(id)
	g.Memory.ReleaseBuffer(id)
	if layout != nil {
		g.tables.releaseLayout(layout.ID)
	}
}

// Gather fills the ghosts and accumulators of exchange for the next Execute of call.
func (g *Generator) Gather(call *kernel.Call, exchange *kernel.Exchange) {
	g.Transfers.GatherGhosts(call, exchange, g.getMapping(call).parts)
}

// GetStagingMemory returns the host-addressable memory that messages go through: that of the only device if it can
// serve, which
// saves a copy.
func (g *Generator) GetStagingMemory() backend.Device { return g.Memory.Memories[g.Memory.StagingID] }

// AddHorizon adds a horizon.
func (g *Generator) AddHorizon() { g.End(g.NewInstruction(instruction.Horizon, g.Graph.AddHorizon())) }

// AddEpoch fulfills p once all earlier instructions have finished on every rank.
func (g *Generator) AddEpoch(p *submission.Promise) {
	epoch := func(p *submission.Promise) {
		in := g.NewInstruction(instruction.Epoch, g.Graph.AddEpoch())
		in.Promise = p
		g.End(in)
	}
	if g.Ranks > 1 {
		epoch(nil)
		g.Reduce(BarrierBuffer, barrierReducer)
	}
	epoch(p)
}
