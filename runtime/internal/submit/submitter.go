// Package submit converts a submission into a task, and caches the access analysis of each launch signature.
package submit

import (
	"errors"
	"fmt"
	"reflect"
	"slices"

	"github.com/cespare/xxhash/v2"
	"github.com/rs/zerolog"

	"github.com/skein/skein/instruction"
	"github.com/skein/skein/internal/cachecheck"
	"github.com/skein/skein/internal/comm"
	"github.com/skein/skein/internal/compiler/access"
	"github.com/skein/skein/internal/grid"
	"github.com/skein/skein/internal/kernel"
	"github.com/skein/skein/mapping"
	"github.com/skein/skein/runtime/devices"
	"github.com/skein/skein/runtime/internal/buffer"
	"github.com/skein/skein/runtime/internal/fingerprint"
	"github.com/skein/skein/runtime/internal/inspector"
	"github.com/skein/skein/runtime/internal/report"
	"github.com/skein/skein/runtime/taskspec"
	"github.com/skein/skein/scheduler"
	"github.com/skein/skein/scheduler/partition"
	"github.com/skein/skein/scheduler/task"
)

// Submitter builds the tasks of one rank. A submission with a cached signature allocates nothing.
// Its Build methods return one of a task for the caller to schedule, an inspection request, or an error.
type Submitter struct {
	Topology  comm.Topology
	Log       zerolog.Logger
	Devices   *devices.Set
	Scheduler *scheduler.Scheduler
	Inspector *inspector.Inspector
	Reporter  *report.Reporter
	// Fingerprint receives the arguments of each task.
	Fingerprint *fingerprint.Hasher
	// Mapper is nil for the default.
	Mapper mapping.Mapper
	// ResolveHandle returns the buffer of a handle, or the end of a sentence that says why the handle is invalid.
	ResolveHandle func(*kernel.Handle) (*buffer.Record, error)

	kernels  map[reflect.Type]*kernelBinder
	closures binder
}

// binder holds the current launch and the cached analyses of one kernel, or of all closures.
type binder struct {
	inspector.Launch
	summary *access.Summary
	// typeName and valueMask describe the kernel's struct for fingerprints.
	typeName  string
	valueMask []byte
	// dims and deviceKinds belong to the current launch.
	dims        int
	deviceKinds []string
	analyses    kernel.BoundedCache[string, analyzedLaunch]
	decisions   kernel.BoundedCache[string, *partition.MappingDecision]
}

type analyzedLaunch struct {
	analysis *access.LaunchAnalysis
	variant  *kernel.Variant
	// accessIndices maps each parameter to its index in the analysis, or to -1 if it is not accessed.
	accessIndices []int
	hash          int
}

// analyzeFunc analyzes a binder's current launch. The variant is nil for a closure.
type analyzeFunc func() (*access.LaunchAnalysis, *kernel.Variant, error)

// beginTask resets b to a launch with no operands, and returns its task.
func (s *Submitter) beginTask(
	origin instruction.Origin, b *binder, dims int, items grid.Box, hints *taskspec.Hints,
) (*task.Task, *inspector.Request, error) {
	if !buffer.IsWithinLimits(items, 1) {
		return nil, nil, fmt.Errorf("the range %s is too large; indices go up to ±2^48, "+
			"and a range has up to 2^58 items", items.Format(dims))
	}
	if hints.Err != nil {
		return nil, nil, hints.Err
	}
	b.dims = dims
	b.deviceKinds = hints.Kinds
	b.Buffers = b.Buffers[:0]
	p := &b.Parameters
	p.Range, p.Space = items, hints.Space
	p.AssumeNoRaces = hints.NoCollisions
	p.Policy = hints.Policy
	p.Policy.Rank, p.Policy.Ranks = s.Topology.Rank, s.Topology.Ranks
	p.Policy.Devices = len(s.Devices.Devices)
	p.Sizes = p.Sizes[:0]
	p.Layouts = p.Layouts[:0]
	p.Aliases = p.Aliases[:0]
	p.Declarations = p.Declarations[:0]
	p.InspectionResults = p.InspectionResults[:0]
	if hints.Space != nil {
		p.Policy.Weights = s.Inspector.FindSpaceWeights(hints.Space)
	}
	if hints.Prefix != nil {
		weights, request, err := s.findWeights(origin.Step, dims, items, hints)
		if request != nil || err != nil {
			return nil, request, err
		}
		p.Policy.Weights = weights
	}
	t := s.Scheduler.NewTask(task.Call, origin)
	t.Call = kernel.Call{
		Value: t.Call.Value[:0], Operands: t.Call.Operands[:0],
		Effects: t.Call.Effects[:0], Exchanges: t.Call.Exchanges[:0],
	}
	return t, nil, nil
}

