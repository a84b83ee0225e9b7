package runtime

import (
	"cmp"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"unsafe"

	"github.com/skein/skein/backend"
	"github.com/skein/skein/internal/grid"
	"github.com/skein/skein/internal/grid/space"
	"github.com/skein/skein/internal/kernel"
	"github.com/skein/skein/runtime/internal/buffer"
	"github.com/skein/skein/runtime/internal/fingerprint"
	"github.com/skein/skein/scheduler/task"
)

// Buffer is a buffer, scalar or host object of a queue. The graphs refer to it only by ID,
// so it is garbage collected once the program has no reference to it.
type Buffer struct {
	queue      *Queue
	record     buffer.Record
	isReleased bool
	// Reductions caches the handles of the built-in reductions into the buffer.
	Reductions []*kernel.Handle
}

// Contents is the slice with a buffer's initial values.
type Contents struct {
	Data unsafe.Pointer
	Len  int
}

// bufferSpec is the arguments of a constructor. If err is set, the creation fails with it.
type bufferSpec struct {
	element  reflect.Type
	size     grid.Point
	contents *Contents
	layout   *space.Layout
	err      error
}

// NewBuffer creates a buffer with contents, or with zeros if that is nil. On failure the buffer has no elements.
func NewBuffer(q *Queue, pc uintptr, element reflect.Type, size grid.Point, contents *Contents) *kernel.Handle {
	return createBuffer(q, pc, bufferSpec{element: element, size: size, contents: contents})
}

// NewObject returns the handle that orders the uses of a host object.
func NewObject(q *Queue, pc uintptr) *kernel.Handle {
	return NewBuffer(q, pc, reflect.TypeFor[byte](), grid.Point{1, 1, 1}, nil)
}

// NewCompact creates a buffer of zeros for points. If pointsErr is not nil, the creation fails with it.
func NewCompact(
	q *Queue, pc uintptr, element reflect.Type, points *space.Set, padding float64, pointsErr error,
) *kernel.Handle {
	spec := bufferSpec{element: element}
	switch {
	case pointsErr != nil:
		spec.err = pointsErr
	case !(padding >= 0):
		spec.err = fmt.Errorf("the padding of a compact buffer is %v, and cannot be below 0", padding)
	case slices.Min(points.Bounds.Min[:]) < 0:
		spec.err = fmt.Errorf("a buffer's indices start at 0, but its space has the bounds %v; "+
			"intersect or shift the space", points.Bounds)
	default:
		spec.size = points.Bounds.Max
		spec.layout = space.NewLayout(points, padding)
	}
	return createBuffer(q, pc, spec)
}

func createBuffer(q *Queue, pc uintptr, spec bufferSpec) *kernel.Handle {
	b := &Buffer{queue: q, isReleased: true}
	record := &b.record
	record.ElementSize = int(spec.element.Size())
	record.Layout = spec.layout
	if buffer.IsWithinLimits(grid.NewBoxFromSize(spec.size), record.ElementSize) {
		record.Size = spec.size
		record.Box = grid.NewBoxFromSize(spec.size)
		if spec.layout != nil {
			record.Box = grid.NewBox1D(0, spec.layout.Size)
		}
	}
	q.mustRunStep(pc, func() error { return b.register(spec) })
	return &kernel.Handle{Size: record.Size, Owner: b}
}

// register validates spec, and adds b to the graphs.
func (b *Buffer) register(spec bufferSpec) error {
	q, record := b.queue, &b.record
	if err := cmp.Or(spec.err, kernel.CheckElement(spec.element)); err != nil {
		return err
	}
	if record.Size != spec.size || slices.Min(spec.size[:]) < 0 {
		return fmt.Errorf("a buffer cannot have the size %v; sizes go from 0 to 2^48, and up to 2^58 bytes in all",
			trimSize(spec.size))
	}
	if q.fingerprint.IsEnabled {
		record.ValueMask = fingerprint.NewValueMask(spec.element)
		q.fingerprint.AddInts(spec.size[:]...)
		if spec.layout != nil {
			q.fingerprint.AddInts(int(spec.layout.ID))
		}
		q.fingerprint.AddText(spec.element.String())
	}
	initial, err := b.copyContents(spec.contents)
	if err != nil {
		return err
	}
	q.lastBufferID++
	record.ID = q.lastBufferID
	b.isReleased = false
	q.scheduler.Instructions.CreateBuffer(record.ID, record.ElementSize, initial)
	q.reporter.RecordBuffer(record.ID, record.Box.Max)
	q.releaseStorage(q.collector.addBuffer(b)...)
	return nil
}

