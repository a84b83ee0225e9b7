// Package report produces the graphs, trace, profile, kernel record, dry-run summary and warnings of a run.
package report

import (
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/rs/zerolog"

	"github.com/skein/skein/instruction"
	"github.com/skein/skein/internal/comm"
	"github.com/skein/skein/internal/grid"
	"github.com/skein/skein/internal/kernel"
	"github.com/skein/skein/runtime/config"
	"github.com/skein/skein/runtime/devices"
	"github.com/skein/skein/runtime/internal/buffer"
	"github.com/skein/skein/runtime/internal/report/graphs"
	"github.com/skein/skein/runtime/internal/report/trace"
	"github.com/skein/skein/scheduler/command"
	"github.com/skein/skein/scheduler/task"
)

// Reporter observes one rank. The field of each disabled report is nil.
type Reporter struct {
	Names    graphs.Names
	Warnings *Warnings

	settings *config.Settings
	topology comm.Topology
	// graphs formats instructions, and records the graphs if printsGraphs is set.
	graphs       graphs.Recorder
	printsGraphs bool
	trace        *trace.Recorder
	summary      *summary
	profile      map[string]*kernelProfile
	variants     map[*kernel.Variant]bool
	// lastTaskName belongs to the latest task that is not a horizon.
	lastTaskName string
}

type kernelProfile struct {
	launchCount int
	total       time.Duration
}

// New returns a reporter with only warnings enabled.
func New(s *config.Settings, topology comm.Topology, set *devices.Set, log zerolog.Logger) *Reporter {
	r := &Reporter{settings: s, topology: topology}
	r.graphs.Names = &r.Names
	r.graphs.Memories = slices.Insert(slices.Clone(set.Devices), 0, set.Host)
	if s.IsDryRun() {
		r.summary = &summary{peers: map[int]*peerTraffic{}}
	}
	r.Warnings = &Warnings{reporter: r, devices: set, log: log, loggedTopics: map[string]bool{}}
	return r
}

// JobOptions is the settings that rank 0 broadcasts, since a launcher may pass variables only to its own host's ranks.
type JobOptions struct {
	PrintGraphs, Trace bool
	// StartTime is the origin of the trace, in Unix nanoseconds.
	StartTime int64
}

// NewJobOptions returns the options that s selects.
func NewJobOptions(s *config.Settings) JobOptions {
	return JobOptions{PrintGraphs: s.PrintGraphs, Trace: s.TraceFile != "", StartTime: time.Now().UnixNano()}
}

// Start enables the reports that options and the settings select.
func (r *Reporter) Start(options JobOptions) {
	r.printsGraphs = options.PrintGraphs
	if options.Trace {
		r.trace = trace.New(r.topology.Rank, time.Unix(0, options.StartTime))
	}
	if r.settings.ProfileKernels {
		r.profile = map[string]*kernelProfile{}
	}
	if r.settings.RecordFile != "" && r.isRoot() {
		r.variants = map[*kernel.Variant]bool{}
	}
}

// isRoot reports whether this rank logs the job's warnings, and writes its shared files.
func (r *Reporter) isRoot() bool { return r.topology.Rank == 0 || r.settings.IsDryRun() }

// PrintsGraphs reports whether the graphs are recorded.
func (r *Reporter) PrintsGraphs() bool { return r.printsGraphs }

// HasTrace reports whether a trace is recorded.
func (r *Reporter) HasTrace() bool { return r.trace != nil }

// ObservesScheduler reports whether Task and Command must be called.
func (r *Reporter) ObservesScheduler() bool {
	return r.printsGraphs || r.summary != nil || r.trace != nil
}

// ObservesExecutor reports whether RecordCompletion must be called.
func (r *Reporter) ObservesExecutor() bool { return r.trace != nil || r.profile != nil }

// RecordBuffer records the creation of a buffer.
func (r *Reporter) RecordBuffer(id kernel.BufferID, size grid.Point) {
	r.lastTaskName = "create"
	if r.printsGraphs {
		r.Names.SetSize(id, size)
	}
}

