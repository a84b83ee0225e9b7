package kernel

import (
	"fmt"
	"sync"

	"github.com/skein/skein/internal/compiler/ir"
	"github.com/skein/skein/internal/grid"
)

var packVariants sync.Map // of element size and axis to *Variant

// Pack returns a launch that gathers rows along rowAxis: row i of box in dst
// becomes row rows[i] of src. It is for devices that cannot run Go.
func Pack(dst, src, rows *grid.Array, box grid.Box, rowAxis int) *Launch {
	key := [2]int{dst.ElemSize, rowAxis}
	v, known := packVariants.Load(key)
	if !known {
		v, _ = packVariants.LoadOrStore(key, newPackVariant(dst.ElemSize, rowAxis))
	}
	return &Launch{
		Variant: v.(*Variant), Chunk: box, Value: Bytes([]int{1, 2, 3}),
		Slots:       []Binding{{First: 0, End: 1}, {First: 1, End: 2}, {First: 2, End: 3}},
		Allocations: []BoundAllocation{{Array: dst}, {Array: src}, {Array: rows}},
	}
}

func newPackVariant(elemSize, rowAxis int) *Variant {
	word := map[int]*ir.Type{1: ir.Uint8, 2: ir.Uint16, 4: ir.Uint32, 8: ir.Uint64}[min(elemSize&-elemSize, 8)]
	elem := &ir.Type{Kind: ir.Array, Elem: word, Len: elemSize / word.Size, Size: elemSize, Align: word.Size}
	k := &ir.Kernel{
		Name: fmt.Sprint("pack", elemSize),
		Dims: grid.Axes - rowAxis,
		Type: &ir.Type{Kind: ir.Struct, Size: 24, Align: 8},
	}
	matrix := &ir.Type{Kind: ir.Handle, Size: 8, Align: 8, Elem: elem, Len: k.Dims}
	rowList := &ir.Type{Kind: ir.Handle, Size: 8, Align: 8, Elem: ir.Int64, Len: 1}
	for i, handle := range []*ir.Type{matrix, matrix, rowList} {
		k.Type.Fields = append(k.Type.Fields, ir.Field{Type: handle, Offset: 8 * i})
		k.Slots = append(k.Slots, ir.Slot{Offset: 8 * i, Type: handle})
	}
	var item []*ir.Expr
	for axis := rowAxis; axis < grid.Axes; axis++ {
		item = append(item, &ir.Expr{Op: ir.Item, Type: ir.Int64, Value: int64(axis)})
	}
	k.Vars = []*ir.Var{{ID: 0, Type: ir.Int64}, {ID: 1, Type: elem}}
	fields, row, value := ir.New(ir.Value, k.Type), k.Vars[0].Read(), k.Vars[1].Read()
	k.Accesses = []*ir.Access{
		{ID: 0, Kind: ir.Load, Handle: fields.Part(2), Index: item[:1], Value: row},
		{ID: 1, Kind: ir.Load, Handle: fields.Part(1), Index: append([]*ir.Expr{row}, item[1:]...), Value: value},
		{ID: 2, Kind: ir.Store, Handle: fields.Part(0), Index: item, Value: value},
	}
	for _, a := range k.Accesses {
		k.Body = append(k.Body, a)
	}
	return &Variant{Kernel: &Kernel{Kernel: k}}
}
