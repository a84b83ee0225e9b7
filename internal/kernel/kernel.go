// Package kernel turns the Go type of a kernel into what the other layers need:
// its access summary, and the variants in which it is compiled. ../compiler/README.md
// explains the stages.
package kernel

import (
	"fmt"
	"go/types"
	"reflect"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"

	"github.com/skein/skein/internal/cachecheck"
	"github.com/skein/skein/internal/compiler/access"
	"github.com/skein/skein/internal/compiler/interpreter"
	"github.com/skein/skein/internal/compiler/ir"
	"github.com/skein/skein/internal/compiler/lower"
	"github.com/skein/skein/internal/compiler/schedule"
	"github.com/skein/skein/internal/compiler/source"
	"github.com/skein/skein/internal/grid"
)

// Kernel is a translated kernel type. It is safe for concurrent use.
type Kernel struct {
	*ir.Kernel
	GoType  reflect.Type
	Summary *access.Summary
	// Reductions lists the slots that are reductions.
	Reductions []int
	// NeedsInterpreter is set if the Go compiler may have fused multiplications and additions in Run.
	NeedsInterpreter bool

	// The lock on translations guards these.
	translation lower.Translation
	variants    map[string]*Variant
}

// Variant is a kernel with one specialization, which is the unit of compilation.
type Variant struct {
	*Kernel
	Plan     access.Plan
	FastMath bool
	// Operators has an entry for each of Kernel.Reductions.
	Operators []Operator
	// Stages has the statements of each stage of a fused variant.
	Stages [][]ir.Stmt
	// Pass, if set, runs the stages one after another on tiles, instead of on items.
	Tile *Pass
	// checks are those of the kernel, and then of its operators.
	checks []*ir.Check
	// DefaultSchedules caches a schedule for each target.
	DefaultSchedules [schedule.TargetCount]atomic.Pointer[schedule.Schedule]
}

// Operator combines the values of a reduction, which has Count of them.
type Operator struct {
	*ir.Operator
	Count int
	// NeedsInterpreter is like the field of Kernel.
	NeedsInterpreter bool
}

// CompileOptions is the options that a variant depends on besides the analysis of a launch.
type CompileOptions struct {
	Reducers []*Reducer
	FastMath bool
}

// AppendKey appends bytes that differ for options that compile differently.
func (f CompileOptions) AppendKey(key []byte) []byte {
	for _, r := range f.Reducers {
		key = append(append(key, r.Function...), 0, byte(r.Count), byte(r.Count>>8))
	}
	return strconv.AppendBool(key, f.FastMath)
}

// OutsideRegionMessage is the message for an access that its range mapper does not allow.
const OutsideRegionMessage = "this access lies outside the region that its range mapper gives the chunk; widen the mapper, or drop it"

// HoleMessage is the message for an access to a point that a compact buffer lacks. Generated code reports it with
// HoleFaultCode.
const (
	HoleMessage   = "this access lies in a hole of a compact buffer; launch over a space that is shrunk by the access's reach, or grow the buffer's"
	HoleFaultCode = 1
)

// ItemDims returns the number of indices by which launches of v count their items.
func (v *Variant) ItemDims() int {
	if v.Plan.IsSparse {
		return 1
	}
	return v.Dims
}

// NewCheckError returns the error of a failed check. A negative check is the complement
// of the ID of an access that lies outside its declared region, or in a hole.
func (v *Variant) NewCheckError(check, index, length int) error {
	if check < 0 && length == HoleFaultCode {
		return &ir.Error{Pos: v.Accesses[^check].Pos, Message: HoleMessage}
	} else if check < 0 {
		return &ir.Error{Pos: v.Accesses[^check].Pos, Message: OutsideRegionMessage}
	}
	return v.checks[check].NewError(index, length)
}

// A binary's source never changes, so all runs in a process share translations.
var translations = struct {
	sync.Mutex
	program *source.Program
	kernels map[reflect.Type]*Kernel
}{kernels: map[reflect.Type]*Kernel{}}

