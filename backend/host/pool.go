package host

import (
	"time"

	"github.com/skein/skein/backend"
	"github.com/skein/skein/backend/internal/launchopt"
	"github.com/skein/skein/internal/grid"
	"github.com/skein/skein/internal/kernel"
)

// Runner executes one operation at a time, in blocks.
type Runner interface {
	// BeginOperation prepares to run operation, whose items are partitioned into blocks.
	BeginOperation(operation *backend.Operation, blocks *grid.Blocks) error
	// RunBlocks runs the blocks [firstBlock, endBlock). Workers call it concurrently, with distinct workerIndex.
	RunBlocks(workerIndex, firstBlock, endBlock int) error
	// EndOperation is called after the last RunBlocks of an operation that ran in parallel.
	EndOperation()
}

const (
	// An operation that is shorter than minParallelDuration runs on one thread.
	minParallelDuration = 3 * time.Microsecond
	// timeSlice is the target duration of one claim. Go's sysmon thread
	// does not take the processor from a cgo call that is this short.
	timeSlice = 25 * time.Microsecond
	// The block size of a transposing kernel, at which a row's cache lines are still cached for the next row.
	transposeBlockRows, transposeBlockColumns = 256, 32
	// copyByteNanoseconds is the initial cost estimate of a copy.
	copyByteNanoseconds = 0.1
)

// Pool is the stream of all devices in host memory, which share the rank's cores.
// The polling thread is worker 0. It runs one time slice for each Poll, so the
// executor progresses messages during a long kernel without a dedicated core.
type Pool struct {
	queue      backend.Queue[queueEntry]
	delay      launchopt.BatchDelay
	costModels map[*kernel.Variant]*costModel
	// launchErr is the error with the lowest sequence number, which is launchErrSequenceNumber.
	launchErr               error
	launchErrSequenceNumber int64
	// unsampledDuration estimates how long serial operations have run since the last cost sample.
	unsampledDuration time.Duration

	// The first groupSize operations of queue run together. Once they have, the
	// first succeededCount of them have succeeded, and groupErr is the error of the next.
	groupSize, succeededCount int
	groupErr                  error
	cost                      *costModel
	isJobRunning              bool
	startTime, endTime        time.Time
	workerPool                workerPool

	// Other workers read these fields only while they have joined a job.
	runner Runner
	blocks grid.Blocks
	copier copier
	batch  tiledBatch
}

type queueEntry struct {
	operation *backend.Operation
	runner    Runner
	// optimiser is nil for a copy, and for the launches of a device that has none.
	optimiser *Optimiser
}

// NewPool starts a pool of workerCount workers, including the polling thread.
// If cores is not empty, the workers are pinned to those cores round-robin.
func NewPool(workerCount int, cores ...int) *Pool {
	p := &Pool{costModels: map[*kernel.Variant]*costModel{}}
	p.workerPool.startWorkers(workerCount, cores, p.runBlocks)
	return p
}

// WorkerCount returns the number of workers.
func (p *Pool) WorkerCount() int { return len(p.workerPool.workers) }

// Close stops the workers. The queue must be empty.
func (p *Pool) Close() { p.workerPool.stopWorkers() }

// Name implements backend.Stream.
func (p *Pool) Name() string { return "cores" }

// Poll implements backend.Stream.
func (p *Pool) Poll() (backend.PollStatus, error) {
	if !p.isJobRunning && p.succeededCount == 0 && p.groupErr == nil {
		if p.shouldWaitForLaunches() {
			return backend.Running, nil
		}
		p.groupErr = p.startGroup(*p.queue.At(0))
	}
	if p.isJobRunning {
		hasRun, isComplete := p.workerPool.advanceJob()
		switch {
		case hasRun:
			return backend.Running, nil
		case !isComplete:
			return backend.Pending, nil
		case p.batch.isActive && p.startNextPhase():
			return backend.Running, nil
		}
		p.endGroup()
	}
	return backend.Complete, p.popResult()
}

// endGroup sets p.succeededCount and p.groupErr after the last parallel job of the group.
func (p *Pool) endGroup() {
	p.isJobRunning = false
	if p.batch.isActive {
		p.endTiledBatch()
		return
	}
	p.runner.EndOperation()
	if p.workerPool.firstErr.Load() != nil {
		p.groupErr = *p.workerPool.firstErr.Swap(nil)
	} else {
		p.succeededCount = p.groupSize
	}
}

// popResult removes the first operation from the queue, and returns its result.
func (p *Pool) popResult() error {
	operation := p.queue.Pop().operation
	if operation.Timing != nil {
		p.assignTiming(operation.Timing)
	}
	p.groupSize--
	if p.succeededCount > 0 {
		p.succeededCount--
		return nil
	}
	err := p.groupErr
	p.groupErr = nil
	if p.launchErr == nil || operation.SequenceNumber < p.launchErrSequenceNumber {
		p.launchErr = err
		p.launchErrSequenceNumber = operation.SequenceNumber
	}
	return err
}

