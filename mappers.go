package skein

import (
	"errors"
	"fmt"

	"github.com/skein/skein/internal/compiler/access"
	"github.com/skein/skein/internal/grid"
	"github.com/skein/skein/internal/kernel"
	"github.com/skein/skein/runtime"
	"github.com/skein/skein/runtime/taskspec"
)

// Range is a range of any number of dimensions.
type Range interface {
	Range1 | Range2 | Range3
	box() grid.Box
	dims() int
}

func (r Range1) box() grid.Box { return grid.NewBox1D(r.Lo, r.Hi) }
func (r Range2) box() grid.Box { return r.X.box().Slice(1, r.Y.Lo, r.Y.Hi) }
func (r Range3) box() grid.Box { return Rect(r.Y, r.X).box().Slice(0, r.Z.Lo, r.Z.Hi) }
func (Range1) dims() int       { return 1 }
func (Range2) dims() int       { return 2 }
func (Range3) dims() int       { return 3 }

func convertBoxToRange[R Range](b grid.Box) (r R) {
	z, y, x := Span(b.Min[0], b.Max[0]), Span(b.Min[1], b.Max[1]), Span(b.Min[2], b.Max[2])
	switch r := any(&r).(type) {
	case *Range1:
		*r = x
	case *Range2:
		*r = Rect(y, x)
	case *Range3:
		*r = Box(z, y, x)
	}
	return r
}

// Mapper is a range mapper: it maps a chunk of a task to the buffer region that the chunk accesses.
type Mapper struct {
	resolve func(task, buffer extent) (access.Mapper, error)
}

type extent struct {
	dims int
	box  grid.Box
	// handle is set for a buffer.
	handle *kernel.Handle
}

// newChunkRelativeMapper returns a mapper whose regions are derived from the chunk's indices. It requires the task and
// the buffer to have the same number of dimensions.
func newChunkRelativeMapper(buildMapper func(dims int) (access.Mapper, error)) Mapper {
	return Mapper{func(task, buffer extent) (access.Mapper, error) {
		if task.dims != buffer.dims {
			return access.Mapper{}, fmt.Errorf("needs a range of %d dimensions like the buffer's, not %d; use All, "+
				"Fixed, EvenSplit or MapFunc", buffer.dims, task.dims)
		}
		m, err := buildMapper(task.dims)
		if m.Kind == access.Slice {
			task.box = task.box.Slice(m.Axis, 0, buffer.box.Max[m.Axis])
		}
		return m, errors.Join(err, buffer.checkContains(task.box))
	}}
}

func (s extent) checkContains(box grid.Box) error {
	if box.Empty() || s.box.ContainsBox(&box) {
		return nil
	}
	return fmt.Errorf("reaches %s, outside the buffer's %s", box.Format(s.dims), s.box.Format(s.dims))
}

// OneToOne maps a chunk to the elements with the same indices.
func OneToOne() Mapper {
	return newChunkRelativeMapper(func(int) (access.Mapper, error) { return access.Mapper{}, nil })
}

// Neighbourhood maps a chunk to its indices, extended by distances along each axis and clamped to the buffer.
func Neighbourhood(distances ...int) Mapper {
	return newNeighborhoodMapper(access.Neighbourhood, distances)
}

// AxisNeighbourhood is a [Neighbourhood] without the corners.
func AxisNeighbourhood(distances ...int) Mapper {
	return newNeighborhoodMapper(access.AxisNeighbourhood, distances)
}

func newNeighborhoodMapper(kind access.MapperKind, distances []int) Mapper {
	return newChunkRelativeMapper(func(dims int) (m access.Mapper, err error) {
		halo, ok := padToAllAxes(distances, dims, 0)
		if !ok {
			err = fmt.Errorf("takes a distance from 0 for each of %d axes, not %v", dims, distances)
		}
		return access.Mapper{Kind: kind, Halo: halo}, err
	})
}

// Slice maps a chunk to its indices, extended over the whole buffer along the zero-based axis.
func Slice(axis int) Mapper {
	return newChunkRelativeMapper(func(dims int) (access.Mapper, error) {
		if axis < 0 || axis >= dims {
			return access.Mapper{}, fmt.Errorf("slices along axis %d, but there are %d", axis, dims)
		}
		return access.Mapper{Kind: access.Slice, Axis: grid.Axes - dims + axis}, nil
	})
}

