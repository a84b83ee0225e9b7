package itemloops

import (
	"fmt"

	"github.com/skein/skein/internal/compiler/callconv"
	"github.com/skein/skein/internal/compiler/ir"
	"github.com/skein/skein/internal/compiler/schedule"
	"github.com/skein/skein/internal/grid"
	"github.com/skein/skein/internal/kernel"
)

// TileStep is the item functions of one launch within a temporal tile.
type TileStep struct{ Edge, Interior *ir.Function }

// getTileCell returns a cell of the shared array of slot. The planes form a circular queue.
func (items *Items) getTileCell(v *kernel.Variant, slot int, plane, row, column *ir.Expr) *ir.Expr {
	tile := v.Tile
	if items.tileArrays[slot] == nil {
		planeType := ir.NewArray(v.Slots[slot].Type.Elem, tile.Region[1]*tile.Region[2])
		items.tileArrays[slot] = (&ir.Var{Name: "tile", Type: ir.NewArray(planeType, tile.Depth()), Space: ir.WorkGroupSpace}).Read()
	}
	offset := row.ConvertTo(ir.Int32).Times(tile.Region[2]).Plus(column)
	return items.tileArrays[slot].Index(plane.ConvertTo(ir.Uint32).Apply(ir.Rem, tile.Depth())).Index(offset)
}

// GetTileElement returns the copy in shared memory of the element at index of the buffer in slot.
func (items *Items) GetTileElement(v *kernel.Variant, slot int, index callconv.Point) *ir.Expr {
	origin := items.TileOrigin
	return items.getTileCell(v, slot, index[0].Minus(origin[0]), index[1].Minus(origin[1]), index[2].Minus(origin[2]))
}

// tileNest is the work of one thread in a block that runs a temporal tile.
type tileNest struct {
	*nest
	tile *schedule.TemporalTile
	// origin is the first index of the block's region.
	origin callconv.Point
	// A thread goes down rowsPerThread rows of a column, so that it keeps what they have in common in registers.
	threadsPerRow, rowsPerThread int
}

func newTileNest(n *nest) tileNest {
	tile := n.variant.Tile
	threadsPerRow := min(tile.Region[2], n.schedule.ThreadsPerBlock)
	return tileNest{
		n,
		tile,
		n.items.TileOrigin,
		threadsPerRow,
		tile.Region[1] * threadsPerRow / n.schedule.ThreadsPerBlock,
	}
}

func newInt32(value int) *ir.Expr { return ir.Constant(ir.Int32, int64(value)) }

func (n tileNest) buildThread(b *ir.Builder, c callconv.Context) {
	tile, chunk, interior := n.tile, c.Box("chunk"), c.Box("interior")
	for axis, size := range tile.Tile() {
		b.Assign(
			n.origin[axis],
			chunk.Min(axis).Plus(blockIndex[axis].ConvertTo(ir.Int64).Times(size)).Minus(tile.Halo[axis]),
		)
	}
	advance := func(function *ir.Function, newestPlane *ir.Expr) {
		b.Evaluate(c.Call(function, n.origin[0], n.origin[1], n.origin[2], newestPlane))
	}
	advanceAnywhere := n.addAdvanceFunction("advance_tile", ir.False)
	if tile.Lag == 0 {
		advance(advanceAnywhere, newInt32(0))
		return
	}
	// Most planes need none of the tests, which would take longer than the items.
	advanceInInterior := n.addAdvanceFunction("advance_interior_tile", ir.True)
	front, lastPlane, totalLag := n.origin[0], tile.Region[0]-tile.Halo[0], len(n.items.TileSteps)*tile.Lag
	end := b.Declare("end", chunk.Max(0).Minus(front).Min(lastPlane).Plus(totalLag).ConvertTo(ir.Int32))
	interiorStart, interiorEnd := b.Declare("interior_start", newInt32(0)), b.Declare("interior_end", newInt32(0))
	b.If(n.covers(interior, interior.Min(0), tile.Halo), func() {
		b.Assign(
			interiorStart,
			interior.Min(0).Minus(front).Max(tile.Halo[0]).Min(tile.Region[0]).Plus(totalLag).ConvertTo(ir.Int32),
		)
		b.Assign(interiorEnd, interior.Max(0).Minus(front).Min(lastPlane).Max(0).ConvertTo(ir.Int32))
	})
	newestPlane := b.Declare("newest_plane", newInt32(0))
	b.While(newestPlane.LessThan(end), func() {
		b.If(interiorStart.AtMost(newestPlane), func() {
			b.ForRemaining(newestPlane, interiorEnd, 1, func() { advance(advanceInInterior, newestPlane) }).Hint = unroll(1)
		})
		advance(advanceAnywhere, newestPlane)
		b.Assign(newestPlane, newestPlane.Plus(1))
	})
}