// assignTiming sets timing to the first 1/groupSize of the group's remaining time interval.
func (p *Pool) assignTiming(timing *backend.Timing) {
	if p.endTime.IsZero() {
		p.endTime = time.Now()
	}
	if p.startTime.IsZero() {
		p.startTime = p.endTime
	}
	timing.StartTime = p.startTime
	timing.EndTime = p.startTime.Add(p.endTime.Sub(p.startTime) / time.Duration(p.groupSize))
	p.startTime = timing.EndTime
}

// startGroup starts first, fused or tiled with its successors if possible. A short operation completes in this call.
func (p *Pool) startGroup(first queueEntry) error {
	p.workerPool.workers[0].pinThread()
	p.groupSize = 1
	p.startTime, p.endTime = time.Time{}, time.Time{}
	operation := first.operation
	if operation.Launch == nil {
		p.cost = &p.copier.cost
		p.cost.itemNanoseconds = copyByteNanoseconds * float64(operation.Dst.ElemSize)
		return p.startOperation(first, operation, operation.Box)
	}
	if p.launchErr != nil && operation.SequenceNumber >= p.launchErrSequenceNumber {
		return p.launchErr
	}
	if first.optimiser != nil && p.queue.Len() > 1 && p.launchErr == nil {
		operation = p.optimiseLaunches(first.optimiser)
		if p.batch.isActive {
			return nil
		}
	}
	p.cost = p.getCostModel(operation.Launch.Variant)
	return p.startOperation(first, operation, operation.Launch.Chunk)
}

// startOperation partitions items into blocks, and runs operation on first.runner, serially or as a parallel job.
// operation is first.operation, or the fused launch that replaces it.
func (p *Pool) startOperation(first queueEntry, operation *backend.Operation, items grid.Box) error {
	itemCount := items.Volume()
	duration := p.cost.estimateDuration(itemCount)
	isParallel := duration >= minParallelDuration
	claimItems, blockItems := itemCount, itemCount
	if isParallel {
		claimItems, blockItems = p.cost.chooseGrainSize(itemCount, items.Len(2), p.WorkerCount())
	}
	switch {
	case operation.Launch != nil && len(operation.Launch.Partials) > 0:
		p.blocks = operation.Launch.ReductionBlocks()
	case p.cost.isTransposing && isParallel && items.Len(2) > transposeBlockColumns:
		workerRows := grid.CeilDiv(items.Len(0)*items.Len(1), p.WorkerCount())
		blockRows := grid.CeilDiv(workerRows, grid.CeilDiv(workerRows, transposeBlockRows))
		p.blocks = grid.NewBlocksWithShape(items, blockRows, transposeBlockColumns)
	default:
		p.blocks = grid.NewBlocks(items, blockItems)
	}
	p.runner = first.runner
	if err := p.runner.BeginOperation(operation, &p.blocks); err != nil {
		return err
	}
	if first.operation.Timing != nil {
		p.startTime = time.Now() // excludes any wait for the compiler
	}
	if !isParallel {
		return p.runSerially(duration)
	}
	p.isJobRunning = true
	p.workerPool.startJob(p.blocks.Count, grid.CeilDiv(claimItems, p.blocks.Rows*p.blocks.Cols))
	return nil
}

// runSerially runs all blocks on the calling thread. Two clock reads take as long as a tiny
// launch, so it samples a data-independent kernel only once in every minParallelDuration.
func (p *Pool) runSerially(estimatedDuration time.Duration) (err error) {
	const launchOverhead = 100 * time.Nanosecond
	p.unsampledDuration += estimatedDuration + launchOverhead
	if p.unsampledDuration < minParallelDuration && p.cost.isDataIndependent {
		err = p.runner.RunBlocks(0, 0, p.blocks.Count)
	} else {
		p.unsampledDuration = 0
		err = p.runBlocks(0, 0, p.blocks.Count)
	}
	if err == nil {
		p.succeededCount = p.groupSize
	}
	return err
}

func (p *Pool) getCostModel(variant *kernel.Variant) *costModel {
	if p.cost != nil && p.cost.variant == variant {
		return p.cost
	}
	model := p.costModels[variant]
	if model == nil {
		model = newCostModel(variant)
		p.costModels[variant] = model
	}
	return model
}

// runBlocks runs the blocks [firstBlock, endBlock) of the current job. Worker 0 also samples their cost.
func (p *Pool) runBlocks(workerIndex, firstBlock, endBlock int) error {
	if p.batch.isActive {
		return p.batch.runRegion(workerIndex, firstBlock, &p.workerPool.workers[workerIndex])
	}
	if workerIndex != 0 {
		return p.runner.RunBlocks(workerIndex, firstBlock, endBlock)
	}
	startTime := time.Since(epoch)
	err := p.runner.RunBlocks(0, firstBlock, endBlock)
	itemCount := float64(p.blocks.Box.Volume()) * float64(endBlock-firstBlock) / float64(p.blocks.Count)
	p.cost.recordSample(time.Since(epoch)-startTime, itemCount)
	p.workerPool.workers[0].yieldIfDue(startTime)
	return err
}
