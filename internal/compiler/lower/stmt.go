package lower

import (
	"go/ast"
	"go/token"
	"slices"

	"github.com/skein/skein/internal/compiler/ir"
)

// stmtLowerer translates Go statements.
type stmtLowerer struct{ *lowerer }

// branchTarget is an enclosing loop or switch statement. continueBlock is nil for a switch.
type branchTarget struct {
	label                     string
	breakBlock, continueBlock *ir.Block
}

func (l stmtLowerer) lowerStatements(list []ast.Stmt) {
	for _, s := range list {
		l.lowerStatement(s)
	}
}

func (l stmtLowerer) lowerStatement(s ast.Stmt) { l.lowerLabeledStatement("", s) }

func (l stmtLowerer) lowerLabeledStatement(label string, s ast.Stmt) {
	if s == nil {
		return
	}
	l.setPosition(s.Pos())
	switch s := s.(type) {
	case *ast.EmptyStmt:
	case *ast.BlockStmt:
		l.lowerStatements(s.List)
	case *ast.LabeledStmt:
		l.lowerLabeledStatement(s.Label.Name, s.Stmt)
	case *ast.ExprStmt:
		l.exprs.lowerValues([]ast.Expr{s.X})
	case *ast.DeclStmt:
		l.lowerDeclaration(s.Decl.(*ast.GenDecl))
	case *ast.AssignStmt:
		l.lowerAssignment(s)
	case *ast.IncDecStmt:
		l.lowerIncDec(s)
	case *ast.ReturnStmt:
		l.lowerReturn(s)
	case *ast.BranchStmt:
		l.lowerBranch(s)
	case *ast.IfStmt:
		l.lowerStatement(s.Init)
		cond := l.exprs.lowerValue(s.Cond)
		l.code.emitIf(cond, func() { l.lowerStatement(s.Body) }, func() { l.lowerStatement(s.Else) })
	case *ast.SwitchStmt:
		l.lowerSwitch(label, s)
	case *ast.ForStmt:
		l.code.emitBlock(func(block *ir.Block) { l.lowerFor(branchTarget{label: label, breakBlock: block}, s) })
	case *ast.RangeStmt:
		l.code.emitBlock(func(block *ir.Block) { l.lowerRange(branchTarget{label: label, breakBlock: block}, s) })
	case *ast.DeferStmt:
		l.reportError("kernels cannot use defer; make the call before each return")
	case *ast.GoStmt:
		l.reportError("kernels cannot start goroutines; items already run in parallel, so launch a larger range")
	case *ast.TypeSwitchStmt:
		l.reportError("kernels cannot use type switches; use a type parameter with a method")
	default:
		l.reportError("kernels cannot use channels or select; use a reduction, or a second kernel")
	}
}

func (l stmtLowerer) lowerDeclaration(declaration *ast.GenDecl) {
	if declaration.Tok != token.VAR {
		return
	}
	for _, spec := range declaration.Specs {
		spec := spec.(*ast.ValueSpec)
		values := l.exprs.lowerValues(spec.Values)
		for i, name := range spec.Names {
			object := l.info.Defs[name]
			if len(values) == 0 {
				l.code.declareVariable(object, ir.Constant(l.types.convertType(object.Type()), 0))
			} else {
				l.code.declareVariable(object, values[i])
			}
		}
	}
}

func (l stmtLowerer) lowerAssignment(s *ast.AssignStmt) {
	isCompound := s.Tok != token.ASSIGN && s.Tok != token.DEFINE
	targets := make([]*ir.Expr, len(s.Lhs))
	var values []*ir.Expr
	l.code.order.lowerOperands(len(targets)+1, func(i int) {
		switch {
		case i == len(targets):
			values = l.exprs.lowerValues(s.Rhs)
		case isCompound:
			targets[i] = l.exprs.lowerValue(s.Lhs[i])
		default:
			targets[i] = l.lowerTarget(s.Lhs[i])
		}
	})
	l.setPosition(s.TokPos)
	if isCompound {
		values[0] = l.operators.applyBinary(getBinaryOperator(s.Tok), targets[0], values[0])
	}
	if len(values) > 1 {
		for i := range values {
			values[i] = l.code.materializeValue(values[i])
		}
	}
	for i, target := range targets {
		l.assignOrDeclare(s.Lhs[i], target, values[i])
	}
}

// lowerTarget translates e, the left side of an assignment. It returns nil if e is the blank identifier, or a name
// that the assignment declares.
func (l stmtLowerer) lowerTarget(e ast.Expr) *ir.Expr {
	if name, ok := ast.Unparen(e).(*ast.Ident); ok && (name.Name == "_" || l.info.Defs[name] != nil) {
		return nil
	}
	return l.exprs.lowerExpr(e)
}

