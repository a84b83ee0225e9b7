package submit

import (
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"unsafe"

	"github.com/skein/skein/instruction"
	"github.com/skein/skein/internal/compiler/access"
	"github.com/skein/skein/internal/compiler/ir"
	"github.com/skein/skein/internal/grid"
	"github.com/skein/skein/internal/kernel"
	"github.com/skein/skein/runtime/internal/fingerprint"
	"github.com/skein/skein/runtime/internal/inspector"
	"github.com/skein/skein/runtime/taskspec"
	"github.com/skein/skein/scheduler/task"
)

type kernelBinder struct {
	binder
	kernel *kernel.Kernel
	// value is a copy of the submitted struct, and bytes its memory.
	value   reflect.Value
	bytes   []byte
	options kernel.CompileOptions
}

// BuildKernelTask builds the task that runs the kernel value for each of items.
func (s *Submitter) BuildKernelTask(
	origin instruction.Origin, items grid.Box, value reflect.Value, hints *taskspec.Hints,
) (*task.Task, *inspector.Request, error) {
	b, err := s.findKernelBinder(value)
	if err != nil {
		return nil, nil, err
	}
	t, request, err := s.beginTask(origin, &b.binder, b.kernel.Dims, items, hints)
	if t == nil {
		return nil, request, err
	}
	b.value.Set(value)
	// The binder must not keep the buffers alive.
	defer func() {
		b.value.SetZero()
		clear(b.Buffers)
	}()
	if err := s.readOperands(b, &t.Call, hints); err != nil {
		return nil, nil, err
	}
	t.Call.Name = cmp.Or(hints.Name, b.kernel.Name)
	t.Call.Reductions = b.kernel.Reductions
	b.options.FastMath = hints.FastMath
	b.Signature = b.options.AppendKey(b.Signature[:0])
	return s.finishTask(origin.Step, &b.binder, t, func() (*access.LaunchAnalysis, *kernel.Variant, error) {
		return s.analyzeKernel(b)
	})
}

// findKernelBinder translates the type of value on its first use.
func (s *Submitter) findKernelBinder(value reflect.Value) (*kernelBinder, error) {
	var t reflect.Type
	if value.IsValid() {
		t = value.Type()
	}
	if b := s.kernels[t]; b != nil {
		return b, nil
	}
	translated, err := kernel.Load(t)
	if err != nil {
		return nil, err
	}
	storage := reflect.New(t)
	b := &kernelBinder{
		summary: translated.Summary, typeName: t.String(), valueMask: fingerprint.NewValueMask(t),
		kernel: translated, value: storage.Elem(), bytes: unsafe.Slice((*byte)(storage.UnsafePointer()), t.Size()),
	}
	b.Parameters.IsSerial = s.Devices.Pool.WorkerCount() == 1 && !s.Devices.HasGPU()
	if s.kernels == nil {
		s.kernels = map[reflect.Type]*kernelBinder{}
	}
	s.kernels[t] = b
	return b, nil
}

// readOperands copies the submitted struct into call, and replaces each handle with its operand's number.
func (s *Submitter) readOperands(b *kernelBinder, call *kernel.Call, hints *taskspec.Hints) error {
	call.Value = append(call.Value, b.bytes...)
	b.Parameters.Arguments = call.Value
	b.options.Reducers = b.options.Reducers[:0]
	for i := range b.kernel.Slots {
		parameter := &b.kernel.Slots[i]
		handle := *(**kernel.Handle)(unsafe.Pointer(&b.bytes[parameter.Offset]))
		record, err := s.ResolveHandle(handle)
		if err != nil {
			return fmt.Errorf("field %s of kernel %s %w", parameter.Name, b.kernel.Name, err)
		}
		binary.NativeEndian.PutUint64(call.Value[parameter.Offset:], uint64(i+1))
		b.addOperand(call, record, handle.Reducer)
		if parameter.Type.Role == ir.Reduction {
			b.options.Reducers = append(b.options.Reducers, handle.Reducer)
		}
	}
	if len(hints.Effects) > 0 {
		return errors.New("only host tasks can use host objects")
	}
	for _, a := range hints.Access {
		record, err := s.ResolveHandle(a.Handle)
		if err != nil {
			return fmt.Errorf("the buffer of a range mapper %w", err)
		}
		parameter := slices.Index(b.Buffers, record)
		if parameter < 0 {
			return fmt.Errorf("%s has a range mapper, but is in no field of kernel %s", record, b.kernel.Name)
		}
		// The analysis determines which elements a kernel overwrites, so a declared overwrite counts as a write.
		if err := b.declareAccess(a, parameter, min(a.Mode, access.Write)); err != nil {
			return err
		}
	}
	return nil
}

// analyzeKernel analyzes a launch with a new signature, and starts to compile its variant for the devices.
func (s *Submitter) analyzeKernel(b *kernelBinder) (*access.LaunchAnalysis, *kernel.Variant, error) {
	if err := b.checkReductionSizes(); err != nil {
		return nil, nil, err
	}
	analysis, variant, err := b.kernel.Bind(&b.Parameters, b.options)
	if err != nil {
		return nil, nil, err
	}
	if err := b.checkReductionTargets(analysis); err != nil {
		return nil, nil, err
	}
	if needsInspection := len(analysis.IndirectGroups) > len(b.Parameters.InspectionResults); needsInspection {
		return analysis, variant, nil
	}
	for _, chunk := range analysis.DeviceChunks {
		s.Devices.Devices[chunk.Device].Prepare(variant)
	}
	s.Reporter.RecordVariant(variant)
	if event := s.Log.Debug(); event.Enabled() {
		event.Str("kernel", b.kernel.Name).
			Str("range", analysis.Range.Format(b.dims)).
			Str("interior", analysis.Interior.Format(b.dims)).
			Msg("new launch signature")
	}
	return analysis, variant, nil
}

func (b *kernelBinder) checkReductionSizes() error {
	totalBytes := 0
	for i, reducer := range b.options.Reducers {
		totalBytes += reducer.Size()
		if reducer.Count == 0 || totalBytes > kernel.MaxReductionBytes {
			return fmt.Errorf("the reduction in %s has %d bytes, and those of a kernel may have from 1 to %d in all; "+
				"reduce into a part at a time",
				b.kernel.Slots[b.kernel.Reductions[i]].Name, reducer.Size(), kernel.MaxReductionBytes)
		}
	}
	return nil
}

func (b *kernelBinder) checkReductionTargets(analysis *access.LaunchAnalysis) error {
	k, aliases := b.kernel, b.Parameters.Aliases
	for i, parameter := range k.Reductions {
		field := k.Slots[parameter].Name
		hasSameTarget := func(other int) bool { return aliases[other] == aliases[parameter] }
		switch {
		case b.Buffers[parameter].Layout != nil:
			return fmt.Errorf("the bins in %s are a compact buffer; use a dense one, or Add", field)
		case analysis.FindBuffer(aliases[parameter]) >= 0:
			return fmt.Errorf("kernel %s reduces into the target of %s, and also reads or sets it; "+
				"reduce into a second one", k.Name, field)
		case slices.ContainsFunc(k.Reductions[:i], hasSameTarget):
			return fmt.Errorf("kernel %s reduces twice into the target of %s; give each reduction its own",
				k.Name, field)
		}
	}
	return nil
}
