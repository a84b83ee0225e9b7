package gpu

import (
	"unsafe"

	"github.com/skein/skein/backend/internal/autotune"
	"github.com/skein/skein/backend/internal/launchopt"
	"github.com/skein/skein/internal/grid"
)

// The data of smaller launches fits in the GPU's cache, and launch overhead dominates their run time.
const defaultMinTiledItemCount = 1 << 22

// takeTiledBatch removes the first pending launches as a temporally tiled batch, or returns nil. Whether tiling
// is faster depends on the kernel and the GPU, so the first batches of each kernel are autotuning samples.
func (w *launchWindow) takeTiledBatch() *Batch {
	first := *w.pending.At(0)
	if w.tiler == nil || first.Timing != nil || first.Launch.Chunk.Volume() < w.thresholds.MinTiledItemCount {
		return nil
	}
	plan := w.tiler.FindPlan(w.pending.PoppedCount, w.peek)
	if plan == nil || !w.shouldRunPlan(plan) {
		return nil
	}
	scratchAddresses, ok := w.reserveScratchArrays(plan)
	if !ok {
		w.remarks.LogMissed(launchopt.TemporalTiling, first.Launch, first.Launch,
			"scratch copies of the written buffers exceed half of the free device memory")
		return nil
	}

	batch := w.device.batches.acquireBatch(TiledBatch)
	batch.Variant = plan.Launches[0].Variant
	w.moveOperations(batch, len(plan.Sources))
	isBaseline := false
	if plan.Trial.NeedsSample() {
		batch.IsTimed = true
		batch.sample, isBaseline = plan.Trial.StartSample()
	}
	if isBaseline {
		batch.Kind = LaunchBatch
		batch.Launches = append(batch.Launches, plan.Sources...)
		return batch
	}
	packTiledLaunches(&batch.TiledLaunches, plan, scratchAddresses, w.device.Faults)
	w.device.Tiled.Add(int64(len(plan.Sources)))
	return batch
}

// shouldRunPlan reports whether plan needs another autotuning sample, or has measured faster than its baseline.
func (w *launchWindow) shouldRunPlan(plan *launchopt.PingPongPlan) bool {
	if plan.Trial.NeedsSample() || w.thresholds.IgnoreAutotuning {
		return true
	}
	result := plan.Trial.ComputeResult()
	if result == autotune.UseBaseline {
		w.remarks.LogMissed(launchopt.TemporalTiling, plan.Sources[0], plan.Sources[1],
			"the tiled kernel measured slower than the separate launches")
	}
	return result == autotune.UseCandidate
}

// reserveScratchArrays returns the address of a scratch copy of each array that plan writes.
func (w *launchWindow) reserveScratchArrays(
	plan *launchopt.PingPongPlan,
) (addresses map[*grid.Array]unsafe.Pointer, ok bool) {
	const alignment = 256
	getAlignedBytes := func(array *grid.Array) int { return grid.CeilDiv(array.Bytes(), alignment) * alignment }
	totalBytes := 0
	for array := range plan.WrittenBoxes {
		totalBytes += getAlignedBytes(array)
	}
	scratch, ok := w.device.Scratch.tryReserve(totalBytes)
	if !ok {
		return nil, false
	}
	addresses = map[*grid.Array]unsafe.Pointer{}
	offset := 0
	for array := range plan.WrittenBoxes {
		addresses[array] = unsafe.Add(scratch, offset)
		offset += getAlignedBytes(array)
	}
	return addresses, true
}
