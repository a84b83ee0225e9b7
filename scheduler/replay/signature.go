package replay

import (
	"bytes"
	"slices"
	"unsafe"

	"github.com/skein/skein/internal/grid"
	"github.com/skein/skein/internal/kernel"
	"github.com/skein/skein/internal/submission"
	"github.com/skein/skein/scheduler/task"
)

// HashTask returns a key that is equal for equivalent tasks.
func HashTask(t *task.Task) grid.Digest {
	if t.Kind == task.Epoch {
		return 1
	} else if t.Kind != task.Call {
		return grid.Digest(t.Kind).With(int(t.Buffer))
	}
	key := grid.Digest(uintptr(unsafe.Pointer(t.Call.Shape)))
	for i := range t.Call.Operands {
		key = key*0x8bb84b93962eacc9 + grid.Digest(t.Call.Operands[i].Buffer)
	}
	return key.With(0)
}

// AreEquivalent reports whether a and b compile to the same instructions, apart from their arguments.
func AreEquivalent(a, b *task.Task) bool {
	if a.Kind != b.Kind || (a.Promise == nil) != (b.Promise == nil) {
		return false
	}
	switch a.Kind {
	case task.Call:
		return areCallsEquivalent(&a.Call, &b.Call)
	case task.Fence:
		return a.Buffer == b.Buffer && a.Box == b.Box && a.Root == b.Root && a.Snapshot.IsEquivalent(b.Snapshot)
	case task.Assign:
		return a.Buffer == b.Buffer
	default:
		return a.Kind == task.Epoch
	}
}

func areCallsEquivalent(a, b *kernel.Call) bool {
	if a.Shape != b.Shape || !slices.Equal(a.Effects, b.Effects) || !slices.Equal(a.Exchanges, b.Exchanges) {
		return false
	}
	// A shape belongs to one kernel, with one operator for each reduction.
	for i := range a.Operands {
		r, s := a.Operands[i].Reducer, b.Operands[i].Reducer
		if a.Operands[i].Buffer != b.Operands[i].Buffer || r != s &&
			(r.IncludesCurrentValue != s.IncludesCurrentValue || !bytes.Equal(r.Identity, s.Identity)) {
			return false
		}
	}
	return true
}

// CloneSignature returns a task equivalent to t that references no memory of the program.
func CloneSignature(t *task.Task) *task.Task {
	signature := &task.Task{Kind: t.Kind, Buffer: t.Buffer, Box: t.Box, Root: t.Root, Reducer: t.Reducer}
	if t.Promise != nil {
		signature.Promise = &submission.Promise{}
	}
	switch t.Kind {
	case task.Fence:
		signature.Snapshot = t.Snapshot.CloneWithoutData()
	case task.Call:
		c := &signature.Call
		*c = t.Call
		c.Value = nil
		c.Operands = slices.Clone(c.Operands)
		c.Effects = slices.Clone(c.Effects)
		c.Exchanges = slices.Clone(c.Exchanges)
		if c.HostFunc != nil {
			c.HostFunc = func(*kernel.Chunk) error { return nil }
		}
	}
	return signature
}