// findWeights evaluates the hint WeightedBy. Nil weights mean an even split.
func (s *Submitter) findWeights(
	step int64, dims int, items grid.Box, hints *taskspec.Hints,
) (*grid.Weights, *inspector.Request, error) {
	record, err := s.ResolveHandle(hints.Prefix.Handle)
	if err != nil {
		return nil, nil, fmt.Errorf("the buffer of WeightedBy %w", err)
	}
	axis := grid.Axes - dims
	lo, hi := items.Min[axis], items.Max[axis]
	switch {
	case record.Layout != nil:
		return nil, nil, fmt.Errorf("WeightedBy takes a dense buffer, and %s is compact", record)
	case items.Empty():
		return nil, nil, nil
	case lo < 0 || hi >= record.Box.Max[2]:
		return nil, nil, fmt.Errorf("WeightedBy needs the elements %d to %d of %s, which has %d; "+
			"give it one for each index and one more", lo, hi, record, record.Box.Max[2])
	case s.Topology.Ranks*len(s.Devices.Devices) == 1 && hints.Policy.Oversubscribe < 2:
		return nil, nil, nil
	}
	s.Reporter.RecordWeightedSplit(record)
	prefix := inspector.PrefixSum{Buffer: record, ReadElement: hints.Prefix.Read, Axis: axis, Lo: lo, Hi: hi}
	weights, request := s.Inspector.FindPrefixWeights(prefix, step)
	return weights, request, nil
}

func (b *binder) addOperand(call *kernel.Call, record *buffer.Record, reducer *kernel.Reducer) {
	call.Operands = append(call.Operands, kernel.Operand{Buffer: record.ID, Size: record.Size, Reducer: reducer})
	b.Buffers = append(b.Buffers, record)
	p := &b.Parameters
	p.Sizes = append(p.Sizes, record.Size)
	p.Layouts = append(p.Layouts, record.Layout)
	p.Aliases = append(p.Aliases, slices.Index(b.Buffers, record))
}

func (b *binder) declareAccess(a *taskspec.Access, parameter int, mode access.Mode) error {
	mapper, err := a.Mapper(b.dims, b.Parameters.Range)
	if err != nil {
		return fmt.Errorf("the mapper of %s %w", b.Buffers[parameter], err)
	}
	declaration := access.Declaration{Parameter: parameter, Mode: mode, Mapper: mapper}
	b.Parameters.Declarations = append(b.Parameters.Declarations, declaration)
	return nil
}

// finishTask adds the analysis of b's launch to t. The caller has begun b's signature.
func (s *Submitter) finishTask(
	step int64, b *binder, t *task.Task, analyze analyzeFunc,
) (*task.Task, *inspector.Request, error) {
	call := &t.Call
	var isCacheable bool
	b.Signature, isCacheable = b.summary.AppendSignature(b.Signature, &b.Parameters)
	s.appendMappingKey(b, call)
	launch, err := s.findAnalysis(b, call, isCacheable, analyze)
	if err == nil && len(launch.analysis.IndirectGroups) > 0 {
		if request := s.Inspector.FindResults(&b.Launch, launch.analysis); request != nil {
			return nil, request, nil
		}
		launch, err = s.findAnalysis(b, call, isCacheable, analyze)
	}
	if err != nil {
		return nil, nil, err
	}
	call.Shape, call.Variant = launch.analysis, launch.variant
	if launch.analysis.IsIrregular {
		if request := s.Inspector.AddExchanges(&b.Launch, call); request != nil {
			return nil, request, nil
		}
	}
	for i, parameter := range call.Reductions {
		call.Operands[parameter].Reducer.UseOperator(launch.variant.Operators[i])
	}
	for parameter, index := range launch.accessIndices {
		operand := &call.Operands[parameter]
		operand.Use = index
		if index >= 0 && len(launch.analysis.Buffers[index].Write) > 0 || operand.Reducer != nil {
			b.Buffers[parameter].Version = step
		}
	}
	if s.Fingerprint.IsEnabled {
		s.hashCall(call, b, launch.hash)
	}
	return t, nil, nil
}

