// Package emit compiles a kernel variant to source code for a target, and packs the arguments that this code takes.
package emit

import (
	"fmt"

	"github.com/skein/skein/internal/compiler/codegen"
	"github.com/skein/skein/internal/compiler/passes"
	"github.com/skein/skein/internal/compiler/schedule"
	"github.com/skein/skein/internal/kernel"
)

// Dialect is a target language.
type Dialect = schedule.Target

// The dialects.
const (
	C    = schedule.C
	CUDA = schedule.CUDA
	SYCL = schedule.SYCL
)

// Entry is the name of the function that generated code exports.
const Entry = codegen.EntryPoint

// Threads is the number of threads in a CUDA block.
const Threads = schedule.MaxThreadsPerBlock

// MaxParameterBytes is the size of CUDA's parameter space. Larger arguments are passed in device memory.
const MaxParameterBytes = 32764

// Compile returns the source code of v for target under s. The code states both, so any cache that is keyed by it is
// too.
func Compile(v *kernel.Variant, target schedule.Target, s schedule.Schedule) (source string, err error) {
	defer v.RecoverPanic(&err)
	unit, err := passes.Run(v, target, s, "")
	if err != nil {
		return "", err
	}
	module := codegen.Module{
		Program: &unit.Program, Target: target, Description: fmt.Sprintf("Target %s, schedule %+v", target, s),
		FastMath: v.FastMath, Constants: listConstants(v, unit.ScratchBytes),
		KernelType: v.Type, GhostCount: len(v.Plan.Ghosts), HasSpans: v.Plan.IsSparse,
	}
	for _, operator := range v.Operators {
		module.IdentityTypes = append(module.IdentityTypes, operator.Result.Type)
	}
	return codegen.Generate(module), nil
}

// listConstants returns the macros that the support code needs.
func listConstants(v *kernel.Variant, scratchBytes int) (constants []codegen.Constant) {
	define := func(name string, value int) {
		constants = append(constants, codegen.Constant{Name: name, Value: value})
	}
	lengths := computeLayout(v)
	define("DIMS", v.ItemDims())
	define("LANES", kernel.Lanes)
	define("THREADS", Threads)
	define("REDUCTIONS", len(v.Reductions))
	define("PARTIALS", lengths.partials)
	define("SLOTS", lengths.slots)
	define("VIEWS", lengths.views)
	define("PIECES", lengths.pieces)
	define("SPAN_ROWS", len(v.Plan.Rows))
	define("SCRATCH_BYTES", scratchBytes)
	if wordBytes*lengths.countWords(v) > MaxParameterBytes {
		define("ARGS_IN_MEMORY", 1)
	}
	if v.Tile != nil {
		define("TILE_STEPS", len(v.Stages))
		define("TILED_ARRAYS", len(v.Tile.Written))
	}
	return constants
}

// ScratchBytesPerThread returns the scratch memory that a CUDA thread of v needs, which is usually 0.
func ScratchBytesPerThread(v *kernel.Variant) int {
	unit, err := passes.Run(v, CUDA, *passes.ChooseSchedule(v, CUDA), "")
	if err != nil {
		return 0 // compiling v reports the error
	}
	return unit.ScratchBytes
}

// CanFail reports whether any check is left in a variant.
func CanFail(v *kernel.Variant) bool { return passes.CanFail(v) }

// GetCoarseningFactor returns the coarsening factor of v.
func GetCoarseningFactor(v *kernel.Variant, target schedule.Target) int {
	return passes.ChooseSchedule(v, target).CoarseningFactor
}

// IsTransposing is passes.IsTransposing.
func IsTransposing(v *kernel.Variant) bool { return passes.IsTransposing(v) }
