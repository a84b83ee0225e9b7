// Package access computes the buffer regions that a launch reads and writes.
//
// Summary.AnalyzeLaunch substitutes the range, buffer sizes and fields of a launch into the symbolic summary of its
// kernel. Each access site becomes a set of access relations: affine maps from a polyhedron of items to buffer
// elements. From the relations follow the regions of any chunk, the proof that items do not race, the owner of each
// written element, and the interior: the items for which bounds checks, clamps and guards have known results.
//
// The analysis is conservative: regions may be too large, but never too small.
package access

import (
	"encoding/binary"
	"slices"
	"sync"

	"github.com/skein/skein/internal/compiler/indirect"
	"github.com/skein/skein/internal/compiler/ir"
	"github.com/skein/skein/internal/compiler/symbolic"
	"github.com/skein/skein/internal/grid"
	"github.com/skein/skein/internal/grid/space"
	"github.com/skein/skein/scheduler/partition"
)

// Summary is the launch-independent part of a kernel's analysis.
type Summary struct {
	*symbolic.Summary
	// getInspectorSummary returns the result of symbolic.ExecuteWithLoads, which is computed on first use.
	getInspectorSummary func() *symbolic.Summary
}

// HostSummary is the summary of every host task. It has no sites, because a host task declares all of its accesses.
var HostSummary = &Summary{Summary: &symbolic.Summary{Kernel: &ir.Kernel{}}}

// Summarize executes kernel symbolically.
func Summarize(kernel *ir.Kernel) *Summary {
	return &Summary{
		Summary:             symbolic.Execute(kernel),
		getInspectorSummary: sync.OnceValue(func() *symbolic.Summary { return symbolic.ExecuteWithLoads(kernel) }),
	}
}

// LaunchParameters contains the inputs of the analysis of one launch.
type LaunchParameters struct {
	Range grid.Box
	// Arguments contains the bytes of the kernel's struct.
	Arguments []byte
	// Sizes contains the size of each parameter's buffer.
	Sizes []grid.Point
	// Aliases maps each parameter to the first parameter bound to the same buffer.
	Aliases []int
	// Space, if not nil, is a sparse set of items whose bounding box is Range.
	Space *space.Set
	// Layouts contains the layout of each parameter's buffer, or nil for a dense buffer.
	Layouts []*space.Layout
	// AssumeNoRaces is set if the user passed NoCollisions.
	AssumeNoRaces bool
	// IsSerial is set if the local rank executes one item at a time.
	IsSerial bool
	// Declarations contains the accesses that the user declared with range mappers.
	Declarations []Declaration
	Policy       partition.Policy
	// InspectionResults contains a result or nil for each indirect access group of the analysis without results.
	InspectionResults []*indirect.InspectionResult

	registers []int64
}

// EvaluateUniforms implements indirect.Launch.
func (l *LaunchParameters) EvaluateUniforms(summary *symbolic.Summary) []int64 {
	l.registers = summary.EvaluateUniforms(l.registers, l.Arguments, l.Sizes)
	return l.registers
}

// GetInspectionResult implements indirect.Launch.
func (l *LaunchParameters) GetInspectionResult(groupIndex int) *indirect.InspectionResult {
	if groupIndex < 0 || groupIndex >= len(l.InspectionResults) {
		return nil
	}
	return l.InspectionResults[groupIndex]
}

// getLayout returns the layout of the buffer bound to parameter, or nil if the buffer is dense.
func (l *LaunchParameters) getLayout(parameter int) *space.Layout {
	if parameter < len(l.Layouts) {
		return l.Layouts[parameter]
	}
	return nil
}

// isSparse reports whether l has a sparse index space or a compact buffer.
func (l *LaunchParameters) isSparse() bool {
	return l.Space != nil || slices.ContainsFunc(l.Layouts, func(layout *space.Layout) bool { return layout != nil })
}

// computeAliasMask returns a mask with one bit per parameter that is bound to the same buffer as firstParameter.
func (l *LaunchParameters) computeAliasMask(firstParameter int) (mask uint64) {
	for parameter, first := range l.Aliases {
		if first == firstParameter {
			mask |= 1 << parameter
		}
	}
	return mask
}

// AppendSignature appends the launch signature to key: exactly the values of l that its analysis depends on. Launches
// with equal signatures can share one LaunchAnalysis. isCacheable is false if a range mapper is a user function.
func (s *Summary) AppendSignature(key []byte, l *LaunchParameters) (_ []byte, isCacheable bool) {
	registers := l.EvaluateUniforms(s.Summary)
	appendWord := func(value int) { key = binary.LittleEndian.AppendUint64(key, uint64(value)) }
	key = append(l.Policy.AppendKey(key), encodeBool(l.AssumeNoRaces), byte(len(l.Sizes)))
	for axis := range grid.Axes {
		appendWord(l.Range.Min[axis])
		appendWord(l.Range.Max[axis])
	}
	for parameter, size := range l.Sizes {
		key = append(key, byte(l.Aliases[parameter]))
		for _, extent := range size {
			appendWord(extent)
		}
	}
	for _, input := range s.Inputs {
		appendWord(int(registers[input.Register]))
	}
	if l.Space != nil {
		key = binary.LittleEndian.AppendUint64(append(key, 0xfe), l.Space.Hash)
	}
	for parameter, layout := range l.Layouts {
		if layout != nil {
			key = binary.LittleEndian.AppendUint64(append(key, byte(parameter)), layout.ID)
		}
	}
	for i := range l.Declarations {
		key = l.Declarations[i].appendKey(key)
		if l.Declarations[i].Kind == Function {
			return key, false
		}
	}
	return key, true
}

func appendInts(key []byte, values ...int) []byte {
	for _, value := range values {
		key = binary.AppendVarint(key, int64(value))
	}
	return key
}

func encodeBool(value bool) byte {
	if value {
		return 1
	}
	return 0
}
