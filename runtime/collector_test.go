package runtime

import (
	"runtime"
	"testing"

	"github.com/skein/skein/internal/grid"
	"github.com/skein/skein/internal/kernel"
	"github.com/skein/skein/runtime/internal/buffer"
)

func TestGrowthCollectsOnlyUnreachableBuffers(t *testing.T) {
	newBuffer := func(id kernel.BufferID, byteCount int) *Buffer {
		return &Buffer{record: buffer.Record{ID: id, Box: grid.NewBox1D(0, byteCount), ElementSize: 1}}
	}
	c := newBufferCollector(1, true)
	reachable := newBuffer(1, 100)
	c.addBuffer(reachable)
	if unreachable := c.addBuffer(newBuffer(2, 100)); unreachable != nil {
		t.Errorf("small buffers forced a collection of %v", unreachable)
	}
	large := newBuffer(3, 128<<20)
	if unreachable := c.addBuffer(large); len(unreachable) != 1 || unreachable[0].ID != 2 {
		t.Errorf("unreachable = %v, expected buffer 2", unreachable)
	}
	runtime.KeepAlive(reachable)
	runtime.KeepAlive(large)
}
