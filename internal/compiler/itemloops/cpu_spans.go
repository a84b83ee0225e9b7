package itemloops

import (
	"slices"

	"github.com/skein/skein/internal/compiler/callconv"
	"github.com/skein/skein/internal/compiler/ir"
)

// spanNest runs the points of an index space on a CPU. Its inner functions take views that are moved to a group.
type spanNest struct {
	*nest
	runInteriorRow, runSpan *ir.Function
}

// spanEntryType points to one span within its group.
var spanEntryType = ir.NewReadOnlyPointer(ir.Int16)

func newSpanNest(n *nest, runInteriorRow *ir.Function) spanNest {
	s := spanNest{nest: n, runInteriorRow: runInteriorRow}
	s.runSpan = s.addSpanLoop()
	return s
}

func (n spanNest) usesMaskedVectors() *ir.Expr {
	if n.schedule.MaskedVectorWidth == 0 {
		return ir.False
	}
	return hasMaskedVectors
}

func (s span) getEntry() *ir.Expr { return s.value.TakeAddress().Field("entry", spanEntryType) }

func (s span) advance(b *ir.Builder) {
	b.Assign(s.getEntry(), s.getEntry().Advance(s.value.TakeAddress().Field("column_count", ir.Int64)))
}

// addGroupLoop adds a function that runs the points with the numbers from left up to right.
func (n spanNest) addGroupLoop() *ir.Function {
	c, left, right := n.context, newIndex("left"), newIndex("right")
	runPartialSpan, runWholeSpans := n.addPartialSpanFunction(), n.addWholeSpanLoop()
	return n.addFunction(c.NewFunction("run_groups", left, right), func(b *ir.Builder) {
		b.Assign(right, right.Min(countPoints(c)))
		b.If(right.AtMost(left), func() { b.Return(ir.False) })
		s := n.findSpan(b, left)
		b.While(s.getStart().LessThan(right), func() {
			groupEnd := b.Declare("group_end", right.Min(s.query("get_group_end", ir.Int64)))
			moved := s.moveViews(c, "get_group_column", zero)
			b.While(s.getStart().LessThan(groupEnd), func() {
				first, end := left.Max(s.getStart()), groupEnd.Min(s.getStart().Plus(s.getLength()))
				b.ReturnIfFailed(moved.Call(runPartialSpan, s.value, left, first, end))
				s.advance(b)
				b.Assign(s.getEntry(), moved.Call(runWholeSpans, append(s.listFields(), left, groupEnd)...))
				b.ReturnIfFailed(s.getEntry().Equals(0))
			})
			b.Assign(s.value, s.query("find_next_group", spanType, getSpanTable(c)))
		})
	})
}

// listFields returns the span as separate arguments, which can be restrict pointers.
func (s span) listFields() []*ir.Expr {
	pointer := s.value.TakeAddress()
	return []*ir.Expr{
		pointer.Field("group", ir.NewReadOnlyPointer(ir.Int32)),
		s.getEntry(),
		pointer.Field("column_count", ir.Int64),
	}
}

func newSpanParameters() []*ir.Expr {
	return []*ir.Expr{
		callconv.NewPointerParameter("group", ir.NewReadOnlyPointer(ir.Int32)),
		callconv.NewPointerParameter("entry", spanEntryType),
		newIndex("column_count"),
	}
}

// callInterior returns a call that runs count interior points of s from offset on. Reduction lanes count from left.
func (n spanNest) callInterior(s span, left, offset, count *ir.Expr) *ir.Expr {
	origin, item := s.getInteriorItem(zero)[2], s.getInteriorItem(offset)
	c := s.moveViews(n.context, "get_entry_column", origin)
	return c.Call(n.runSpan, origin.Plus(left).Minus(s.getStart()), item[0], item[1], item[2], count)
}

// addPartialSpanFunction adds a function that runs the points of any one span from the number first up to end.
func (n spanNest) addPartialSpanFunction() *ir.Function {
	s := span{n.nest, ir.NewVariable("span", spanType)}
	left, first, end := newIndex("left"), newIndex("first"), newIndex("end")
	return n.addNoInlineFunction(
		n.context.NewFunction("run_partial_span", s.value, left, first, end),
		func(b *ir.Builder) {
			start := b.Declare("start", s.getStart())
			b.If(s.isAtEdge().Negate(), func() { b.Return(n.callInterior(s, left, first.Minus(start), end.Minus(first))) })
			b.For("number", first, end, func(number *ir.Expr) {
				b.ReturnIfFailed(callItem(n.context, n.items.Edge, computeLane(number, left), s.getItem(number.Minus(start))))
			})
		},
	)
}