// covers returns whether box contains the cells of plane z that are within margin of the tile.
func (n tileNest) covers(box callconv.Box, z *ir.Expr, margin grid.Point) *ir.Expr {
	first, last := callconv.Point{z}, callconv.Point{z}
	for axis := 1; axis < grid.Axes; axis++ {
		first[axis] = n.origin[axis].Plus(n.tile.Halo[axis] - margin[axis])
		last[axis] = n.origin[axis].Plus(n.tile.Region[axis] - n.tile.Halo[axis] + margin[axis] - 1)
	}
	return ir.NewConjunction(box.Contains(first), box.Contains(last))
}

// cell is a position in the region, and the index that it holds.
type cell struct {
	plane, row, column *ir.Expr
	index              callconv.Point
}

func (n tileNest) newCell(plane, row, column *ir.Expr) cell {
	return cell{
		plane,
		row,
		column,
		callconv.Point{n.origin[0].Plus(plane), n.origin[1].Plus(row), n.origin[2].Plus(column)},
	}
}

// getFirstCell returns the row and the column at which this thread starts.
func (n tileNest) getFirstCell() (row, column *ir.Expr) {
	thread := ThreadIndex[2]
	return thread.Apply(ir.Div, n.threadsPerRow).Times(n.rowsPerThread).ConvertTo(ir.Int32),
		thread.Apply(ir.Rem, n.threadsPerRow).ConvertTo(ir.Int32)
}

// isWithinMargin returns whether a position of the region along axis is within margin of the tile.
func (n tileNest) isWithinMargin(axis int, position *ir.Expr, margin grid.Point) *ir.Expr {
	skipped := n.tile.Halo[axis] - margin[axis]
	return ir.NewConjunction(newInt32(skipped).AtMost(position), position.LessThan(n.tile.Region[axis]-skipped))
}

// forEachCell appends loops over this thread's cells of plane that are within margin of the tile.
func (n tileNest) forEachCell(b *ir.Builder, plane *ir.Expr, margin grid.Point, body func(cell)) {
	firstRow, firstColumn := n.getFirstCell()
	marginStart, endRow := newInt32(n.tile.Halo[1]-margin[1]), firstRow.Plus(n.rowsPerThread)
	marginEnd := newInt32(n.tile.Region[1]).Minus(marginStart)
	b.For("column", firstColumn, newInt32(n.tile.Region[2]), func(column *ir.Expr) {
		b.If(n.isWithinMargin(2, column, margin), func() {
			start := ir.NewSelect(firstRow.LessThan(marginStart), marginStart, firstRow)
			end := b.Declare("end_row", ir.NewSelect(marginEnd.LessThan(endRow), marginEnd, endRow))
			b.For("row", start, end, func(row *ir.Expr) { body(n.newCell(plane, row, column)) }).Hint = unroll(4)
		})
	}).Step = n.threadsPerRow
}

// addAdvanceFunction adds a function that loads the newest plane, runs each step on
// its own plane, and stores the oldest. If isInterior is true, it has no tests.
func (n tileNest) addAdvanceFunction(name string, isInterior *ir.Expr) *ir.Function {
	newestPlane, tile := ir.NewVariable("newest_plane", ir.Int32), n.tile
	return n.addFunction(
		n.context.NewFunction(name, n.origin[0], n.origin[1], n.origin[2], newestPlane),
		func(b *ir.Builder) {
			onPlane := func(lag int, margin grid.Point, body func(plane *ir.Expr)) {
				plane := b.Declare("plane", newestPlane.Minus(lag))
				b.If(ir.NewDisjunction(isInterior, n.isWithinMargin(0, plane, margin)), func() { body(plane) })
			}
			// A load replaces a plane that was last read before the barrier ahead of the stores.
			onPlane(0, tile.Halo, func(plane *ir.Expr) {
				for i := range tile.Written {
					n.loadPlane(b, i, plane, isInterior)
				}
			})
			for i, margin := range tile.Margins {
				b.Append(&ir.Barrier{})
				onPlane((i+1)*tile.Lag, margin, func(plane *ir.Expr) { n.runStep(b, i, plane, isInterior) })
			}
			b.Append(&ir.Barrier{})
			onPlane(len(tile.Margins)*tile.Lag, grid.Point{}, func(plane *ir.Expr) {
				for i := range tile.Written {
					n.storePlane(b, i, plane, isInterior)
				}
			})
		},
	)
}