// assignOrDeclare assigns value to e. target is the result of lowerTarget(e).
func (l stmtLowerer) assignOrDeclare(e ast.Expr, target, value *ir.Expr) {
	if target != nil {
		l.code.emitAssignment(target, value)
	} else if name := ast.Unparen(e).(*ast.Ident); name.Name != "_" {
		l.code.declareVariable(l.info.Defs[name], value)
	}
}

func (l stmtLowerer) lowerIncDec(s *ast.IncDecStmt) {
	target := l.exprs.lowerExpr(s.X)
	step := l.operators.convertConstant(constantOne, target.Type)
	l.code.emitAssignment(target, l.operators.applyBinary(getBinaryOperator(s.Tok), target, step))
}

// getBinaryOperator returns the operator of assignment, which is ++, -- or op=. It relies on go/token declaring each
// of these groups in the order of its operators.
func getBinaryOperator(assignment token.Token) token.Token {
	if assignment == token.INC || assignment == token.DEC {
		return assignment - token.INC + token.ADD
	}
	return assignment - token.ADD_ASSIGN + token.ADD
}

func (l stmtLowerer) lowerReturn(s *ast.ReturnStmt) {
	f := l.frame
	values := l.exprs.lowerValues(s.Results)
	if len(s.Results) == 0 {
		for namedResult := range f.fn.Signature().Results().Variables() {
			values = append(values, f.bindings[namedResult])
		}
	}
	for i, value := range values {
		l.code.emitAssignment(f.results[i], value)
	}
	l.code.emitStatement(&ir.Exit{Block: f.returnBlock})
}

func (l stmtLowerer) lowerBranch(s *ast.BranchStmt) {
	if s.Tok == token.GOTO {
		l.reportError("kernels cannot use goto; use a loop with a labelled break or continue")
	}
	if s.Tok == token.FALLTHROUGH {
		return // lowerSwitch emits the next clause after this one.
	}
	for _, target := range slices.Backward(l.frame.branchTargets) {
		block := target.breakBlock
		if s.Tok == token.CONTINUE {
			block = target.continueBlock
		}
		if block != nil && (s.Label == nil || s.Label.Name == target.label) {
			l.code.emitStatement(&ir.Exit{Block: block})
			return
		}
	}
}

// lowerWithTarget translates list with target as the innermost target of break and continue.
func (l stmtLowerer) lowerWithTarget(target branchTarget, list []ast.Stmt) {
	f := l.frame
	f.branchTargets = append(f.branchTargets, target)
	l.lowerStatements(list)
	f.branchTargets = f.branchTargets[:len(f.branchTargets)-1]
}

// lowerSwitch translates s to a chain of if statements. A clause that falls through includes a copy of the next
// clause's body, so that each body has a single path condition.
func (l stmtLowerer) lowerSwitch(label string, s *ast.SwitchStmt) {
	l.lowerStatement(s.Init)
	tag := ir.Constant(ir.Boolean, 1)
	if s.Tag != nil {
		tag = l.exprs.lowerImmutableValue(s.Tag)
	}
	clauses := s.Body.List
	l.code.emitBlock(func(block *ir.Block) {
		lowerBodies := func(first int) {
			for _, clause := range clauses[first:] {
				clause := clause.(*ast.CaseClause)
				l.lowerWithTarget(branchTarget{label: label, breakBlock: block}, clause.Body)
				if !endsWithFallthrough(clause) {
					return
				}
			}
		}
		var lowerClauses func(first, defaultIndex int)
		lowerClauses = func(first, defaultIndex int) {
			if first == len(clauses) {
				lowerBodies(defaultIndex)
			} else if values := clauses[first].(*ast.CaseClause).List; values == nil {
				lowerClauses(first+1, first)
			} else {
				cond := l.lowerCaseCondition(tag, values)
				l.code.emitIf(cond, func() { lowerBodies(first) }, func() { lowerClauses(first+1, defaultIndex) })
			}
		}
		lowerClauses(0, len(clauses))
	})
}

// lowerCaseCondition returns whether tag equals any of values, which are evaluated in order until one matches.
func (l stmtLowerer) lowerCaseCondition(tag *ir.Expr, values []ast.Expr) *ir.Expr {
	cond := l.exprs.lowerValue(values[0])
	if isConstantTrue := tag.Op == ir.Const && tag.Type == ir.Boolean && tag.Value != 0; !isConstantTrue {
		cond = l.operators.compareEqual(tag, cond)
	}
	if len(values) == 1 {
		return cond
	}
	lowerRemaining := func() *ir.Expr { return l.lowerCaseCondition(tag, values[1:]) }
	return l.operators.applyShortCircuit(token.LOR, cond, lowerRemaining)
}

func endsWithFallthrough(clause *ast.CaseClause) bool {
	for _, s := range slices.Backward(clause.Body) {
		if _, isEmpty := s.(*ast.EmptyStmt); !isEmpty {
			branch, ok := s.(*ast.BranchStmt)
			return ok && branch.Tok == token.FALLTHROUGH
		}
	}
	return false
}
