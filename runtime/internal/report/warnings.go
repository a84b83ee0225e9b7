package report

import (
	"fmt"
	"path/filepath"
	"runtime"
	"slices"
	"time"

	"github.com/rs/zerolog"

	"github.com/skein/skein/backend"
	"github.com/skein/skein/internal/compiler/access"
	"github.com/skein/skein/internal/kernel"
	"github.com/skein/skein/runtime/devices"
	"github.com/skein/skein/runtime/internal/buffer"
	"github.com/skein/skein/scheduler"
	"github.com/skein/skein/scheduler/partition"
)

// Warnings detects uses of Skein that are correct but slow.
type Warnings struct {
	reporter     *Reporter
	devices      *devices.Set
	log          zerolog.Logger
	loggedTopics map[string]bool
	// taskCount counts kernels and closures, and waitCount counts fences and epochs.
	taskCount, waitCount int64
}

// logOnce logs the first warning on topic. Only the root rank logs, since the others would repeat it.
func (w *Warnings) logOnce(topic, format string, args ...any) {
	if !w.loggedTopics[topic] && w.reporter.isRoot() {
		w.log.Warn().Msgf(format, args...)
	}
	w.loggedTopics[topic] = true
}

// CheckLaunch checks a new analysis of the task name. buffers is indexed by kernel parameter.
func (w *Warnings) CheckLaunch(
	name string,
	policy *partition.Policy,
	analysis *access.LaunchAnalysis,
	buffers []*buffer.Record,
) {
	if analysis.SerializationReason != nil && w.devices.HasGPU() {
		w.logOnce("members "+name,
			"on a GPU, one thread runs each whole group of %s, which is slow: %v", name, analysis.SerializationReason)
	}
	if analysis.Range.Volume() < 2 || policy.Ranks*policy.Devices == 1 {
		return
	}
	hasLongAxis, isSplittable := false, false
	for axis, isUnsplit := range policy.UnsplitAxes {
		hasLongAxis = hasLongAxis || !isUnsplit && analysis.Range.Len(axis) > 1
		isSplittable = isSplittable || !isUnsplit && analysis.Splittable[axis]
	}
	switch {
	case !hasLongAxis:
	case !isSplittable:
		w.logOnce("unsplit "+name, "%s runs unsplit, on one device of one rank, "+
			"since its items' writes do not fall into separate boxes; "+
			"let one index of each Set follow an index of the item, as in Set(i) or Set(i*n+j), "+
			"or pass skein.Unsplit", name)
	case len(analysis.DeviceChunks) > 0:
		for i := range analysis.Buffers {
			w.checkAccess(name, analysis, &analysis.Buffers[i], buffers[analysis.Buffers[i].Parameter])
		}
	}
}

// checkAccess warns if every chunk receives all of a buffer that is too large to be a lookup table.
func (w *Warnings) checkAccess(
	name string,
	analysis *access.LaunchAnalysis,
	use *access.BufferAccess,
	record *buffer.Record,
) {
	const maxTableBytes = 64 << 10
	if use.IsPrivatized {
		w.reporter.summary.addEstimate("the elements that " + name + " writes are planned without its data, " +
			"and what other ranks send to them is left out")
		return
	}
	load := use.FindUnboundedLoad(analysis.DeviceChunks[0].Items, record.Size)
	if load == nil {
		return
	}
	w.reporter.summary.addEstimate("the reads of " + name + " depend on data, and are planned as whole buffers")
	if record.CountBytes() > maxTableBytes && !analysis.IsInspected(load) {
		w.logOnce(fmt.Sprint("whole ", load.Pos), "%s:%d: the index of this read depends on data that no inspector "+
			"can follow, so each chunk of %s gets all of %s; if it needs less, compute the index from integers in "+
			"buffers that the kernel does not write, clamp it to a range around the item, or declare a range mapper",
			load.Pos.Filename, load.Pos.Line, name, record)
	}
}

// DrainSchedulerEvents logs and clears the reallocations, spills and replay failures that s has recorded.
func (w *Warnings) DrainSchedulerEvents(s *scheduler.Scheduler) {
	g := s.Instructions
	if len(g.Reallocations)+len(g.Spills)+len(s.ReplayFailures) == 0 {
		return
	}
	for _, event := range g.Reallocations {
		w.checkReallocation(event.Buffer, event.Count)
	}
	for _, event := range g.Spills {
		w.logSpill(event.Task, event.Buffer, event.Bytes, event.Device, event.Limit)
	}
	for _, failure := range s.ReplayFailures {
		w.log.Debug().Msgf("a loop of up to %d tasks is not replayed: %s", failure.Period, failure.Reason)
	}
	g.Reallocations = nil
	g.Spills = nil
	s.ReplayFailures = nil
}

// checkReallocation warns if the allocation of buffer id has been replaced by a larger one too often.
func (w *Warnings) checkReallocation(id kernel.BufferID, count int) {
	if count >= 8 {
		w.logOnce("reallocation", "the allocation of %s has been replaced %d times, as tasks touched more and more "+
			"of it; wait less often, set SKEIN_LOOKAHEAD=infinite, or start with a task that touches all that "+
			"will be needed", w.reporter.Names.FormatBuffer(id), count)
	}
}

// logSpill warns that task accesses byteCount bytes of buffer id in host memory, because of the limit on device.
func (w *Warnings) logSpill(task string, id kernel.BufferID, byteCount int, device string, limit int64) {
	w.logOnce("spill "+task, "%s needs %d bytes of %s at once, which do not fit with the rest under the cap of "+
		"%d bytes on %s, so it uses them in host memory; raise SKEIN_MEMORY_CAP, or use more ranks or devices",
		task, byteCount, w.reporter.Names.FormatBuffer(id), limit, device)
}

// CountTask counts a kernel or a closure.
func (w *Warnings) CountTask() { w.taskCount++ }

// CountWait counts a fence or an epoch, and warns if there is about one for each task.
func (w *Warnings) CountWait() {
	w.waitCount++
	if w.waitCount >= 500 && 10*w.waitCount > 9*w.taskCount && 10*w.waitCount < 11*w.taskCount {
		w.logOnce("waits", "the program waits after nearly every task, so nothing overlaps; "+
			"submit several steps between waits, and let kernels read results with Scalar.Get")
	}
}

// CheckStarvation warns if the executor was idle, in short intervals, for more than half of runTime.
func (w *Warnings) CheckStarvation(idleTime, runTime time.Duration) {
	if idleTime > time.Second && idleTime > runTime/2 && !w.loggedTopics["waits"] && !w.reporter.settings.IsDryRun() {
		w.logOnce("starvation", "the executor had nothing to do for %.0f%% of the run, in short pauses between "+
			"tasks; give each task more work, or move the program's own work between submissions into host tasks",
			100*idleTime.Seconds()/runTime.Seconds())
	}
}

// CheckCoreBinding warns if each rank is bound to one core, which is Open MPI's default for up to two ranks.
func (w *Warnings) CheckCoreBinding() {
	runsOnCPU := slices.ContainsFunc(w.devices.Devices, backend.Device.HostAddressable)
	if !w.devices.HasLauncher || !runsOnCPU || runtime.NumCPU() > 1 {
		return
	}
	rankCount := w.reporter.topology.HostRanks
	if cores, _ := filepath.Glob("/sys/devices/system/cpu/cpu[0-9]*"); len(cores) >= 2*rankCount {
		w.logOnce("binding", "each of this host's %d ranks is bound to one core, of %d; "+
			"to use the others, pass --bind-to none to mpirun, or --cpus-per-task to srun", rankCount, len(cores))
	}
}