// Load translates a kernel type from its registered source.
func Load(t reflect.Type) (*Kernel, error) {
	if t == nil || t.Kind() != reflect.Struct || t.Name() == "" {
		return nil, fmt.Errorf("a kernel is a named struct with a method Run on its value, not %v; "+
			"declare one, and pass it by value", t)
	}
	translations.Lock()
	defer translations.Unlock()
	if k := translations.kernels[t]; k != nil {
		return k, nil
	}
	if translations.program == nil {
		translations.program = source.NewProgram()
	}
	declared, err := translations.program.FindType(t)
	if err != nil {
		return nil, fmt.Errorf("kernel %v: %w", t, err)
	}
	k, err := Translate(translations.program, declared)
	if err != nil {
		return nil, err
	}
	if !hasSameLayout(k.Type, t) {
		return nil, fmt.Errorf("the registered source of kernel %v differs from the running program; "+
			"embed the files that it was built from, and declare kernels at package level", t)
	}
	k.GoType, translations.kernels[t] = t, k
	return k, nil
}

// Translate translates a type of a program. With no GoType, the kernel cannot run as Go.
func Translate(program *source.Program, t types.Type) (_ *Kernel, err error) {
	translation, err := lower.TranslateKernel(program, t)
	if err != nil {
		return nil, err
	}
	defer translation.Kernel.RecoverPanic(&err)
	k := &Kernel{
		Kernel:      translation.Kernel,
		translation: translation,
		Summary:     access.Summarize(translation.Kernel),
		variants:    map[string]*Variant{},
	}
	k.NeedsInterpreter = interpreter.IsRequired(k.Kernel)
	for i, slot := range k.Slots {
		if slot.Type.Role == ir.Reduction {
			k.Reductions = append(k.Reductions, i)
		}
	}
	return k, nil
}

func hasSameLayout(t *ir.Type, actual reflect.Type) bool {
	if t.Size != int(actual.Size()) {
		return false
	}
	switch kind := actual.Kind(); {
	case t.Kind == ir.Handle:
		return kind == reflect.Struct && actual.PkgPath() == source.APIPath &&
			hasSameLayout(t.Elem, actual.Field(0).Type.Elem().Elem())
	case kind == reflect.Array:
		return t.Kind == ir.Array && hasSameLayout(t.Elem, actual.Elem())
	case kind == reflect.Struct:
		same := t.Kind == ir.Struct && len(t.Fields) == actual.NumField()
		for i := 0; same && i < len(t.Fields); i++ {
			same = t.Fields[i].Offset == int(actual.Field(i).Offset) && hasSameLayout(t.Fields[i].Type, actual.Field(i).Type)
		}
		return same
	}
	switch v := reflect.Zero(actual); t.Kind {
	case ir.Int:
		return v.CanInt()
	case ir.Uint:
		return v.CanUint()
	case ir.Float:
		return v.CanFloat()
	default:
		return t.IsComplex() && v.CanComplex() || t.Kind == ir.Bool && actual.Kind() == reflect.Bool
	}
}

// Bind analyses a launch, and returns its shape and the variant that runs it.
func (k *Kernel) Bind(l *access.LaunchParameters, f CompileOptions) (_ *access.LaunchAnalysis, _ *Variant, err error) {
	defer k.RecoverPanic(&err)
	// Past maxVariants, launches run unspecialized, because compiling would cost more than it saves.
	const maxVariants = 64
	shape, err := k.Summary.AnalyzeLaunch(l)
	if err != nil {
		return nil, nil, err
	}
	translations.Lock()
	defer translations.Unlock()
	key := shape.Plan.AppendKey(f.AppendKey(make([]byte, 0, 128)))
	if k.variants[string(key)] == nil && len(k.variants) >= maxVariants {
		shape.Interior, shape.Plan = grid.Box{}, access.Plan{
			RegionCheckBoxCount: shape.Plan.RegionCheckBoxCount,
			IrregularAccessPlan: shape.Plan.IrregularAccessPlan,
		}
		shape.Plan.SparsePlan = access.SparsePlan{IsSparse: shape.Plan.IsSparse, LayoutGroups: shape.Plan.LayoutGroups}
		key = shape.Plan.AppendKey(f.AppendKey(key[:0]))
	}
	if v := k.variants[string(key)]; v != nil {
		if cachecheck.Enabled.Load() {
			cachecheck.Compare("variant", v.Plan, shape.Plan)
		}
		return shape, v, nil
	}
	v := &Variant{Kernel: k, Plan: shape.Plan, FastMath: f.FastMath, checks: slices.Clip(k.Checks)}
	for i, r := range f.Reducers {
		op, err := k.translation.TranslateOperator(k.Reductions[i], r.Function, len(v.checks))
		if err != nil {
			return nil, nil, err
		}
		v.Operators = append(v.Operators, Operator{op, r.Count, interpreter.IsRequired(op.Kernel)})
		v.checks = append(v.checks, op.Checks...)
	}
	k.variants[string(key)] = v
	return shape, v, nil
}
