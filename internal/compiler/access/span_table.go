package access

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"unsafe"

	"github.com/skein/skein/internal/grid"
	"github.com/skein/skein/internal/grid/space"
)

// A sparse launch numbers its points consecutively and executes them in spans. A span is a sequence of points for
// which each row of the plan is contiguous in its buffer's storage.
//
// The columns of a span are: the ordinal of its first point; for each row, the storage offset of the element with that
// point's x; and, only if they are needed, x, and 2·y plus 1 for a boundary span.
//
// Spans are stored in groups, as 16-bit differences from the columns of their group. The table contains the group
// count and the column count; then, for each group and one sentinel group, the index of its first span, its z and its
// columns; then the spans, with a sentinel span at the end of each group. The generated code decodes it.

const maxSpanLength = 1024

type span struct {
	z       int
	columns []int
}

// SpanTable contains the encoded spans of one device chunk.
type SpanTable struct {
	Table []int32
	// HasBoundarySpans is set if the chunk has boundary items, whose accesses search the layout.
	HasBoundarySpans bool
}

// rowCursor locates the elements of one row of the plan, for items in ascending order.
type rowCursor struct {
	Row
	layout *space.Layout
	// minOffset and maxOffset bound the offsets of the row's accesses on the last axis.
	minOffset, maxOffset int
	// runIndex is the run of layout at which the previous search ended.
	runIndex int
}

func newRowCursors(plan *Plan, layouts []*space.Layout) []rowCursor {
	cursors := make([]rowCursor, len(plan.Rows))
	for i, row := range plan.Rows {
		cursors[i] = rowCursor{Row: row, layout: layouts[row.Parameter], minOffset: math.MaxInt, maxOffset: math.MinInt}
	}
	for accessID, offset := range plan.ColumnOffsets {
		cursor := &cursors[plan.RowIndices[plan.ViewIndices[accessID]]]
		cursor.minOffset = min(cursor.minOffset, offset)
		cursor.maxOffset = max(cursor.maxOffset, offset)
	}
	return cursors
}

// seekItem reports whether all of the row's elements that item accesses lie in one run, and if so returns the storage
// offset of the element with item's x. isPresent is unchanged for the following items up to endX, exclusive.
func (c *rowCursor) seekItem(item grid.Point) (storageOffset, endX int, isPresent bool) {
	first := grid.Point{c.Offset[0], c.Offset[1], item[2] + c.minOffset}
	for axis, isRelative := range c.IsRelative {
		if isRelative {
			first[axis] += item[axis]
		}
	}
	c.runIndex = c.layout.Seek(first, c.runIndex)
	if c.runIndex == len(c.layout.Runs) {
		return 0, math.MaxInt, false
	}
	switch run := c.layout.Runs[c.runIndex].Box(); {
	case run.Min[0] != first[0] || run.Min[1] != first[1]:
		return 0, math.MaxInt, false
	case first[2] < run.Min[2]:
		return 0, run.Min[2] - c.minOffset, false
	case item[2]+c.maxOffset >= run.Max[2]:
		return 0, run.Max[2] - c.minOffset, false
	default:
		return c.layout.Offset(c.runIndex, item[2]), run.Max[2] - c.maxOffset, true
	}
}

// FormatSpanTableKey returns a cache key for the span table of the points within items.
func (s *LaunchAnalysis) FormatSpanTableKey(items grid.Box) string {
	key := fmt.Sprint(s.Space.Hash, items, s.Interior.Intersect(items), s.Plan.NeedsItemIndex)
	for _, c := range newRowCursors(&s.Plan, s.Layouts) {
		key += fmt.Sprint(" ", c.layout.ID, c.IsRelative, c.Offset, c.minOffset, c.maxOffset)
	}
	return key
}

