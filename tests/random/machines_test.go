package random

import (
	"errors"
	"math"
	"slices"
	"strings"

	"github.com/skein/skein"
	"github.com/skein/skein/collective"
)

// oracle runs programs as sequential Go, and records the snapshot of each fence.
type oracle struct {
	size      [3]int
	snapshots [][]uint32
}

type slice struct {
	extent [3]int
	data   []uint32
}

func (s slice) size() (int, int, int)     { return s.extent[0], s.extent[1], s.extent[2] }
func (s slice) at(z, y, x int) uint32     { return s.data[(z*s.extent[1]+y)*s.extent[2]+x] }
func (s slice) set(z, y, x int, v uint32) { s.data[(z*s.extent[1]+y)*s.extent[2]+x] = v }
func (s slice) add(z, y, x int, v uint32) { s.set(z, y, x, s.at(z, y, x)+v) }

func (s slice) max(z, y, x int, v uint32) { s.set(z, y, x, max(s.at(z, y, x), v)) }

// variable is a scalar. Its op is 0 for a sum, -1 for a minimum and 1 for a maximum.
type variable struct {
	value uint32
	op    int
}

func (v *variable) Get() uint32  { return v.value }
func (v *variable) Set(n uint32) { v.value = n }

func (v *variable) Combine(n uint32) {
	v.value = [...]uint32{min(v.value, n), v.value + n, max(v.value, n)}[v.op+1]
}

func (o *oracle) newArray(data []uint32) slice {
	s := slice{o.size, make([]uint32, o.size[0]*o.size[1]*o.size[2])}
	copy(s.data, data)
	return s
}

func (o *oracle) release(slice)           {}
func (o *oracle) wait()                   {}
func (o *oracle) newScalar() *variable    { return &variable{} }
func (o *oracle) fenceScalar(v *variable) { o.snapshots = append(o.snapshots, []uint32{v.value}) }

func (o *oracle) fence(s slice, region skein.Range3, _ int) {
	snapshot := []uint32{}
	forEachPoint(region, func(z, y, x int) { snapshot = append(snapshot, s.at(z, y, x)) })
	o.snapshots = append(o.snapshots, snapshot)
}

func (o *oracle) newReduction(v *variable, op int, withOld bool) *variable {
	v.op = op
	if !withOld {
		v.value = map[int]uint32{-1: math.MaxUint32}[op]
	}
	return v
}

func (o *oracle) run(r skein.Range3, l launch, _ taskHints[slice]) { forEachPoint(r, l.kernel3D.Run) }

func (o *oracle) runHostTask(_ string, r skein.Range3, operands operands[slice], _ taskHints[slice]) {
	forEachPoint(r, halo[slice](operands).runItem)
}

func forEachPoint(r skein.Range3, item func(z, y, x int)) {
	for z := r.Z.Lo; z < r.Z.Hi; z++ {
		for y := r.Y.Lo; y < r.Y.Hi; y++ {
			for x := r.X.Lo; x < r.X.Hi; x++ {
				item(z, y, x)
			}
		}
	}
}

type buffer interface {
	array
	skein.Buffer[uint32]
	Release()
}

// queue runs programs on Skein. It waits for its fences only at the end.
type queue[A buffer] struct {
	*skein.Queue
	dims   int
	create func(data []uint32) A
	waits  []func() ([]uint32, error)
}

func (q *queue[A]) newArray(data []uint32) A        { return q.create(data) }
func (q *queue[A]) release(a A)                     { a.Release() }
func (q *queue[A]) newScalar() skein.Scalar[uint32] { return skein.NewScalar[uint32](q.Queue) }

// wait discards the error, because queue errors are sticky.
func (q *queue[A]) wait() { _ = q.Wait() }

func (q *queue[A]) fenceScalar(s skein.Scalar[uint32]) {
	future := s.Fence()
	q.waits = append(q.waits, func() ([]uint32, error) {
		value, err := future.Wait()
		return []uint32{value}, err
	})
}

func (q *queue[A]) fence(a A, region skein.Range3, rank int) {
	view, _ := a.As3()
	options := []skein.FenceOption{skein.Within(region)}
	if rank >= 0 {
		prefilled := slices.Repeat([]uint32{7}, region.Z.Len()*region.Y.Len()*region.X.Len())
		options = append(options, skein.ToRank(rank%q.Ranks()), skein.Into(prefilled))
	}
	wait := view.Fence(options...).Wait
	if rank >= 0 && rank%q.Ranks() != q.Rank() {
		wait = nil
	}
	q.waits = append(q.waits, wait)
}

func (q *queue[A]) newReduction(s skein.Scalar[uint32], op int, withOld bool) skein.Reduction[uint32] {
	r := [...]skein.Reduction[uint32]{skein.Min(s), skein.Sum(s), skein.Max(s)}[op+1]
	if withOld {
		return r.WithOld()
	}
	return r
}

func (p taskHints[A]) buildHints(dims int) []skein.Hint {
	if p.grain == 0 {
		return nil
	}
	axes := slices.DeleteFunc([]int{0, 1, 2}[:dims], func(axis int) bool { return p.axes>>axis&1 == 0 })
	return []skein.Hint{
		skein.SplitAxes(axes...),
		skein.Granularity(slices.Repeat([]int{p.grain}, dims)...),
		skein.Oversubscribe(p.oversubscribe),
	}
}

