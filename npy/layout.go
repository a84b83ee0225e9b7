package npy

import (
	"encoding/binary"
	"fmt"
	"math"
	"reflect"
	"slices"
	"strings"
)

// layout describes a buffer as a NumPy array. itemType is the buffer's element type with any array dimensions removed;
// those dimensions are appended to shape.
type layout struct {
	size           [3]int
	dims, elemSize int
	shape          []int
	itemType       reflect.Type
	descr          string
}

func newLayout(elem reflect.Type, size [3]int, dims int) *layout {
	l := &layout{size: size, dims: dims, elemSize: int(elem.Size())}
	itemType, inner := unwrapArrayType(elem)
	l.itemType, l.shape, l.descr = itemType, slices.Concat(size[3-dims:], inner), formatDtype(itemType)
	return l
}

func unwrapArrayType(t reflect.Type) (itemType reflect.Type, shape []int) {
	for ; t.Kind() == reflect.Array; t = t.Elem() {
		shape = append(shape, t.Len())
	}
	return t, shape
}

// formatDtype returns the little-endian dtype of t, a numeric or struct type, in NumPy's notation.
func formatDtype(t reflect.Type) string {
	if t.Kind() != reflect.Struct {
		order, v, code := "<", reflect.Zero(t), 'b'
		if t.Size() == 1 {
			order = "|"
		}
		for letter, matches := range map[rune]bool{
			'i': v.CanInt(), 'u': v.CanUint(), 'f': v.CanFloat(), 'c': v.CanComplex(),
		} {
			if matches {
				code = letter
			}
		}
		return fmt.Sprintf("'%s%c%d'", order, code, t.Size())
	}
	var fields []string
	var end uintptr
	padTo := func(offset uintptr) {
		if offset > end {
			fields = append(fields, fmt.Sprintf("('', '|V%d')", offset-end))
		}
	}
	for f := range t.Fields() {
		if f.Name == "_" || f.Type.Size() == 0 {
			continue
		}
		itemType, shape := unwrapArrayType(f.Type)
		field := fmt.Sprintf("('%s', %s", f.Name, formatDtype(itemType))
		if shape != nil {
			field += ", " + formatTuple(shape)
		}
		padTo(f.Offset)
		fields, end = append(fields, field+")"), f.Offset+f.Type.Size()
	}
	padTo(t.Size())
	return "[" + strings.Join(fields, ", ") + "]"
}

func formatTuple(values []int) string {
	text := strings.ReplaceAll(strings.Trim(fmt.Sprint(values), "[]"), " ", ", ")
	if len(values) == 1 {
		text += ","
	}
	return "(" + text + ")"
}

// encodeHeader returns the file header, in the lowest format version that can represent it.
func (l *layout) encodeHeader() []byte {
	const alignment = 64
	text := fmt.Sprintf("{'descr': %s, 'fortran_order': False, 'shape': %s, }", l.descr, formatTuple(l.shape))
	version, lengthBytes := byte(1), 2
	if len(text) > math.MaxUint16-alignment || strings.ContainsFunc(text, func(r rune) bool { return r > 127 }) {
		version, lengthBytes = 3, 4
	}
	text += strings.Repeat(" ", alignment-1-(len(magic)+2+lengthBytes+len(text))%alignment) + "\n"
	length := binary.LittleEndian.AppendUint32(nil, uint32(len(text)))[:lengthBytes]
	return slices.Concat([]byte(magic), []byte{version, 0}, length, []byte(text))
}

// getDataSize returns the number of bytes that follow the header.
func (l *layout) getDataSize() int64 { return int64(l.size[0] * l.size[1] * l.size[2] * l.elemSize) }

// validateHeader returns an error if the dtype, shape or data size of h does not match l.
func (l *layout) validateHeader(h *header) error {
	switch {
	case parseDtype(h.descr).canonical != parseDtype(l.descr).canonical:
		return fmt.Errorf("the file holds the type %.200s, and the buffer %s (%v); convert it with NumPy's astype, or use a buffer of that type",
			h.descr, l.descr, l.itemType)
	case !slices.Equal(h.shape, l.shape):
		return fmt.Errorf("the file has the shape %s, and the buffer %s; create the buffer from npy.Shape",
			formatTuple(h.shape), formatTuple(l.shape))
	case h.dataBytes < l.getDataSize():
		return fmt.Errorf("the file is cut off: it has %d of the %d bytes of its data; save or copy it again",
			h.dataBytes, l.getDataSize())
	}
	return nil
}

// byteRange is the location of one scalar within an array item.
type byteRange struct{ offset, size int }

// appendBigEndianRanges appends to ranges the byte range of each big-endian scalar in t, which starts at offset. Each
// dtype field consumes one entry of bigEndian; the remaining entries are returned.
func appendBigEndianRanges(ranges []byteRange, t reflect.Type, offset int, bigEndian []bool) ([]byteRange, []bool) {
	remaining := bigEndian
	switch t.Kind() {
	case reflect.Array:
		for i := range t.Len() {
			ranges, remaining = appendBigEndianRanges(ranges, t.Elem(), offset+i*int(t.Elem().Size()), bigEndian)
		}
	case reflect.Struct:
		for f := range t.Fields() {
			if f.Name != "_" && f.Type.Size() > 0 {
				ranges, remaining = appendBigEndianRanges(ranges, f.Type, offset+int(f.Offset), remaining)
			}
		}
	default:
		size := int(t.Size())
		remaining = bigEndian[1:]
		if bigEndian[0] && reflect.Zero(t).CanComplex() {
			ranges = append(ranges, byteRange{offset, size / 2}, byteRange{offset + size/2, size / 2})
		} else if bigEndian[0] {
			ranges = append(ranges, byteRange{offset, size})
		}
	}
	return ranges, remaining
}