// BuildSpanTable returns the span table of points, a subset of s.Space.
func (s *LaunchAnalysis) BuildSpanTable(points *space.Set) SpanTable {
	cursors := newRowCursors(&s.Plan, s.Layouts)
	xColumn := 1 + len(cursors)
	columns := make([]int, xColumn+2)
	var spans []span
	var ordinal int
	var hasBoundary, isExtensible bool
	for _, run := range points.Runs {
		for item := run.Box().Min; item[2] < int(run.Hi); {
			endX := min(int(run.Hi), item[2]+maxSpanLength-ordinal%maxSpanLength)
			isInterior := s.Interior.Contains(item)
			for _, face := range [...]int{s.Interior.Min[2], s.Interior.Max[2]} {
				if face > item[2] {
					endX = min(endX, face)
				}
			}
			for i := range cursors {
				storageOffset, rowEndX, isPresent := cursors[i].seekItem(item)
				endX = min(endX, rowEndX)
				if isPresent {
					columns[1+i] = storageOffset
				} else {
					isInterior = false
				}
			}
			columns[0] = ordinal
			columns[xColumn] = item[2]
			columns[xColumn+1] = 2*item[1] + int(encodeBool(!isInterior))
			// A span may continue into the next run if its items do not use their index.
			extendsLast := isExtensible && isInterior && ordinal%maxSpanLength != 0 &&
				isContiguous(spans[len(spans)-1].columns[:xColumn], columns)
			if !extendsLast {
				spans = append(spans, span{item[0], slices.Clone(columns)})
			}
			ordinal += endX - item[2]
			item[2] = endX
			hasBoundary = hasBoundary || !isInterior
			isExtensible = isInterior && !s.Plan.NeedsItemIndex
		}
	}
	if !hasBoundary && !s.Plan.NeedsItemIndex {
		for i := range spans {
			spans[i] = span{0, spans[i].columns[:xColumn]}
		}
		columns = columns[:xColumn]
	}
	columns[0] = ordinal
	return SpanTable{encodeSpans(spans, span{columns: columns}), hasBoundary}
}

// isContiguous reports whether columns[i] - previous[i] is the same for every index i of previous.
func isContiguous(previous, columns []int) bool {
	for i := range previous {
		if columns[i]-previous[i] != columns[0]-previous[0] {
			return false
		}
	}
	return true
}

// encodeSpans returns the table for spans. The first column of sentinel is the total number of points.
func encodeSpans(spans []span, sentinel span) []int32 {
	columnCount := len(sentinel.columns)
	table := []int32{0, int32(columnCount)}
	var group span
	var differences []int16
	for i, s := range append(spans, sentinel) {
		fitsGroup := i > 0 && i < len(spans) && s.z == group.z
		for column := 0; column < columnCount && fitsGroup; column++ {
			fitsGroup = abs(s.columns[column]-group.columns[column]) <= math.MaxInt16-maxSpanLength
		}
		if !fitsGroup {
			if i > 0 {
				differences = append(differences, int16(s.columns[0]-group.columns[0]))
				differences = append(differences, make([]int16, columnCount-1)...)
				table[0]++
			}
			group = s
			table = append(table, int32(len(differences)/columnCount), int32(s.z))
			for _, value := range s.columns {
				table = append(table, int32(value))
			}
		}
		for column, value := range s.columns {
			differences = append(differences, int16(value-group.columns[column]))
		}
	}
	// The extra element pads an odd count to a whole 32-bit word.
	differences = append(differences, 0)
	return append(table, unsafe.Slice((*int32)(unsafe.Pointer(&differences[0])), len(differences)/2)...)
}

// ListSearchedLayouts returns the first parameter of each layout that an access must search. If includeBoundary is
// false, it considers only interior items.
func (s *LaunchAnalysis) ListSearchedLayouts(includeBoundary bool) []int {
	parameters := map[int]bool{}
	for i := range s.Buffers {
		if s.Buffers[i].Layout == nil {
			continue
		}
		for _, r := range s.Buffers[i].listRelations() {
			if _, hasConstantOffset := s.Plan.ColumnOffsets[r.site.ID]; includeBoundary || !hasConstantOffset {
				parameters[s.Plan.LayoutGroups[r.parameter]-1] = true
			}
		}
	}
	return slices.Sorted(maps.Keys(parameters))
}

// BuildRunTable returns a binary-search table for the runs [first, end) of layout. Each run has two words: the
// row-major index of its first point in the box from the origin to layout.Bounds.Max, and length | storageOffset<<32.
func BuildRunTable(layout *space.Layout, first, end int) []int {
	table := make([]int, 0, 2*(end-first))
	dense := grid.Array{Box: grid.NewBoxFromSize(layout.Bounds.Max), ElemSize: 1}
	for run := first; run < end; run++ {
		box := layout.Runs[run].Box()
		table = append(table, dense.Offset(box.Min), box.Len(2)|layout.Offset(run, box.Min[2])<<32)
	}
	return table
}
