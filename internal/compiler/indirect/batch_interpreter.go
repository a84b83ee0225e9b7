package indirect

import (
	"math"
	"unsafe"

	"github.com/skein/skein/internal/compiler/ir"
	"github.com/skein/skein/internal/compiler/symbolic"
	"github.com/skein/skein/internal/grid"
)

// batchSize is the number of iterations evaluated per symbol at a time, which amortizes the interpreter's dispatch.
const batchSize = 1024

// loopLevel is a batch of iterations of one loop in a nest. The outermost level iterates over items.
type loopLevel struct {
	inspection   *Inspection
	outer, inner *loopLevel
	// counter is the loop's counter, or nil at the outermost level.
	counter *symbolic.Symbol
	// count is the number of iterations in the batch.
	count int
	// parents maps each iteration to its position in the batch of outer.
	parents [batchSize]uint16
	// indices contains the item indices at the outermost level. At other levels, indices[2] contains the counter.
	indices [grid.Axes][batchSize]int64
	// conditions contains the guard conditions that this level evaluates.
	conditions []*symbolic.Symbol
	// cache contains the values computed for the batch. They occupy the first usedBufferCount of buffers.
	cache           map[*symbolic.Symbol][]int64
	buffers         [][]int64
	usedBufferCount int
}

func newLoopLevel(in *Inspection, outer *loopLevel, counter *symbolic.Symbol) *loopLevel {
	return &loopLevel{inspection: in, outer: outer, counter: counter, cache: map[*symbolic.Symbol][]int64{}}
}

func (l *loopLevel) clearCache() {
	clear(l.cache)
	l.usedBufferCount = 0
}

// getItem returns the index of the item that executes iteration i of the batch.
func (l *loopLevel) getItem(i int) grid.Point {
	for ; l.outer != nil; l = l.outer {
		i = int(l.parents[i])
	}
	return grid.Point{int(l.indices[0][i]), int(l.indices[1][i]), int(l.indices[2][i])}
}

// filterBatch removes the iterations for which any of l.conditions is false.
func (l *loopLevel) filterBatch() {
	for _, cond := range l.conditions {
		count := 0
		for i, value := range l.evaluateBatch(cond) {
			l.parents[count] = l.parents[i]
			l.indices[0][count] = l.indices[0][i]
			l.indices[1][count] = l.indices[1][i]
			l.indices[2][count] = l.indices[2][i]
			count += int(value & 1)
		}
		if count < l.count {
			l.count = count
			l.clearCache()
		}
	}
}

// evaluateBatch returns the value of s for each iteration of the batch. The result is valid until clearCache.
func (l *loopLevel) evaluateBatch(s *symbolic.Symbol) []int64 {
	switch {
	case s == l.counter:
		return l.indices[2][:l.count]
	case s.Op == ir.Item && l.outer == nil:
		return l.indices[s.Value][:l.count]
	case isLosslessConversion(s):
		return l.evaluateBatch(s.Args[0])
	}
	if cached, ok := l.cache[s]; ok {
		return cached
	}
	if l.usedBufferCount == len(l.buffers) {
		l.buffers = append(l.buffers, make([]int64, batchSize))
	}
	out := l.buffers[l.usedBufferCount][:l.count]
	l.usedBufferCount++
	l.computeValues(s, out)
	l.cache[s] = out
	return out
}

// isLosslessConversion reports whether s is a non-uniform conversion that preserves its operand's 64-bit value.
func isLosslessConversion(s *symbolic.Symbol) bool {
	if s.Op != ir.Convert || s.IsUniform {
		return false
	}
	from, to := s.Args[0].Type, s.Type
	return to.Size == 8 || from == to || from.Size < to.Size && (from.Kind == ir.Uint || to.Kind == ir.Int)
}