// tiledArray is the arguments for the array at an index of TemporalTile.Written. Within owned, its
// elements are read from source and stored to destination. Elsewhere within allocated, they are at base.
type tiledArray struct {
	slot                      int
	allocated, owned          callconv.Box
	source, destination, base *ir.Expr
}

func (n tileNest) getArray(index int) tiledArray {
	c, slot, path := n.context, n.tile.Written[index], fmt.Sprintf("tiled_array[%d].", index)
	address := func(path string) *ir.Expr { return c.Args.Field(path, callconv.BytePointer) }
	return tiledArray{
		slot:      slot,
		allocated: c.Box(path + "allocated"),
		owned:     c.Box(path + "owned"),
		source: address(
			path + "source",
		),
		destination: address(path + "destination"),
		base:        address(fmt.Sprintf("piece[%d].origin", slot)),
	}
}

// getCopies returns the cell in shared memory, and the same element in the array at base.
func (n tileNest) getCopies(array tiledArray, base *ir.Expr, at cell) (shared, global *ir.Expr) {
	shared = n.items.getTileCell(n.variant, array.slot, at.plane, at.row, at.column)
	address := ir.NewIntrinsic("locate_from_base", base.Type,
		base, n.context.Args, ir.NewInt(array.slot+1), ir.NewInt(shared.Type.Size), at.index[0], at.index[1], at.index[2])
	return shared, address.ConvertTo(ir.NewPointer(shared.Type)).Dereference()
}

func (n tileNest) loadPlane(b *ir.Builder, arrayIndex int, plane, isInterior *ir.Expr) {
	array := n.getArray(arrayIndex)
	b.IfElse(ir.NewDisjunction(isInterior, n.covers(array.owned, n.origin[0].Plus(plane), n.tile.Halo)), func() {
		// With no branches, all of a thread's loads are in flight at once.
		firstRow, firstColumn := n.getFirstCell()
		b.For("cell", newInt32(0), newInt32(n.tile.Region[1]*n.tile.Region[2]/n.schedule.ThreadsPerBlock), func(i *ir.Expr) {
			row := firstRow.Plus(i.Apply(ir.Rem, n.rowsPerThread))
			column := firstColumn.Plus(i.Apply(ir.Div, n.rowsPerThread).Times(n.threadsPerRow))
			b.Assign(n.getCopies(array, array.source, n.newCell(plane, row, column)))
		}).Hint = unroll(0)
	}, func() {
		n.forEachCell(b, plane, n.tile.Halo, func(at cell) {
			b.If(array.allocated.Contains(at.index), func() {
				b.Assign(n.getCopies(array, ir.NewSelect(array.owned.Contains(at.index), array.source, array.base), at))
			})
		})
	})
}

func (n tileNest) storePlane(b *ir.Builder, arrayIndex int, plane, isInterior *ir.Expr) {
	array := n.getArray(arrayIndex)
	n.forEachCell(b, plane, grid.Point{}, func(at cell) {
		b.If(ir.NewDisjunction(isInterior, array.owned.Contains(at.index)), func() {
			shared, global := n.getCopies(array, array.destination, at)
			b.Assign(global, shared)
		})
	})
}

func (n tileNest) runStep(b *ir.Builder, index int, plane, isInterior *ir.Expr) {
	c, step, margin, path := n.context, n.items.TileSteps[index], n.tile.Margins[index], fmt.Sprintf(
		"tile_step[%d].",
		index,
	)
	run := func(function *ir.Function, at cell) {
		b.Evaluate(callItem(c, function, zero, at.index, n.origin[:]...))
	}
	b.IfElse(ir.NewDisjunction(isInterior, n.covers(c.Box(path+"interior"), n.origin[0].Plus(plane), margin)), func() {
		n.forEachCell(b, plane, margin, func(at cell) { run(step.Interior, at) })
	}, func() {
		n.forEachCell(b, plane, margin, func(at cell) {
			b.If(c.Box(path+"chunk").Contains(at.index), func() { run(step.Edge, at) })
		})
	})
}