// RecordRelease frees the name of a released buffer, unless a report may still need it.
func (r *Reporter) RecordRelease(id kernel.BufferID) {
	if !r.ObservesScheduler() {
		r.Names.Delete(id)
	}
}

// RecordVariant adds v to the kernel record.
func (r *Reporter) RecordVariant(v *kernel.Variant) {
	if r.variants != nil {
		r.variants[v] = true
	}
}

// RecordWeightedSplit lists in the summary of a dry run that the contents of prefix were not used.
func (r *Reporter) RecordWeightedSplit(prefix *buffer.Record) {
	if r.summary != nil {
		r.summary.addEstimate("splits weighted by " + prefix.String() + " are planned as even ones")
	}
}

// Task implements scheduler.Recorder.
func (r *Reporter) Task(t *task.Task) {
	if t.Kind == task.Call {
		r.lastTaskName = t.Call.Name
	} else if t.Kind != task.Horizon {
		r.lastTaskName = t.Kind.String()
	}
	if r.summary != nil {
		r.summary.taskCount++
	}
	if r.printsGraphs {
		r.graphs.RecordTask(t)
	}
}

// Command implements scheduler.Recorder.
func (r *Reporter) Command(c *command.Command) {
	if r.summary != nil {
		r.summary.commandCount++
	}
	if r.printsGraphs {
		r.graphs.RecordCommand(c)
	}
}

// RecordInstructions records a batch that is about to be passed to the executor.
func (r *Reporter) RecordInstructions(batch []*instruction.Instruction) {
	if r.printsGraphs {
		for _, in := range batch {
			r.graphs.RecordInstruction(in)
		}
	}
	if r.summary != nil {
		for _, in := range batch {
			r.summary.countInstruction(in)
		}
	}
}

// BeginScheduling returns the argument for EndScheduling. It reads the clock only if a report needs that.
func (r *Reporter) BeginScheduling() (start time.Time) {
	if r.trace != nil || r.summary != nil {
		return time.Now()
	}
	return start
}

// EndScheduling records the time that the scheduler has taken since start.
func (r *Reporter) EndScheduling(start time.Time) {
	if r.summary != nil {
		r.summary.schedulingTime += time.Since(start)
	}
	if r.trace != nil {
		r.trace.AddSpan("scheduler", false, r.lastTaskName, "", start, time.Now())
	}
}

// RecordCompletion records an instruction that has run on stream, which is empty unless a device ran it.
// It is called on the executor's goroutine, or in a dry run on the program's.
func (r *Reporter) RecordCompletion(in *instruction.Instruction, stream string) {
	if r.profile != nil && in.Kind == instruction.Launch {
		if r.profile[in.Name] == nil {
			r.profile[in.Name] = &kernelProfile{}
		}
		r.profile[in.Name].launchCount++
		r.profile[in.Name].total += in.Timing.EndTime.Sub(in.Timing.StartTime)
	}
	if r.trace == nil {
		return
	}
	track, mayOverlap := "executor", false
	switch {
	case stream != "":
		track = r.graphs.FormatMemory(in.Device) + ": " + stream
	case in.Kind == instruction.HostTask:
		track, mayOverlap = "host tasks", true
	case in.Kind == instruction.Send || in.Kind == instruction.Receive:
		track, mayOverlap = "messages", true
	}
	name := in.Kind.String()
	if in.Kind == instruction.Launch || in.Kind == instruction.HostTask {
		name = in.Name
	}
	detail := strings.Join(r.graphs.DescribeInstruction(in), ", ")
	r.trace.AddSpan(track, mayOverlap, name, detail, in.Timing.StartTime, in.Timing.EndTime)
}

// LogProfile logs the time of each kernel, regardless of log's level.
func (r *Reporter) LogProfile(log zerolog.Logger) {
	log = log.Level(zerolog.InfoLevel)
	for _, name := range slices.Sorted(maps.Keys(r.profile)) {
		p := r.profile[name]
		log.Info().Str("kernel", name).Int("launches", p.launchCount).Stringer("total", p.total).
			Stringer("mean", p.total/time.Duration(p.launchCount)).Msg("profile")
	}
}
