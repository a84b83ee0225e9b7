package gpu

import (
	"cmp"
	"time"

	"github.com/rs/zerolog"

	"github.com/skein/skein/backend"
	"github.com/skein/skein/backend/internal/launchopt"
	"github.com/skein/skein/internal/kernel"
)

const (
	// windowSize is the number of pending operations that the planners see.
	// Most short loop periods divide it, so consecutive windows match the same graph.
	windowSize = 24
	// With maxInFlightCount incomplete batches, a full window stays pending too, so a compilation can finish first.
	maxInFlightCount = 64
	// A graph of fewer launches does not reduce the launch overhead.
	minGraphLaunchCount = 4
	// maxItemsPerNanosecond is an upper bound on the throughput of a GPU.
	maxItemsPerNanosecond = 256
)

// launchWindow buffers OnDevice operations while the device is busy, and then enqueues them fused, tiled or as graphs.
type launchWindow struct {
	device  *Device
	config  Config
	pending backend.Queue[*backend.Operation]
	// peek is the method value of peekOperation, which would otherwise be allocated at each use.
	peek        launchopt.PeekFunc
	delay       launchopt.BatchDelay
	lastFaultID int

	// fuser, tiler and graphs are nil if disabled.
	fuser      *launchopt.Fuser
	tiler      *launchopt.OverlappedTiler
	graphs     GraphCache
	thresholds backend.Thresholds
	remarks    launchopt.Remarks
	groups     [windowSize]launchopt.LaunchGroup
}

func (w *launchWindow) initialise(device *Device, config Config) {
	w.device = device
	w.config = config
	w.peek = w.peekOperation
}

func (w *launchWindow) enableOptimisations(options backend.Optimisations, log zerolog.Logger) {
	w.remarks.Log = log
	w.thresholds = options.Thresholds
	w.thresholds.MinTiledItemCount = cmp.Or(w.thresholds.MinTiledItemCount, defaultMinTiledItemCount)
	config := launchopt.Config{
		Compile:              w.device.CompileOptimised,
		CompileDelay:         w.config.CompileDelay,
		CompileSynchronously: options.Thresholds.CompileSynchronously,
		Log:                  log,
	}
	if options.Fusion {
		w.fuser = launchopt.NewFuser(config)
	}
	if options.Tiling && !options.HasMemoryLimit {
		w.tiler = launchopt.NewOverlappedTiler(config)
	}
	if options.Replay && w.config.NewGraphCache != nil {
		w.graphs = w.config.NewGraphCache(func(first, launch *kernel.Launch, reason string) {
			w.remarks.LogMissed(launchopt.GraphCapture, first, launch, launchopt.RejectReason(reason))
		})
	}
}

// peekOperation is the launchopt.PeekFunc of the first windowSize pending operations.
func (w *launchWindow) peekOperation(queueIndex int) *backend.Operation {
	offset := queueIndex - w.pending.PoppedCount
	if offset >= min(w.pending.Len(), windowSize) {
		return nil
	}
	return *w.pending.At(offset)
}

// flush enqueues the pending operations that are due on s. It reports
// whether it is delaying a launch even though the device may become idle.
func (w *launchWindow) flush(s *stream) (isDelaying bool) {
	for w.pending.Len() > 0 {
		inFlightCount := s.countInFlight()
		if !w.shouldFlush(inFlightCount) {
			return inFlightCount < w.config.MinInFlightCount
		}
		if (*w.pending.At(0)).Launch == nil {
			s.enqueueBatch(w.device.batches.wrapOperation(w.pending.Pop()))
		} else if batch := w.takeTiledBatch(); batch != nil {
			s.enqueueBatch(batch)
		} else {
			w.enqueueGroups(s)
		}
	}
	return false
}

func (w *launchWindow) shouldFlush(inFlightCount int) bool {
	if inFlightCount >= maxInFlightCount {
		return false
	}
	if w.pending.Len() >= windowSize {
		return true
	}
	for i := range w.pending.Len() {
		if operation := *w.pending.At(i); operation.HasExternalConsumer || operation.Launch == nil {
			return true
		}
	}
	if inFlightCount >= w.config.MinInFlightCount {
		return false
	}
	minDuration := time.Duration((*w.pending.At(0)).Launch.Chunk.Volume() / maxItemsPerNanosecond)
	return !w.delay.ShouldWaitForLaunches(w.pending.Len(), minDuration)
}

// enqueueGroups enqueues at least the first pending launch on s.
func (w *launchWindow) enqueueGroups(s *stream) {
	groups, graphLength := w.planGroups()
	if graphLength >= minGraphLaunchCount && w.graphs.SelectGraph() {
		s.enqueueBatch(w.takeGraphBatch(groups[:graphLength]))
		groups = groups[graphLength:]
	}
	for i := range groups {
		s.enqueueBatch(w.takeLaunchBatch(&groups[i]))
	}
}

// planGroups fuses the first pending launches into one or more groups.
// The first graphLength groups are the current sequence of w.graphs.
func (w *launchWindow) planGroups() (groups []launchopt.LaunchGroup, graphLength int) {
	isGraphPossible := w.graphs != nil && w.pending.Len() >= minGraphLaunchCount
	if isGraphPossible {
		w.graphs.BeginSequence()
	}
	queueIndex := w.pending.PoppedCount
	for operation := w.peek(queueIndex); operation != nil && operation.Launch != nil; operation = w.peek(queueIndex) {
		group := &w.groups[graphLength]
		w.fuser.PlanGroup(group, queueIndex, w.peek)
		if !isGraphPossible || !w.graphs.AppendLaunch(w.groups[0].Launch, group.Launch) {
			return w.groups[:graphLength+1], graphLength
		}
		graphLength++
		queueIndex += len(group.Sources)
		if w.peek(queueIndex - 1).HasExternalConsumer {
			break
		}
	}
	return w.groups[:graphLength], graphLength
}

func (w *launchWindow) takeLaunchBatch(group *launchopt.LaunchGroup) *Batch {
	batch := w.device.batches.acquireBatch(LaunchBatch)
	w.lastFaultID++
	batch.FaultID = w.lastFaultID
	batch.Variant = group.Variant
	batch.Launches = append(batch.Launches, group.DetachLaunch(&batch.fusedLaunch))
	w.moveGroup(batch, group)
	return batch
}

func (w *launchWindow) takeGraphBatch(groups []launchopt.LaunchGroup) *Batch {
	batch := w.device.batches.acquireBatch(GraphBatch)
	batch.Variant = groups[0].Variant
	for i := range groups {
		batch.Launches = append(batch.Launches, groups[i].Launch)
		w.moveGroup(batch, &groups[i])
	}
	w.device.Graphed.Add(int64(len(batch.Operations)))
	return batch
}

// moveGroup moves the pending operations that group replaces to batch, and counts them if they are fused.
func (w *launchWindow) moveGroup(batch *Batch, group *launchopt.LaunchGroup) {
	count := len(group.Sources)
	if count > 1 {
		w.device.Fused.Add(int64(count))
	}
	w.moveOperations(batch, count)
}

func (w *launchWindow) moveOperations(batch *Batch, count int) {
	for range count {
		batch.appendOperation(w.pending.Pop())
	}
}
