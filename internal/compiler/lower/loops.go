package lower

import (
	"go/ast"
	"go/constant"
	"go/token"
	"go/types"

	"github.com/skein/skein/internal/compiler/ir"
)

var constantOne = constant.MakeInt64(1)

// lowerLoopBody translates body in a new block, which a continue statement for target exits.
func (l stmtLowerer) lowerLoopBody(target branchTarget, body *ast.BlockStmt) {
	l.code.emitBlock(func(block *ir.Block) {
		target.continueBlock = block
		l.lowerWithTarget(target, body.List)
	})
}

func (l stmtLowerer) lowerFor(target branchTarget, s *ast.ForStmt) {
	counter, counterValues := l.enumerateCounterValues(s)
	lowerIteration := func(value *ir.Expr) {
		l.frame.bindings[counter] = value
		l.lowerLoopBody(target, s.Body)
	}
	if l.code.tryUnrollLoop(counterValues, lowerIteration) {
		return
	}
	firstVarID := len(l.code.variables)
	l.lowerStatement(s.Init)
	if init, ok := s.Init.(*ast.AssignStmt); ok && init.Tok == token.DEFINE {
		for _, name := range init.Lhs {
			value := l.frame.bindings[l.info.Defs[name.(*ast.Ident)]]
			if value != nil && value.Op == ir.Local && value.Var.ID >= firstVarID {
				l.code.variables[value.Var.ID].isPerIteration = true
			}
		}
	}
	lowerCond := func() *ir.Expr {
		if s.Cond == nil {
			return ir.Constant(ir.Boolean, 1)
		}
		return l.exprs.lowerValue(s.Cond)
	}
	l.code.emitLoop(lowerCond, func() { l.lowerLoopBody(target, s.Body) }, func() { l.lowerStatement(s.Post) })
}

// enumerateCounterValues returns the counter of s and up to maxUnrolledTripCount+1 of its values, if s has a constant
// start, limit and step, as in "for i := -1; i <= 1; i++".
func (l stmtLowerer) enumerateCounterValues(s *ast.ForStmt) (counter types.Object, values []*ir.Expr) {
	init, _ := s.Init.(*ast.AssignStmt)
	cond, _ := s.Cond.(*ast.BinaryExpr)
	operand, op, step := matchConstantStep(l.info, s.Post)
	if init == nil || cond == nil || step == nil || init.Tok != token.DEFINE || len(init.Lhs) != 1 {
		return nil, nil
	}
	counter = l.info.Defs[init.Lhs[0].(*ast.Ident)]
	isCounter := func(e ast.Expr) bool {
		name, ok := e.(*ast.Ident)
		return ok && l.info.Uses[name] == counter
	}
	start := l.info.Types[init.Rhs[0]].Value
	limit := l.info.Types[cond.Y].Value
	if !isCounter(cond.X) || !isCounter(operand) || start == nil || limit == nil ||
		findMutatedVariables(l.info, s.Body)[counter] {
		return nil, nil
	}
	t := l.types.convertType(counter.Type())
	if !t.IsInteger() {
		return nil, nil
	}
	value := l.operators.convertConstant(start, t)
	limitValue := l.operators.convertConstant(limit, t)
	for len(values) <= maxUnrolledTripCount && l.operators.applyBinary(cond.Op, value, limitValue).Value != 0 {
		values = append(values, value)
		value = l.operators.applyBinary(op, value, l.operators.convertConstant(step, t))
	}
	return counter, values
}

// matchConstantStep decomposes post if it has a form such as "i++" or "i /= 2". Otherwise step is nil.
func matchConstantStep(info *types.Info, post ast.Stmt) (operand ast.Expr, op token.Token, step constant.Value) {
	switch post := post.(type) {
	case *ast.IncDecStmt:
		return post.X, getBinaryOperator(post.Tok), constantOne
	case *ast.AssignStmt:
		// A step in [1, 128) is a valid divisor, and is representable in every integer type as a shift count.
		step = info.Types[post.Rhs[0]].Value
		isSmall := step != nil && step.Kind() == constant.Int && constant.Sign(step) > 0 && constant.BitLen(step) < 8
		if post.Tok != token.ASSIGN && isSmall {
			return post.Lhs[0], getBinaryOperator(post.Tok), step
		}
	}
	return nil, token.ILLEGAL, nil
}

func (l stmtLowerer) lowerRange(target branchTarget, s *ast.RangeStmt) {
	if call := matchMembersCall(l.info, s.X); call != nil {
		l.lowerWorkGroupLoop(target, s, call)
		return
	}
	tripCount, array := l.lowerRangeOperand(s)
	lowerIteration := func(index *ir.Expr) {
		var key *ir.Expr
		if s.Key != nil {
			key = l.lowerTarget(s.Key)
		}
		if array != nil {
			value := l.lowerTarget(s.Value)
			l.assignOrDeclare(s.Value, value, makeElement(l.code.dereferenceImplicitly(array), index))
		}
		if s.Key != nil {
			l.assignOrDeclare(s.Key, key, index)
		}
		l.lowerLoopBody(target, s.Body)
	}
	if tripCount.Op == ir.Const && s.Key != nil && tripCount.Value <= maxUnrolledTripCount {
		var indices []*ir.Expr
		for i := range tripCount.Value {
			indices = append(indices, ir.Constant(tripCount.Type, i))
		}
		if l.code.tryUnrollLoop(indices, lowerIteration) {
			return
		}
	}
	l.code.emitCountedLoop(tripCount, lowerIteration)
}

// lowerRangeOperand returns the trip count of s, and a copy of its array or pointer operand if s uses the elements.
func (l stmtLowerer) lowerRangeOperand(s *ast.RangeStmt) (tripCount, array *ir.Expr) {
	l.exprs.requireValid(s.X)
	operandType := l.types.getIRType(s.X)
	if operandType.IsInteger() {
		return l.exprs.lowerImmutableValue(s.X), nil
	}
	tripCount = ir.Constant(ir.Int64, int64(getArrayType(operandType).Len))
	name, isName := s.Value.(*ast.Ident)
	if s.Value != nil && (!isName || name.Name != "_") {
		return tripCount, l.exprs.lowerImmutableValue(s.X)
	}
	// Go evaluates the operand only if its length is not a constant.
	if containsCall(l.info, s.X) {
		l.exprs.lowerValue(s.X)
	}
	return tripCount, nil
}

// containsCall reports whether e contains a call that is neither a constant nor a conversion.
func containsCall(info *types.Info, e ast.Expr) bool {
	for node := range ast.Preorder(e) {
		if call, ok := node.(*ast.CallExpr); ok && info.Types[call].Value == nil && !info.Types[call.Fun].IsType() {
			return true
		}
	}
	return false
}
