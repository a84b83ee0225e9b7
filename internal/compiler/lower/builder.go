package lower

import "github.com/skein/skein/internal/compiler/ir"

// builder emits the statements and variables of one kernel.
type builder struct {
	context *context
	types   *typeConverter
	kernel  *ir.Kernel
	order   orderChecker

	// statements is the list to which emitStatement appends.
	statements         []ir.Stmt
	variables          variableTable
	pointerAssignments []pointerAssignment
	loopDepth          int
	inWorkGroupLoop    bool
	blockCount         int
	// statementCount counts the translated statements and expressions.
	statementCount int
	stackBytes     int
}

func newBuilder(c *context, converter *typeConverter, kernel *ir.Kernel) *builder {
	b := &builder{context: c, types: converter, kernel: kernel}
	b.order = orderChecker{context: c, variables: &b.variables}
	return b
}

// finishKernel stores the emitted statements in b.kernel, and numbers its accesses from 0 and its checks from
// firstCheckID.
func (b *builder) finishKernel(firstCheckID int) {
	k := b.kernel
	k.Body = b.statements
	checkPointerLifetimes(b.context, b.pointerAssignments, b.variables)
	ir.Walk(k.Body, func(s ir.Stmt) {
		switch s := s.(type) {
		case *ir.Access:
			s.ID = len(k.Accesses)
			k.Accesses = append(k.Accesses, s)
		case *ir.Check:
			s.ID = firstCheckID + len(k.Checks)
			k.Checks = append(k.Checks, s)
		case *ir.WorkGroupLoop:
			k.WorkGroupLoops = append(k.WorkGroupLoops, s)
		case *ir.Loop:
			k.HasLoops = true
		}
	})
}

func (b *builder) emitStatement(s ir.Stmt) {
	b.chargeStatement()
	b.statements = append(b.statements, s)
}

// chargeStatement counts one statement or expression against maxStatementCount.
func (b *builder) chargeStatement() {
	b.statementCount++
	if b.statementCount > maxStatementCount {
		b.context.reportError("with its helpers inlined, the kernel has over %d statements; "+
			"use loops, or split it into several kernels", maxStatementCount)
	}
}

// captureStatements returns the statements that build emits, instead of appending them to the current list.
func (b *builder) captureStatements(build func()) []ir.Stmt {
	outer := b.statements
	b.statements = nil
	build()
	captured := b.statements
	b.statements = outer
	return captured
}

// emitBlock emits a block that contains the statements that build emits. build receives the block as a break target.
func (b *builder) emitBlock(build func(*ir.Block)) {
	b.blockCount++
	block := &ir.Block{ID: b.blockCount}
	block.Body = b.captureStatements(func() { build(block) })
	b.emitStatement(block)
}

// emitIf emits an if statement. If cond is constant, it builds only the branch that is taken.
func (b *builder) emitIf(cond *ir.Expr, buildThen, buildElse func()) {
	switch {
	case cond.Op != ir.Const:
		// Simplifications are keyed by expression pointer, so each use of cond needs a separate node.
		b.emitStatement(&ir.If{
			Cond: new(*cond),
			Then: b.captureStatements(buildThen),
			Else: b.captureStatements(buildElse),
		})
	case cond.Value != 0:
		buildThen()
	default:
		buildElse()
	}
}

// emitLoop emits a loop. The statements that buildCond emits execute before each test.
func (b *builder) emitLoop(buildCond func() *ir.Expr, buildBody, buildPost func()) {
	b.loopDepth++
	loop := &ir.Loop{}
	loop.Head = b.captureStatements(func() { loop.Cond = buildCond() })
	loop.Body = b.captureStatements(buildBody)
	loop.Post = b.captureStatements(buildPost)
	b.loopDepth--
	b.emitStatement(loop)
}

// emitCountedLoop emits a loop whose counter runs over [0, tripCount). tripCount must be immutable.
func (b *builder) emitCountedLoop(tripCount *ir.Expr, buildIteration func(counter *ir.Expr)) {
	// The counter changes only between iterations, so it is immutable within the body.
	counter := b.markImmutable(b.copyToVariable(ir.Constant(tripCount.Type, 0)))
	b.emitLoop(
		func() *ir.Expr { return makeComparison(ir.Less, counter, tripCount) },
		func() { buildIteration(counter) },
		func() { b.emitAssignment(counter, makeArithmetic(ir.Add, counter, ir.Constant(counter.Type, 1))) })
}

// Short loops with constant trip counts are unrolled. The offsets of a stencil written as a loop then become
// constants, and the loop over items can be vectorized.
const (
	maxUnrolledTripCount      = 32
	maxUnrolledStatementCount = 4000
)

// tryUnrollLoop calls buildIteration for each of counterValues. It emits nothing and returns false if counterValues is
// empty, or if the unrolled loop would exceed a size limit.
func (b *builder) tryUnrollLoop(counterValues []*ir.Expr, buildIteration func(counter *ir.Expr)) bool {
	tripCount := len(counterValues)
	if tripCount == 0 || tripCount > maxUnrolledTripCount {
		return false
	}
	statementCount := b.statementCount
	pointerCount := len(b.pointerAssignments)
	stackBytes := b.stackBytes
	firstIteration := b.captureStatements(func() { buildIteration(counterValues[0]) })
	if (b.statementCount-statementCount)*tripCount > maxUnrolledStatementCount ||
		(b.stackBytes-stackBytes)*tripCount > maxLocalBytes {
		b.pointerAssignments = b.pointerAssignments[:pointerCount]
		b.stackBytes = stackBytes
		return false
	}
	b.statements = append(b.statements, firstIteration...)
	for _, value := range counterValues[1:] {
		buildIteration(value)
	}
	return true
}

// emitCheck emits check with the elements of conds that are not constant true, if there are any.
func (b *builder) emitCheck(check ir.Check, conds ...*ir.Expr) {
	for _, cond := range conds {
		if cond.Op != ir.Const || cond.Value == 0 {
			check.Conds = append(check.Conds, cond)
		}
	}
	if check.Conds != nil {
		check.Pos = b.context.getPosition()
		b.emitStatement(&check)
	}
}

// emitBoundsCheck checks that index is in [0, length), and returns it as an immutable int64.
func (b *builder) emitBoundsCheck(index, length *ir.Expr) *ir.Expr {
	index = b.materializeValue(makeConversion(index, ir.Int64))
	b.emitCheck(ir.Check{Index: index, Len: length},
		makeComparison(ir.LessEqual, ir.Constant(ir.Int64, 0), index), makeComparison(ir.Less, index, length))
	return index
}