func growRange(r skein.Range3) []skein.Range3 {
	grow := func(s skein.Range1) skein.Range1 { return skein.Span(s.Lo-2, s.Hi+2) }
	return []skein.Range3{skein.Box(grow(r.Z), grow(r.Y), grow(r.X))}
}

func (q *queue[A]) run(r skein.Range3, l launch, p taskHints[A]) {
	switch hints := p.buildHints(q.dims); {
	case p.mapper != 0:
		in, _ := p.in.As3()
		mappers := []skein.Mapper{skein.All(), skein.Neighbourhood(2, 2, 2), skein.MapFunc(growRange)}
		q.For3(r, l.kernel3D, append(p.buildHints(3), in.Read(mappers[p.mapper-1]))...)
	case q.dims == 1:
		q.For1(r.X, l.Kernel1, hints...)
	case q.dims == 2:
		q.For2(skein.Rect(r.Y, r.X), l.kernel2D, hints...)
	default:
		q.For3(r, l.kernel3D, hints...)
	}
}

type hostArray struct {
	// array is nil: host task bodies do not call add or max.
	array
	skein.Window3[uint32]
	buffer skein.Buffer3[uint32]
}

func (w hostArray) size() (int, int, int)     { return w.buffer.Size() }
func (w hostArray) at(z, y, x int) uint32     { return w.At(z, y, x) }
func (w hostArray) set(z, y, x int, v uint32) { w.Set(z, y, x, v) }

func (q *queue[A]) runHostTask(kind string, r skein.Range3, o operands[A], p taskHints[A]) {
	target, _ := o.out.As3()
	source, _ := o.in.As3()
	out := target.Overwrite(skein.OneToOne())
	in := source.Read(skein.Neighbourhood(2, 2, 2))
	body := func(t *skein.Task, chunk skein.Range3) error {
		k := halo[hostArray]{
			hostArray{nil, out.In(t), target},
			hostArray{nil, in.In(t), source},
			o.dz,
			o.dy,
			o.dx,
			o.seed,
		}
		forEachPoint(chunk, k.runItem)
		return nil
	}
	switch {
	case kind == "host on one rank":
		out = target.Write(skein.Fixed(r))
		in = source.Read(skein.All())
		q.HostOn(int(o.seed)%q.Ranks(), func(t *skein.Task) error { return body(t, r) }, out, in)
	case kind == "collective":
		// Blocks of columns are assigned to the ranks cyclically.
		columns := func(ranks skein.Range1) (all []skein.Range3) {
			for x := r.X.Lo; x < r.X.Hi; x += 1 + r.X.Len()/8 {
				if rank := (x - r.X.Lo) % q.Ranks(); ranks.Lo <= rank && rank < ranks.Hi {
					all = append(all, skein.Box(r.Z, r.Y, skein.Span(x, min(x+1+r.X.Len()/8, r.X.Hi))))
				}
			}
			return all
		}
		out = target.Write(skein.MapFunc(columns))
		in = source.Read(skein.All())
		q.Collective(func(t *skein.Task, c *collective.Comm) (err error) {
			for _, chunk := range columns(skein.Span(c.Rank(), c.Rank()+1)) {
				err = errors.Join(err, body(t, chunk))
			}
			return errors.Join(err, collective.Barrier(c))
		}, out, in)
	case kind == "native" && !strings.Contains(strings.Join(q.Devices(), ""), "cuda"):
		q.Native3(r, body, append(p.buildHints(3), out, in)...)
	default:
		q.Host3(r, body, append(p.buildHints(3), out, in)...)
	}
}

func runOnQueue[A buffer](
	q *skein.Queue, p program, zeros func() A, from func([]uint32) A,
) (snapshots [][]uint32, err error) {
	m := &queue[A]{Queue: q, dims: p.dims, create: func(data []uint32) A {
		if data == nil {
			return zeros()
		}
		return from(data)
	}}
	runProgram(m, p.seed, p.size, map[string]int{})
	for _, wait := range m.waits {
		if wait == nil {
			snapshots = append(snapshots, nil)
			continue
		}
		snapshot, err := wait()
		if err != nil {
			return nil, err
		}
		snapshots = append(snapshots, snapshot)
	}
	return snapshots, nil
}

func (p program) runOnQueue(q *skein.Queue) ([][]uint32, error) {
	z, y, x := p.size[0], p.size[1], p.size[2]
	switch p.dims {
	case 1:
		return runOnQueue(q, p, func() array1 { return array1{skein.NewBuffer1[uint32](q, x)} },
			func(data []uint32) array1 { return array1{skein.Buffer1From(q, data)} })
	case 2:
		return runOnQueue(q, p, func() array2 { return array2{skein.NewBuffer2[uint32](q, y, x)} },
			func(data []uint32) array2 { return array2{skein.Buffer2From(q, data, y, x)} })
	}
	return runOnQueue(q, p, func() array3 { return array3{skein.NewBuffer3[uint32](q, z, y, x)} },
		func(data []uint32) array3 { return array3{skein.Buffer3From(q, data, z, y, x)} })
}
