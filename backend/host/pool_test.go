package host

import (
	"errors"
	"testing"

	"github.com/skein/skein/backend"
	"github.com/skein/skein/internal/compiler/ir"
	"github.com/skein/skein/internal/grid"
	"github.com/skein/skein/internal/kernel"
)

// failingRunner is a Runner whose first launch fails.
type failingRunner struct{ callCount int }

func (*failingRunner) BeginOperation(*backend.Operation, *grid.Blocks) error { return nil }

func (*failingRunner) EndOperation() {}

func (f *failingRunner) RunBlocks(_, _, _ int) error {
	f.callCount++
	if f.callCount == 1 {
		return errors.New("failed")
	}
	return nil
}

// A launch that waits for a message can be enqueued after a launch with a higher sequence number.
func TestAFailureDoesNotAffectLowerSequenceNumbers(t *testing.T) {
	pool := NewPool(1)
	defer pool.Close()
	d := &Device{Pool: pool, Runner: &failingRunner{}}
	variant := &kernel.Variant{Kernel: &kernel.Kernel{Kernel: &ir.Kernel{}}}
	launch := &kernel.Launch{Variant: variant, Chunk: grid.NewBox1D(0, 1)}
	for _, sequenceNumber := range []int64{5, 4, 6} {
		d.Submit(&backend.Operation{SequenceNumber: sequenceNumber, Launch: launch})
		if status, err := pool.Poll(); status != backend.Complete || (err == nil) != (sequenceNumber == 4) {
			t.Errorf("sequence number %d: %v, %v", sequenceNumber, status, err)
		}
	}
}
