package gpu

import (
	"time"

	"github.com/skein/skein/backend"
	"github.com/skein/skein/internal/kernel"
)

// BatchKind selects which fields of a Batch a Queue must execute.
type BatchKind uint8

const (
	// CopyBatch executes the copy or fill Operations[0].
	CopyBatch BatchKind = iota
	// NativeBatch calls Operations[0].Native.
	NativeBatch
	// LaunchBatch executes Launches in order.
	LaunchBatch
	// TiledBatch launches Variant once for each of TiledLaunches.
	TiledBatch
	// GraphBatch executes Launches as the graph that GraphCache.SelectGraph has selected.
	// They are valid only during Enqueue.
	GraphBatch
)

// Batch is one or more consecutive operations of a stream that a Queue executes and completes together.
type Batch struct {
	Kind       BatchKind
	Operations []*backend.Operation
	// Variant should be loaded before the timing starts. It is nil for a copy or a native call.
	Variant       *kernel.Variant
	Launches      []*kernel.Launch
	TiledLaunches [2]TiledLaunch
	// FaultID identifies the batch's kernel in the FaultRecord. It is NoFaultID if no kernel can fail.
	FaultID int
	// IsTimed requests Timing.
	IsTimed bool

	Timing backend.Timing
	Err    error

	// sample, if not nil, receives Timing for the autotuner.
	sample *backend.Timing
	// fusedLaunch is the storage of Launches[0] if that is fused.
	fusedLaunch kernel.Launch
}

// IsAutotuningSample reports whether only the autotuner reads b.Timing. It uses only the duration.
func (b *Batch) IsAutotuningSample() bool { return b.sample != nil }

// appendOperation adds operation. The batch is timed if its first operation is.
func (b *Batch) appendOperation(operation *backend.Operation) {
	if len(b.Operations) == 0 {
		b.IsTimed = operation.Timing != nil
	}
	b.Operations = append(b.Operations, operation)
}

// distributeTiming divides b.Timing evenly among b.Operations.
func (b *Batch) distributeTiming() {
	if b.sample != nil {
		*b.sample = b.Timing
	}
	duration := b.Timing.Duration()
	startTime := b.Timing.StartTime
	for i, operation := range b.Operations {
		endTime := b.Timing.StartTime.Add(duration * time.Duration(i+1) / time.Duration(len(b.Operations)))
		if operation.Timing != nil {
			*operation.Timing = backend.Timing{StartTime: startTime, EndTime: endTime}
		}
		startTime = endTime
	}
}

// batchPool reuses batches and their slices, so that the launch path does not allocate.
type batchPool struct{ freeList []*Batch }

func (p *batchPool) acquireBatch(kind BatchKind) *Batch {
	var batch *Batch
	if last := len(p.freeList) - 1; last >= 0 {
		batch = p.freeList[last]
		p.freeList = p.freeList[:last]
	} else {
		batch = &Batch{}
	}
	batch.Kind = kind
	batch.FaultID = NoFaultID
	return batch
}

// wrapOperation returns the batch of a copy or a native call.
func (p *batchPool) wrapOperation(operation *backend.Operation) *Batch {
	kind := CopyBatch
	if operation.Native != nil {
		kind = NativeBatch
	}
	batch := p.acquireBatch(kind)
	batch.appendOperation(operation)
	return batch
}

func (p *batchPool) releaseBatch(batch *Batch) {
	clear(batch.Operations)
	clear(batch.Launches)
	batch.Operations = batch.Operations[:0]
	batch.Launches = batch.Launches[:0]
	batch.Variant = nil
	batch.Err = nil
	batch.sample = nil
	p.freeList = append(p.freeList, batch)
}
