package symbolic

import (
	"maps"
	"slices"

	"github.com/skein/skein/internal/compiler/ir"
)

// pathCondition is a linked list of the conditions under which a statement executes, innermost first.
type pathCondition struct {
	cond  *Symbol
	outer *pathCondition
}

func (p *pathCondition) addCondition(cond *Symbol) *pathCondition { return &pathCondition{cond, p} }

// hasAncestor reports whether ancestor is p or is reachable from p through outer.
func (p *pathCondition) hasAncestor(ancestor *pathCondition) bool {
	for p != ancestor && p != nil {
		p = p.outer
	}
	return p == ancestor
}

// state is the path condition and the variable values at one program point. It is nil in unreachable code.
type state struct {
	path *pathCondition
	vars map[*ir.Var]*Symbol
}

func (s *state) cloneWithPath(path *pathCondition) *state { return &state{path, maps.Clone(s.vars)} }

// openBlock is an enclosing block, with the state at each break that targets it.
type openBlock struct {
	block  *ir.Block
	breaks []*state
}

// executor executes a kernel symbolically and records the results in summary.
type executor struct {
	symbols    *symbolTable
	summary    *Summary
	state      *state
	openBlocks []*openBlock
	// workGroupLoop is the enclosing work-group loop, or nil.
	workGroupLoop *WorkGroupLoop
	// inCheck is set while the conditions of a runtime check are evaluated.
	inCheck bool
	// isSpeculative is set while an expression is evaluated out of program order.
	isSpeculative bool
}

func (x *executor) executeStatements(statements []ir.Stmt) {
	for _, s := range statements {
		if x.state == nil {
			return
		}
		switch s := s.(type) {
		case *ir.Assign:
			x.recordSharedAccess(s.Target, ir.Store)
			x.assignValue(s.Target, x.evaluateExpr(s.Value))
		case *ir.WorkGroupLoop:
			x.executeWorkGroupLoop(s)
		case *ir.If:
			x.executeIf(s)
		case *ir.Block:
			x.executeBlock(s)
		case *ir.Exit:
			target := x.findOpenBlock(s.Block)
			target.breaks = append(target.breaks, x.state)
			x.state = nil
		case *ir.Loop:
			x.executeLoop(s)
		case *ir.Check:
			x.inCheck = true
			for _, cond := range s.Conds {
				x.evaluateExpr(cond)
			}
			x.inCheck = false
		case *ir.Access:
			x.executeAccess(s)
		}
	}
}

// findOpenBlock returns the entry of x.openBlocks for block, or nil.
func (x *executor) findOpenBlock(block *ir.Block) *openBlock {
	for _, open := range x.openBlocks {
		if open.block == block {
			return open
		}
	}
	return nil
}

func (x *executor) countBreaks() int {
	count := 0
	for _, open := range x.openBlocks {
		count += len(open.breaks)
	}
	return count
}

func (x *executor) executeIf(s *ir.If) {
	cond := x.evaluateExpr(s.Cond)
	entry := x.state
	breakCount := x.countBreaks()
	if cond.IsUniform {
		x.recordConditionCandidate(s.Cond, cond)
	}
	executeBranch := func(branchCond *Symbol, body []ir.Stmt) *state {
		x.state = entry.cloneWithPath(entry.path.addCondition(branchCond))
		x.executeStatements(body)
		return x.state
	}
	negated := x.symbols.negateCondition(cond)
	predecessors := []*state{executeBranch(cond, s.Then), executeBranch(negated, s.Else)}
	x.mergeStates(entry, predecessors, x.countBreaks() == breakCount)
}

func (x *executor) executeBlock(block *ir.Block) {
	entry := x.state
	breakCount := x.countBreaks()
	open := &openBlock{block: block}
	x.state = entry.cloneWithPath(entry.path)
	x.openBlocks = append(x.openBlocks, open)
	x.executeStatements(block.Body)
	x.openBlocks = x.openBlocks[:len(x.openBlocks)-1]
	x.mergeStates(entry, append(open.breaks, x.state), x.countBreaks() == breakCount)
}

// mergeStates sets x.state to the join of predecessors. postDominates is set if every path from entry reaches the
// join point.
func (x *executor) mergeStates(entry *state, predecessors []*state, postDominates bool) {
	predecessors = slices.DeleteFunc(predecessors, func(s *state) bool { return s == nil })
	if len(predecessors) == 0 {
		x.state = nil
		return
	}
	last := predecessors[len(predecessors)-1]
	common := last.path
	for slices.ContainsFunc(predecessors, func(s *state) bool { return !s.path.hasAncestor(common) }) {
		common = common.outer
	}
	x.state = &state{common, map[*ir.Var]*Symbol{}}
	for v := range entry.vars {
		x.state.vars[v] = last.vars[v]
	}
	isReached := x.makeConjunction(last.path, common)
	for _, predecessor := range slices.Backward(predecessors[:len(predecessors)-1]) {
		cond := x.makeConjunction(predecessor.path, common)
		isReached = x.symbols.makeCondition(ir.LogicalOr, cond, isReached)
		for v, value := range x.state.vars {
			x.state.vars[v] = x.symbols.makeSelect(cond, predecessor.vars[v], value)
		}
	}
	if postDominates {
		x.state.path = entry.path
	} else if len(predecessors) > 1 {
		x.state.path = common.addCondition(isReached)
	}
}