// addSpanSequenceLoop adds a function that runs consecutive interior spans that end by a point's number. It returns
// the first other span, or nil after a fault. buildIteration appends what runs and passes one or more spans.
func (n spanNest) addSpanSequenceLoop(
	name string,
	buildIteration func(b *ir.Builder, s span, left, end *ir.Expr),
) *ir.Function {
	fields, left, end := newSpanParameters(), newIndex("left"), newIndex("end")
	function := n.context.NewFunction(name, slices.Concat(fields, []*ir.Expr{left, end})...)
	function.Result = spanEntryType
	return n.addNoInlineFunction(function, func(b *ir.Builder) {
		s := span{n.nest, b.Declare("span", ir.NewIntrinsic("make_span", spanType, fields...))}
		relativeEnd := b.Declare("relative_end", end.Minus(s.query("get_group_column", ir.Int64, zero)))
		b.While(s.query("is_whole_interior_span", ir.Boolean, relativeEnd), func() { buildIteration(b, s, left, end) })
		b.Return(s.getEntry())
	})
}

func (n spanNest) addWholeSpanLoop() *ir.Function {
	isShort := func(s span) *ir.Expr { return s.getLength().AtMost(n.schedule.MaskedVectorWidth / 2) }
	// On its own, the loop over spans of up to half a vector has enough registers.
	buildShortSpan := func(b *ir.Builder, s span, _, _ *ir.Expr) {
		b.If(isShort(s).Negate(), func() { b.Return(s.getEntry()) })
		b.Evaluate(n.callInterior(s, zero, zero, s.getLength()))
		s.advance(b)
	}
	return n.addSpanSequenceLoop("run_whole_spans", func(b *ir.Builder, s span, left, end *ir.Expr) {
		b.IfElse(ir.NewConjunction(n.usesMaskedVectors(), isShort(s)), func() {
			runShortSpans := n.addSpanSequenceLoop("run_short_spans", buildShortSpan)
			b.Assign(s.getEntry(), n.context.Call(runShortSpans, append(s.listFields(), left, end)...))
		}, func() {
			b.If(n.callInterior(s, left, zero, s.getLength()), func() { b.Return(ir.Constant(spanEntryType, 0)) })
			s.advance(b)
		})
	})
}

// addSpanLoop adds a function that runs count interior items of one span.
func (n spanNest) addSpanLoop() *ir.Function {
	c, left, item, count := n.context, newIndex("left"), newPoint(""), newIndex("count")
	return n.addFunction(c.NewFunction("run_span", left, item[0], item[1], item[2], count), func(b *ir.Builder) {
		b.IfElse(n.usesMaskedVectors(), func() { n.buildMaskedSpan(b, item, count) }, func() {
			b.Return(c.Call(n.runInteriorRow, left, item[0], item[1], item[2], item[2].Plus(count)))
		})
	})
}

func (n spanNest) buildMaskedSpan(b *ir.Builder, item callconv.Point, count *ir.Expr) {
	// A core's own prefetching does not keep up with short, masked spans.
	const prefetchDistance, cacheLineBytes, prefetchedLineCount = 2048, 64, 4
	c, width := n.context, n.schedule.MaskedVectorWidth
	prefetchLine := func(line int) {
		for _, view := range n.listLeadingViews() {
			prefetch(b, c.Views[view].Advance(item[2]).Dereference(), prefetchDistance+line*cacheLineBytes)
		}
	}
	advance := func(offset *ir.Expr) callconv.Point { return callconv.Point{item[0], item[1], item[2].Plus(offset)} }
	prefetchLine(0)
	// Half a vector crosses fewer cache lines.
	b.IfElse(count.AtMost(width/2), func() { n.buildMaskedVector(b, c, width/2, item, zero, count) }, func() {
		for line := 1; line < prefetchedLineCount; line++ {
			prefetchLine(line)
		}
		wholeCount := b.Declare("whole_count", count.Minus(1).Apply(ir.And, -width))
		b.For("i", zero, wholeCount, func(i *ir.Expr) {
			b.Evaluate(callItem(c, n.items.Interior, zero, advance(i)))
		}).Hint = ir.LoopHint{Kind: ir.VectorLoop, UnrollFactor: 8}
		n.buildMaskedVector(b, c, width, advance(wholeCount), zero, count.Minus(wholeCount))
	})
}

// listLeadingViews returns, for each compact buffer, the views that reach its memory first.
func (n spanNest) listLeadingViews() (views []int) {
	plan := &n.variant.Plan
	for view, row := range plan.RowIndices {
		isLeading := row >= 0
		for other, otherRow := range plan.RowIndices {
			if isLeading && otherRow >= 0 && plan.Views[other].Parameter == plan.Views[view].Parameter {
				isLeading = slices.Compare(plan.Rows[otherRow].Offset[:], plan.Rows[row].Offset[:]) <= 0
			}
		}
		if isLeading {
			views = append(views, view)
		}
	}
	return views
}
