package grid

import "unsafe"

// Array is dense, row-major storage for the elements of Box. Data may be a device address.
type Array struct {
	Box      Box
	ElemSize int
	Data     unsafe.Pointer
}

// Bytes returns the size of the storage in bytes.
func (a *Array) Bytes() int { return a.Box.Volume() * a.ElemSize }

// Strides returns the plane stride and the row stride, in elements.
func (a *Array) Strides() (plane, row int) {
	return a.Box.Len(1) * a.Box.Len(2), a.Box.Len(2)
}

// Offset returns the byte offset from Data to the element at p.
func (a *Array) Offset(p Point) int {
	b := &a.Box
	return (((p[0]-b.Min[0])*b.Len(1)+p[1]-b.Min[1])*b.Len(2) + p[2] - b.Min[2]) * a.ElemSize
}

// At returns the address of the element at p.
func (a *Array) At(p Point) unsafe.Pointer { return unsafe.Add(a.Data, a.Offset(p)) }

// IsContiguous reports whether the elements of box occupy one contiguous byte range of a.
func (a *Array) IsContiguous(box Box) bool {
	hasFullRows := box.Len(2) == a.Box.Len(2)
	if box.Len(0) > 1 {
		return hasFullRows && box.Len(1) == a.Box.Len(1)
	}
	return hasFullRows || box.Len(1) == 1
}

// SliceBytes returns the bytes of n consecutive elements that start at p. Data must be in host memory.
func (a *Array) SliceBytes(p Point, n int) []byte {
	return unsafe.Slice((*byte)(a.At(p)), n*a.ElemSize)
}

// Copy copies the elements of box from src to dst, both in host memory. If src is nil, it zeroes them.
func Copy(dst, src *Array, box Box) {
	length, rows, planes := box.Len(2), box.Len(1), box.Len(0)
	if dst.IsContiguous(box) && (src == nil || src.IsContiguous(box)) {
		length = box.Volume()
		rows = 1
		planes = 1
	}
	for z := range planes {
		for y := range rows {
			p := Point{box.Min[0] + z, box.Min[1] + y, box.Min[2]}
			if src == nil {
				clear(dst.SliceBytes(p, length))
			} else {
				copy(dst.SliceBytes(p, length), src.SliceBytes(p, length))
			}
		}
	}
}