// makeConjunction returns the conjunction of the conditions that path adds to ancestor.
func (x *executor) makeConjunction(path, ancestor *pathCondition) *Symbol {
	switch {
	case path == ancestor:
		return x.symbols.makeConstant(ir.Boolean, 1)
	case path.outer == ancestor:
		return path.cond
	}
	return x.symbols.makeCondition(ir.LogicalAnd, x.makeConjunction(path.outer, ancestor), path.cond)
}

// assignValue stores value in the l-value target. It ignores variables whose address is taken.
func (x *executor) assignValue(target *ir.Expr, value *Symbol) {
	root := target.Root()
	if root.Op != ir.Local || root.Var.Escapes || !isTracked(target.Type) {
		return
	}
	if target == root {
		x.state.vars[root.Var] = value
		return
	}
	aggregate := target.Args[0]
	index := x.symbols.makeConstant(ir.Int64, target.Value)
	if target.Op == ir.Element {
		index = x.evaluateExpr(target.Args[1])
	}
	if index.Op == ir.Const && 0 <= index.Value && int(index.Value) < aggregate.Type.CountParts() {
		x.assignValue(aggregate, x.symbols.replaceField(x.evaluateWithoutRead(aggregate), int(index.Value), value))
	} else {
		x.assignValue(aggregate, x.symbols.newUnknown(aggregate.Type))
	}
}

// executeAccess evaluates the operands of access, and records a Site unless access is a reduction.
func (x *executor) executeAccess(access *ir.Access) {
	site := Site{Access: access, Buffer: x.evaluateExpr(access.Handle)}
	for axis := range site.Indices {
		site.Indices[axis] = x.symbols.makeConstant(ir.Int64, 0)
		if i := axis + len(access.Index) - len(site.Indices); i >= 0 {
			site.Indices[axis] = x.evaluateExpr(access.Index[i])
		}
	}
	site.Guard = x.buildGuard(site.Buffer.IsDataDependent || site.HasDataDependentIndex() || x.symbols.tracksLoads)
	switch {
	case access.Kind != ir.Load:
		x.evaluateExpr(access.Value)
	case x.symbols.tracksLoads && site.Buffer.Op == ir.Const:
		load := Definition{Op: OpLoad, Type: access.Value.Type, Args: site.Indices, Value: site.Buffer.Value - 1}
		site.Result = x.symbols.internSymbol(load)
		x.assignValue(access.Value, site.Result)
	default:
		x.assignValue(access.Value, x.symbols.newUnknown(access.Value.Type))
	}
	if access.Kind == ir.Combine {
		return
	}
	x.summary.Sites = append(x.summary.Sites, site)
	if x.workGroupLoop != nil {
		x.workGroupLoop.Sites = append(x.workGroupLoop.Sites, site)
	}
}

// buildGuard returns the current path condition. Unless includeData is set, it omits data-dependent conditions: they
// cannot constrain a data-independent value, and their operands would become part of the launch signature.
func (x *executor) buildGuard(includeData bool) Guard {
	guard := Guard{IsExact: true}
	for p := x.state.path; p != nil; p = p.outer {
		if p.cond.IsDataDependent && !includeData {
			guard.IsExact = false
		} else {
			guard.Conditions = append(guard.Conditions, p.cond)
		}
	}
	slices.Reverse(guard.Conditions)
	return guard
}

func (x *executor) evaluateExpr(e *ir.Expr) *Symbol {
	x.recordSharedAccess(e, ir.Load)
	return x.evaluateWithoutRead(e)
}

// evaluateWithoutRead evaluates e without recording a read of a shared variable. It is used for the base of a field
// or element selection.
func (x *executor) evaluateWithoutRead(e *ir.Expr) *Symbol {
	var args [3]*Symbol
	for i, arg := range e.Args {
		if i == 0 && (e.Op == ir.Member || e.Op == ir.Element) {
			args[i] = x.evaluateWithoutRead(arg)
		} else {
			args[i] = x.evaluateExpr(arg)
		}
	}
	st := x.symbols
	a, b := args[0], args[1]
	switch e.Op {
	case ir.Const, ir.Item:
		return st.internSymbol(Definition{Op: e.Op, Type: e.Type, Value: e.Value})
	case ir.Value:
		return st.makeArgument(e.Type, 0)
	case ir.Local:
		if value := x.state.vars[e.Var]; value != nil {
			return value
		}
	case ir.Member:
		return st.extractField(a, int(e.Value))
	case ir.Element:
		if a != nil && (b.Op == ir.Const || a.Type.Len <= maxTrackedElements) {
			return st.makeSelectChain(b, 0, a.Type.Len-1, func(i int) *Symbol { return st.extractField(a, i) })
		}
	case ir.Size:
		if len(st.parameters) > 0 {
			return st.makeSelectChain(a, 1, len(st.parameters), func(handle int) *Symbol {
				return st.internSymbol(Definition{Op: ir.Size, Type: ir.Int64, Value: int64(handle-1)*3 + e.Value})
			})
		}
	case ir.Select:
		candidates := x.summary.Candidates
		if last := len(candidates) - 1; last >= 0 && candidates[last].Expr == e.Args[0] {
			candidates[last].IsClamp = true
		}
		return st.makeSelect(a, b, args[2])
	case ir.Address, ir.Deref, ir.Intrinsic:
	default:
		result := st.applyOp(e.Op, e.Type, a, b)
		if a != nil && b != nil {
			x.recordOperatorCandidate(e, result, a, b)
		}
		return result
	}
	return st.newUnknown(e.Type)
}