// findAnalysis returns the cached analysis for b's signature, and calls analyze on a miss.
func (s *Submitter) findAnalysis(
	b *binder, call *kernel.Call, isCacheable bool, analyze analyzeFunc,
) (launch analyzedLaunch, err error) {
	if cached, found := b.analyses[string(b.Signature)]; found {
		if cachecheck.Enabled.Load() {
			return cached, s.verifyAnalysis(b, call, analyze, cached)
		}
		return cached, nil
	}
	if launch.analysis, launch.variant, err = s.mapAndAnalyze(b, call, analyze); err != nil {
		if bufferErr, ok := errors.AsType[*access.BufferError](err); ok {
			err = fmt.Errorf("%s %s", b.Buffers[bufferErr.Parameter], bufferErr.Message)
		}
		return launch, err
	}
	for _, firstAlias := range b.Parameters.Aliases {
		launch.accessIndices = append(launch.accessIndices, launch.analysis.FindBuffer(firstAlias))
	}
	if s.Fingerprint.IsEnabled {
		launch.hash = hashAnalysis(b.typeName, launch.analysis)
	}
	s.Reporter.Warnings.CheckLaunch(call.Name, &b.Parameters.Policy, launch.analysis, b.Buffers)
	if isCacheable {
		b.analyses.Put(string(b.Signature), launch)
	}
	return launch, nil
}

// verifyAnalysis analyzes a launch again, and compares the result with the cached one.
func (s *Submitter) verifyAnalysis(b *binder, call *kernel.Call, analyze analyzeFunc, cached analyzedLaunch) error {
	analysis, variant, err := s.mapAndAnalyze(b, call, analyze)
	if err == nil {
		cachecheck.Compare("shape", cached.analysis.CloneWithoutCaches(), analysis.CloneWithoutCaches())
		cachecheck.Compare("shape", true, cached.variant == variant)
	}
	return err
}

// hashAnalysis covers the fields that determine a launch's messages, and omits those that may differ between ranks.
func hashAnalysis(typeName string, analysis *access.LaunchAnalysis) int {
	digest := xxhash.New()
	fmt.Fprint(digest, typeName, analysis.Range, analysis.Split)
	for _, u := range analysis.Buffers {
		fmt.Fprint(digest, u.Parameter, u.Read, u.Write, u.WriteBoxes, u.Owners)
	}
	return int(digest.Sum64())
}

func (s *Submitter) hashCall(call *kernel.Call, b *binder, analysisHash int) {
	f := s.Fingerprint
	f.AddInts(analysisHash)
	f.AddValues(call.Value, b.valueMask)
	for i := range b.Parameters.Declarations {
		d := &b.Parameters.Declarations[i]
		f.AddInts(d.Parameter, int(d.Mode), int(d.Kind), d.Axis, d.Halo[0], d.Halo[1], d.Halo[2])
	}
	for i, operand := range call.Operands {
		f.AddInts(int(operand.Buffer))
		if operand.Reducer == nil {
			continue
		}
		f.AddText(operand.Reducer.Function)
		if operand.Reducer.IncludesCurrentValue {
			f.AddInts(-1)
		}
		f.AddValues(operand.Reducer.Identity, b.Buffers[i].ValueMask)
	}
	for _, object := range call.Effects {
		f.AddInts(int(object))
	}
	f.IsUrgent = call.HostFunc != nil
}