// trimSize removes the leading axes of size 1, which a buffer of fewer dimensions does not have.
func trimSize(size grid.Point) []int {
	sizes := size[:]
	for len(sizes) > 1 && sizes[0] == 1 {
		sizes = sizes[1:]
	}
	return sizes
}

// copyContents returns an allocation with a copy of contents, or nil if there are none.
func (b *Buffer) copyContents(contents *Contents) (*backend.Allocation, error) {
	q, box := b.queue, b.record.Box
	if contents != nil && contents.Len != box.Volume() {
		return nil, fmt.Errorf("the slice has %d elements, but a buffer of size %v has %d",
			contents.Len, trimSize(box.Max), box.Volume())
	}
	if contents == nil || contents.Len == 0 {
		return nil, nil
	}
	allocation := &backend.Allocation{
		Box:      box,
		ElemSize: b.record.ElementSize,
		Device:   q.scheduler.Instructions.GetStagingMemory(),
	}
	if q.isDryRun {
		return allocation, nil
	}
	if err := q.executor.Allocate(allocation); err != nil {
		return nil, err
	}
	q.fingerprint.AddValues(unsafe.Slice((*byte)(contents.Data), allocation.Bytes()), b.record.ValueMask)
	grid.Copy(&allocation.Array, &grid.Array{Box: box, ElemSize: b.record.ElementSize, Data: contents.Data}, box)
	return allocation, nil
}

// resolveHandle returns the record of h. The text of an error is a predicate, to which the caller adds the subject.
func (q *Queue) resolveHandle(h *kernel.Handle) (*buffer.Record, error) {
	if h == nil {
		return nil, errors.New("is a zero value; set it to what a constructor such as NewBuffer1 or Sum returned")
	}
	b, _ := h.Owner.(*Buffer)
	switch {
	case b == nil || b.queue != q:
		return nil, errors.New("belongs to another Run or rank; create it with this queue")
	case b.isReleased:
		return nil, errors.New("has been released; release it after its last use")
	}
	return &b.record, nil
}

// SetName names the buffer in errors, graphs and traces.
func (b *Buffer) SetName(name string) {
	b.queue.mutex.Lock()
	defer b.queue.mutex.Unlock()
	b.record.Name = name
	b.queue.reporter.Names.SetName(b.record.ID, name)
}

// Release frees the buffer's memory once the tasks submitted so far have completed.
func (b *Buffer) Release() {
	q := b.queue
	q.mutex.Lock()
	defer q.mutex.Unlock()
	if !b.isReleased && !q.isClosed {
		b.isReleased = true
		q.collector.removeBuffer(b.record.Storage)
		q.releaseStorage(b.record.Storage)
		q.dispatchInstructions()
	}
}

// releaseStorage schedules the release of buffers, and of the communication schedules that depend on them.
func (q *Queue) releaseStorage(buffers ...buffer.Storage) {
	for _, storage := range buffers {
		q.reporter.RecordRelease(storage.ID)
		if !q.executor.Failed(q.origin.Step) {
			t := q.scheduler.NewTask(task.Release, q.origin)
			t.Buffer, t.Box = storage.ID, storage.Box
			q.scheduler.Add(t)
		}
		q.inspector.ForgetBuffer(storage.ID)
		q.releaseStorage(q.inspector.TakeEvicted()...)
	}
}
