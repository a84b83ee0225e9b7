package host

import (
	"sync"
	"sync/atomic"
	"time"

	"github.com/skein/skein/backend/internal/launchopt"
	"github.com/skein/skein/internal/grid"
)

// Call overhead dominates a box that takes less than minSampleNanoseconds, so it is not a cost sample.
const minSampleNanoseconds = 500

// tiledBatch is the state of the launches that run as one split tiling.
// Each phase is one job of the worker pool, with one block for each region.
//
// If a step fails, the steps before it still complete. Their inputs have
// not been overwritten, because the tiling preserves all dependences.
type tiledBatch struct {
	isActive  bool
	optimiser *Optimiser
	stepCosts []*costModel
	nextPhase int
	regions   []launchopt.Region
	cursors   []regionCursor // by worker index

	// validStepCount is the number of steps before the first failed step, whose error is err.
	validStepCount atomic.Int64
	mutex          sync.Mutex
	err            error
}

// regionCursor is a worker's position in its current region.
type regionCursor struct {
	callIndex int
	_         [cacheLineBytes]byte
}

// startTiledBatch starts the first phase of optimiser.tiling.
func (p *Pool) startTiledBatch(optimiser *Optimiser) {
	b := &p.batch
	if b.cursors == nil {
		b.cursors = make([]regionCursor, p.WorkerCount())
	}
	optimiser.tiling.BuildPhases()
	b.isActive = true
	b.optimiser = optimiser
	b.nextPhase = 0
	b.err = nil
	b.validStepCount.Store(int64(len(b.stepCosts)))
	p.isJobRunning = true
	if p.queue.At(0).operation.Timing != nil {
		p.startTime = time.Now()
	}
	p.startNextPhase()
}

// startNextPhase returns false if no phase remains.
func (p *Pool) startNextPhase() bool {
	b := &p.batch
	phases := &b.optimiser.tiling.Phases
	if b.nextPhase == len(phases) || len(phases[b.nextPhase]) == 0 {
		return false
	}
	b.regions = phases[b.nextPhase]
	b.nextPhase++
	p.workerPool.startJob(len(b.regions), 1)
	return true
}

func (p *Pool) endTiledBatch() {
	b := &p.batch
	b.isActive = false
	p.groupErr = b.err
	counters := b.optimiser.counters
	counters.Tiled.Add(int64(p.groupSize))
	for stepIndex := range b.stepCosts {
		launchCount := len(b.optimiser.groups[stepIndex].Sources)
		if launchCount > 1 {
			counters.Fused.Add(int64(launchCount))
		}
		if int64(stepIndex) < b.validStepCount.Load() {
			p.succeededCount += launchCount
		}
	}
}

// runRegion continues the region at regionIndex for one time slice. It returns errPaused if calls remain.
func (b *tiledBatch) runRegion(workerIndex, regionIndex int, w *worker) error {
	region := &b.regions[regionIndex]
	cursor := &b.cursors[workerIndex]
	startTime := time.Since(epoch)
	now := startTime
	runBox := func(stepIndex int, box grid.Box) {
		if int64(stepIndex) >= b.validStepCount.Load() {
			return
		}
		if err := b.optimiser.stepRunner.RunBox(workerIndex, stepIndex, box); err != nil {
			b.recordFailure(stepIndex, err)
		}
		previousTime := now
		now = time.Since(epoch)
		itemCount := float64(box.Volume())
		if workerIndex == 0 && itemCount*b.stepCosts[stepIndex].itemNanoseconds > minSampleNanoseconds {
			b.stepCosts[stepIndex].recordSample(now-previousTime, itemCount)
		}
	}
	for ; cursor.callIndex < region.CallCount; cursor.callIndex++ {
		if now-startTime > timeSlice {
			w.yieldIfDue(now)
			return errPaused
		}
		b.optimiser.tiling.VisitCall(region, cursor.callIndex, runBox)
	}
	cursor.callIndex = 0
	w.yieldIfDue(now)
	return nil
}

// recordFailure stores err unless the step at stepIndex, or an earlier one, has already failed.
func (b *tiledBatch) recordFailure(stepIndex int, err error) {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	if int64(stepIndex) < b.validStepCount.Load() {
		b.validStepCount.Store(int64(stepIndex))
		b.err = err
	}
}
