package host

import (
	"cmp"
	"time"

	"github.com/rs/zerolog"

	"github.com/skein/skein/backend"
	"github.com/skein/skein/backend/internal/launchopt"
	"github.com/skein/skein/internal/grid"
	"github.com/skein/skein/internal/kernel"
)

// StepRunner runs boxes of the steps of a temporal tiling.
type StepRunner interface {
	// LoadStep makes launch, which has no reductions, the step at stepIndex. It reports whether it succeeded.
	LoadStep(stepIndex int, launch *kernel.Launch) bool
	// RunBox runs items of the step at stepIndex. Workers call it concurrently.
	RunBox(workerIndex, stepIndex int, items grid.Box) error
}

const (
	maxStepCount = 64
	// A call of maxTileItemCount items fits the private caches, and amortises the call overhead.
	maxTileItemCount = 32 << 10
	// For shorter launches, planning the tiles and keeping the workers awake costs more than tiling saves.
	defaultMinTiledDuration = 5 * time.Microsecond
	// A kernel with a higher cost per item is compute-bound.
	defaultMaxTiledItemNanoseconds = 8
)

var defaultMinTileSize = grid.Point{16, 16, 1024}

// Optimiser fuses and tiles the queued launches of one device.
type Optimiser struct {
	// Fuser is nil if fusion is disabled.
	Fuser *launchopt.Fuser

	// stepRunner is nil if tiling is disabled.
	stepRunner StepRunner
	tiling     launchopt.SplitTiling
	remarks    launchopt.Remarks
	counters   *backend.OptimisationCounters
	thresholds backend.Thresholds
	// groups has the launches of each step.
	groups []launchopt.LaunchGroup
	// untiledOperation wraps groups[0].Launch if that runs untiled.
	untiledOperation backend.Operation
}

// NewOptimiser returns an optimiser with fusion and tiling disabled.
func NewOptimiser(
	counters *backend.OptimisationCounters, thresholds backend.Thresholds, log zerolog.Logger,
) *Optimiser {
	thresholds.MinTiledDuration = cmp.Or(thresholds.MinTiledDuration, defaultMinTiledDuration)
	thresholds.MaxTiledItemNanoseconds = cmp.Or(thresholds.MaxTiledItemNanoseconds, defaultMaxTiledItemNanoseconds)
	return &Optimiser{
		remarks:    launchopt.Remarks{Log: log},
		counters:   counters,
		thresholds: thresholds,
		groups:     make([]launchopt.LaunchGroup, maxStepCount),
	}
}

// EnableTiling tiles launches for workerCount workers that have cacheBytes of cache each.
func (o *Optimiser) EnableTiling(stepRunner StepRunner, workerCount, cacheBytes int) {
	o.stepRunner = stepRunner
	o.tiling.CacheModel = launchopt.CacheModel{
		WorkerCount: workerCount,
		CacheBytes:  cmp.Or(o.thresholds.CacheBytes, cacheBytes),
		MinTileSize: cmp.Or(o.thresholds.MinTileSize, defaultMinTileSize),
	}
}

// Close cancels any running compilation. o may be nil.
func (o *Optimiser) Close() {
	if o != nil {
		o.Fuser.Close()
	}
}

// addStep appends group, whose kernel has cost, to o.tiling.
func (o *Optimiser) addStep(group *launchopt.LaunchGroup, cost *costModel) launchopt.RejectReason {
	if cost.itemNanoseconds > o.thresholds.MaxTiledItemNanoseconds {
		return "the estimated time per item is too long for the kernel to be memory-bound"
	}
	if !o.stepRunner.LoadStep(o.tiling.StepCount(), group.Launch) {
		return "the kernel is not compiled"
	}
	itemsPerTimeSlice := int(float64(timeSlice) / cost.itemNanoseconds)
	tileItemCount := cmp.Or(o.thresholds.TileItemCount, min(maxTileItemCount, itemsPerTimeSlice))
	return o.tiling.AddStep(tileItemCount, group.Sources...)
}

// shouldWaitForLaunches reports whether the first launch should be delayed because the queue is still growing.
func (p *Pool) shouldWaitForLaunches() bool {
	first := p.queue.At(0)
	length := p.queue.Len()
	if first.optimiser == nil || length >= maxStepCount {
		return false
	}
	if first.operation.HasExternalConsumer || p.queue.At(length-1).operation.HasExternalConsumer {
		return false
	}
	launch := first.operation.Launch
	serialDuration := p.getCostModel(launch.Variant).estimateDuration(launch.Chunk.Volume())
	return p.delay.ShouldWaitForLaunches(length, serialDuration/time.Duration(p.WorkerCount()))
}

// optimiseLaunches starts a tiled batch of the first launches if it can.
// Otherwise it returns the launch that replaces the first p.groupSize launches.
func (p *Pool) optimiseLaunches(o *Optimiser) *backend.Operation {
	// A failure leaves the later launches of a group incomplete, so their sequence numbers must not decrease.
	peek := func(queueIndex int) *backend.Operation {
		offset := queueIndex - p.queue.PoppedCount
		if offset >= p.queue.Len() {
			return nil
		}
		entry := p.queue.At(offset)
		if entry.optimiser != o ||
			offset > 0 && entry.operation.SequenceNumber < p.queue.At(offset-1).operation.SequenceNumber {
			return nil
		}
		return entry.operation
	}
	first := &o.groups[0]
	o.Fuser.PlanGroup(first, p.queue.PoppedCount, peek)
	p.groupSize = len(first.Sources)
	o.untiledOperation.Launch = first.Launch
	if o.stepRunner != nil &&
		p.getCostModel(first.Variant).estimateDuration(first.Chunk.Volume()) >= o.thresholds.MinTiledDuration {
		p.planTiledBatch(o, peek)
	}
	if !p.batch.isActive && p.groupSize > 1 {
		o.counters.Fused.Add(int64(p.groupSize))
	}
	return &o.untiledOperation
}

// planTiledBatch adds steps from o.groups[0] on until one is rejected. It starts the batch if it has at least two.
func (p *Pool) planTiledBatch(o *Optimiser, peek launchopt.PeekFunc) {
	b := &p.batch
	b.stepCosts = b.stepCosts[:0]
	o.tiling.Reset()
	queueIndex := p.queue.PoppedCount
	for stepIndex := range maxStepCount {
		group := &o.groups[stepIndex]
		if stepIndex > 0 {
			operation := peek(queueIndex)
			if operation == nil {
				break
			}
			if peek(queueIndex - 1).HasExternalConsumer {
				o.remarks.LogMissed(launchopt.TemporalTiling, o.groups[0].Launch, operation.Launch,
					"a message, a reduction or a fence depends on the previous launch")
				break
			}
			o.Fuser.PlanGroup(group, queueIndex, peek)
		}
		cost := p.getCostModel(group.Variant)
		if reason := o.addStep(group, cost); reason != "" {
			o.remarks.LogMissed(launchopt.TemporalTiling, o.groups[0].Launch, group.Launch, reason)
			break
		}
		b.stepCosts = append(b.stepCosts, cost)
		queueIndex += len(group.Sources)
	}
	if len(b.stepCosts) > 1 {
		p.groupSize = queueIndex - p.queue.PoppedCount
		p.startTiledBatch(o)
	}
}