// All maps every chunk to the whole buffer.
func All() Mapper {
	return Mapper{func(_, buffer extent) (access.Mapper, error) {
		return access.Mapper{Kind: access.Fixed, Box: buffer.box}, nil
	}}
}

// Fixed maps every chunk to the range r.
func Fixed[R Range](r R) Mapper {
	return Mapper{func(_, buffer extent) (access.Mapper, error) {
		if r.dims() != buffer.dims {
			return access.Mapper{}, fmt.Errorf("has a range of %d dimensions, and the buffer %d", r.dims(), buffer.dims)
		}
		return access.Mapper{Kind: access.Fixed, Box: r.box()}, buffer.checkContains(r.box())
	}}
}

// EvenSplit partitions the buffer's first axis evenly among the items of a one-dimensional range, such as the ranks of
// a collective task.
func EvenSplit() Mapper {
	return Mapper{func(task, buffer extent) (access.Mapper, error) {
		if task.dims != 1 {
			return access.Mapper{}, errors.New("splits evenly among the items of a one-dimensional range; use " +
				"OneToOne or MapFunc")
		}
		axis := grid.Axes - buffer.dims
		split := grid.Split{Box: buffer.box, Parts: grid.Point{1, 1, 1}, Grain: grid.Point{1, 1, 1}}
		split.Parts[axis] = task.box.Len(2)
		return access.Mapper{Kind: access.Function, Func: func(chunk grid.Box) []grid.Box {
			return []grid.Box{split.GetChunkBounds(grid.NewBoxFromSize(split.Parts).Slice(axis,
				chunk.Min[2]-task.box.Min[2], chunk.Max[2]-task.box.Min[2]))}
		}}, nil
	}}
}

// RankSplit maps each rank of a collective task to its chunk in the default split of the buffer's range, or of a
// compact buffer's space. Data that a kernel with that split has written needs no transfer. A rank's chunk may be
// empty.
func RankSplit() Mapper {
	return Mapper{func(_, buffer extent) (access.Mapper, error) {
		split, err := runtime.SplitOverRanks(buffer.handle, buffer.dims)
		return access.Mapper{Kind: access.RankSplit, Split: &split}, err
	}}
}

// MapFunc maps a chunk to the ranges that f returns, clamped to the buffer. The region of a chunk must be the union of
// the regions of its subchunks. Every rank calls f for every rank's chunk, at each submission.
func MapFunc[Chunk, Region Range](f func(chunk Chunk) []Region) Mapper {
	return Mapper{func(task, buffer extent) (access.Mapper, error) {
		var chunk Chunk
		var region Region
		if chunk.dims() != task.dims || region.dims() != buffer.dims {
			return access.Mapper{}, fmt.Errorf("is a %T, but must map %d dimensions to %d", f, task.dims, buffer.dims)
		}
		return access.Mapper{Kind: access.Function, Func: func(chunk grid.Box) (boxes []grid.Box) {
			for _, r := range f(convertBoxToRange[Chunk](chunk)) {
				boxes = append(boxes, r.box())
			}
			return boxes
		}}, nil
	}}
}

// declaration implements Hint for the access types.
type declaration struct{ access *taskspec.Access }

func declareAccess(h *kernel.Handle, dims int, mode access.Mode, m Mapper) declaration {
	return declaration{&taskspec.Access{Handle: h, Mode: mode,
		Mapper: func(taskDims int, items grid.Box) (access.Mapper, error) {
			if m.resolve == nil {
				return access.Mapper{}, errors.New("is a zero value; use one such as OneToOne")
			}
			return m.resolve(extent{dims: taskDims, box: items}, extent{dims, grid.NewBoxFromSize(h.Size), h})
		}}}
}

func (d declaration) addTo(h *taskspec.Hints, _ int) {
	if d.access == nil {
		addHintError(h, "an access is a zero value; use a buffer's Read, Write or Overwrite")
	} else {
		h.Access = append(h.Access, d.access)
	}
}
