package npy

import (
	"bufio"
	"io"
	"os"
	"slices"
	"unsafe"

	"github.com/skein/skein"
	"github.com/skein/skein/internal/parallelfile"
)

func readWindow[T any](file *os.File, h *header, l *layout, w skein.Window3[T]) error {
	data := io.NewSectionReader(file, h.dataOffset, h.dataBytes)
	var fortranReader *bufio.Reader
	if h.fortran && len(l.shape) > 1 {
		fortranReader = bufio.NewReaderSize(nil, 1<<16)
	}
	bigEndianRanges, _ := appendBigEndianRanges(nil, l.itemType, 0, parseDtype(h.descr).bigEndian)
	array := parallelfile.Array[T]{Rows: l.size[1], Cols: l.size[2]}
	for tile := range w.Tiles() {
		if fortranReader != nil {
			if err := readFortran(data, fortranReader, l, tile); err != nil {
				return err
			}
		}
		for offset, extent := range array.Extents(tile, 0, l.getDataSize()) {
			if fortranReader == nil {
				if _, err := data.ReadAt(extent, offset); err != nil {
					return err
				}
			}
			itemBytes := int(l.itemType.Size())
			for itemOffset := 0; itemOffset < len(extent) && bigEndianRanges != nil; itemOffset += itemBytes {
				for _, scalar := range bigEndianRanges {
					slices.Reverse(extent[itemOffset+scalar.offset:][:scalar.size])
				}
			}
		}
	}
	return nil
}

// tileAxis is the index range of a tile along one axis, with the byte strides in the file and in memory.
type tileAxis struct {
	skein.Range1
	fileStride, memoryStride int
}

// readFortran reads tile from column-major data, in order of increasing file offset.
func readFortran[T any](
	data *io.SectionReader, reader *bufio.Reader, l *layout, tile skein.Tile[T, skein.Range3],
) error {
	r, itemSize := tile.Range, int(l.itemType.Size())
	plane, row := tile.PlaneStride, tile.RowStride
	axes := []tileAxis{{r.Z, 0, plane * l.elemSize}, {r.Y, 0, row * l.elemSize}, {r.X, 0, l.elemSize}}[3-l.dims:]
	for _, n := range l.shape[l.dims:] {
		axes = append(axes, tileAxis{skein.Span(0, n), 0, axes[len(axes)-1].memoryStride / n})
	}
	for i, stride := 0, itemSize; i < len(axes); i++ {
		axes[i].fileStride, stride = stride, stride*l.shape[i]
	}

	position := -1 // offset of reader in data, or -1 before the first seek
	scratch := make([]byte, min(axes[0].Len(), 1<<12)*itemSize)
	var readAxis func(axisIndex, offset int, destination unsafe.Pointer) error
	readAxis = func(axisIndex, offset int, destination unsafe.Pointer) (err error) {
		axis := axes[axisIndex]
		offset += axis.Lo * axis.fileStride
		if axisIndex > 0 {
			for i := 0; i < axis.Len() && err == nil; i++ {
				err = readAxis(axisIndex-1, offset+i*axis.fileStride, unsafe.Add(destination, i*axis.memoryStride))
			}
			return err
		}
		if position >= 0 && offset-position <= reader.Buffered() {
			_, err = reader.Discard(offset - position)
		} else {
			_, err = data.Seek(int64(offset), io.SeekStart)
			reader.Reset(data)
		}
		position = offset + axis.Len()*itemSize
		for i := 0; i < axis.Len() && err == nil; {
			pending := scratch[:min(len(scratch), (axis.Len()-i)*itemSize)]
			for _, err = io.ReadFull(reader, pending); len(pending) > 0; i++ {
				pending = pending[copy(unsafe.Slice((*byte)(unsafe.Add(destination, i*axis.memoryStride)), itemSize),
					pending):]
			}
		}
		return err
	}
	return readAxis(len(axes)-1, 0, unsafe.Pointer(&tile.Data[0]))
}