func (l *loopLevel) computeValues(s *symbolic.Symbol, out []int64) {
	switch {
	case s.IsUniform:
		value := l.inspection.getUniformValue(s)
		for i := range out {
			out[i] = value
		}
	case l.outer != nil && s.MaxVariableID < l.counter.ID:
		values := l.outer.evaluateBatch(s)
		for i := range out {
			out[i] = values[l.parents[i]]
		}
	case s.Op == symbolic.OpLoad || s.Op == ir.Member:
		l.evaluateLoad(s, out)
	case s.Op == ir.Select:
		conds := l.evaluateBatch(s.Args[0])
		ifTrue := l.evaluateBatch(s.Args[1])
		ifFalse := l.evaluateBatch(s.Args[2])
		for i, cond := range conds {
			out[i] = ifFalse[i] ^ (ifFalse[i]^ifTrue[i])&-cond
		}
	default:
		l.evaluateOperator(s, out)
	}
}

func (l *loopLevel) evaluateOperator(s *symbolic.Symbol, out []int64) {
	a := l.evaluateBatch(s.Args[0])[:len(out)]
	b := a
	if s.Args[1] != nil {
		b = l.evaluateBatch(s.Args[1])[:len(out)]
	}
	switch s.Op {
	case ir.Add:
		for i := range out {
			out[i] = a[i] + b[i]
		}
	case ir.Mul:
		for i := range out {
			out[i] = a[i] * b[i]
		}
	default:
		for i := range out {
			out[i] = ir.Fold(s.Op, s.Args[0].Type, a[i], b[i])
		}
	}
	if s.Type.Size < 8 {
		for i := range out {
			out[i] = s.Type.Wrap(out[i])
		}
	}
}

var gatherFunctions = map[*ir.Type]func(out, indices []int64, base unsafe.Pointer, first, count, stride int64){
	ir.Boolean: gatherElements[uint8],
	ir.Int8:    gatherElements[int8],
	ir.Int16:   gatherElements[int16],
	ir.Int32:   gatherElements[int32],
	ir.Int64:   gatherElements[int64],
	ir.Uint8:   gatherElements[uint8],
	ir.Uint16:  gatherElements[uint16],
	ir.Uint32:  gatherElements[uint32],
	ir.Uint64:  gatherElements[uint64],
}

// gatherElements sets out[i] to the element at byte offset (indices[i]-first)*stride from base. An index outside
// [first, first+count) yields 0: the kernel either does not execute that load, or faults at it.
func gatherElements[T int8 | int16 | int32 | int64 | uint8 | uint16 | uint32 | uint64](
	out, indices []int64, base unsafe.Pointer, first, count, stride int64,
) {
	for i, index := range indices[:len(out)] {
		if offset := index - first; uint64(offset) < uint64(count) {
			out[i] = int64(*(*T)(unsafe.Add(base, offset*stride)))
		} else {
			out[i] = 0
		}
	}
}

// evaluateLoad evaluates s, which is an element of an index buffer or a field of such an element, into out.
func (l *loopLevel) evaluateLoad(s *symbolic.Symbol, out []int64) {
	load := s
	fieldOffset := 0
	for ; load.Op == ir.Member; load = load.Args[0] {
		fieldOffset += load.Args[0].Type.Part(int(load.Value)).Offset
	}
	source := &l.inspection.Sources[l.inspection.sourceIndices[load.Value]]
	box := &source.Box
	if box.Empty() {
		clear(out)
		return
	}
	gather := gatherFunctions[s.Type]
	base := unsafe.Add(source.Array.At(box.Min), fieldOffset)
	stride := int64(source.Array.ElemSize)
	xs := l.evaluateBatch(load.Args[2])
	isZero := func(index *symbolic.Symbol) bool { return index.Op == ir.Const && index.Value == 0 }
	if isZero(load.Args[0]) && isZero(load.Args[1]) && box.Min[0]+box.Min[1] <= 0 {
		gather(out, xs, base, int64(box.Min[2]), int64(box.Len(2)), stride)
		return
	}
	zs, ys := l.evaluateBatch(load.Args[0]), l.evaluateBatch(load.Args[1])
	planeStride, rowStride := source.Array.Strides()
	for i, x := range xs {
		p := grid.Point{int(zs[i]), int(ys[i]), int(x)}
		out[i] = -1
		if box.Contains(p) {
			out[i] = int64((p[0]-box.Min[0])*planeStride + (p[1]-box.Min[1])*rowStride + p[2] - box.Min[2])
		}
	}
	gather(out, out, base, 0, math.MaxInt64, stride)
}
