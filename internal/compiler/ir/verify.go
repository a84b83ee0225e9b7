package ir

import (
	"errors"
	"fmt"
	"slices"
)

// Verify returns an error for each violation of the IR's rules in p: mismatched types, jumps to
// blocks that do not enclose them, calls of later functions, and statements that occur twice.
func (p *Program) Verify() error {
	v := verifier{seen: map[Stmt]bool{}}
	for i, function := range p.Functions {
		v.function, v.callees = function, p.Functions[:i]
		v.verifyList(function.Body)
	}
	return errors.Join(v.violations...)
}

type verifier struct {
	function   *Function
	callees    []*Function
	blocks     []*Block
	counters   []*Var
	seen       map[Stmt]bool
	violations []error
}

func (v *verifier) require(condition bool, rule string, s Stmt) {
	if !condition {
		v.violations = append(v.violations, fmt.Errorf("%s: %s: %.200s", v.function.Name, rule, Format([]Stmt{s})))
	}
}

// isCompatible reports whether a value of one type can stand for one of the other without a conversion.
func isCompatible(a, b *Type) bool {
	return a == b || a.Kind == b.Kind && (a.Kind == Pointer || a.Kind == Handle || a.IsAggregate() && a.Size == b.Size)
}

func isAssignable(e *Expr) bool {
	root := e.Root()
	return root.Op == Local || root.Op == Deref || root.Op == Symbol
}

func (v *verifier) verifyList(statements []Stmt) {
	for _, s := range statements {
		v.verifyStatement(s)
		for _, operand := range Operands(s) {
			v.verifyExpression(operand, s)
		}
		blockCount, counterCount := len(v.blocks), len(v.counters)
		switch s := s.(type) {
		case *Block:
			v.blocks = append(v.blocks, s)
		case *For:
			v.counters = append(v.counters, s.Var)
		}
		for _, body := range Bodies(s) {
			v.verifyList(*body)
		}
		v.blocks, v.counters = v.blocks[:blockCount], v.counters[:counterCount]
	}
}

func (v *verifier) verifyStatement(statement Stmt) {
	if len(Operands(statement))+len(Bodies(statement)) > 0 {
		v.require(!v.seen[statement], "the statement occurs twice", statement)
		v.seen[statement] = true
	}
	if target := AssignedTarget(statement); target != nil {
		v.require(isAssignable(target), "the target is not an l-value", statement)
		v.require(!slices.Contains(v.counters, target.Var), "a counted loop assigns its counter", statement)
	}
	switch s := statement.(type) {
	case *Assign:
		v.require(isCompatible(s.Target.Type, s.Value.Type), "the value does not have the target's type", s)
	case *If:
		v.require(s.Cond.Type == Boolean, "the condition is not a boolean", s)
	case *Loop:
		v.require(s.Cond.Type == Boolean, "the condition is not a boolean", s)
	case *For:
		v.require(s.Start.Type == s.Var.Type && s.End.Type == s.Var.Type, "the bounds do not have the counter's type", s)
		v.require(s.Step > 0, "the step is not positive", s)
	case *Exit:
		v.require(slices.Contains(v.blocks, s.Block), "the target block does not enclose the jump", s)
	case *Return:
		v.require(isCompatible(s.Value.Type, v.function.Result), "the value does not have the result's type", s)
	case *Access:
		v.require(s.Handle.Type.Kind == Handle && len(s.Index) == s.Handle.Type.Len, "the indices do not match the handle", s)
	}
}

func (v *verifier) verifyExpression(e *Expr, s Stmt) {
	for _, operand := range e.Args {
		v.verifyExpression(operand, s)
	}
	switch e.Op {
	case Local:
		v.require(e.Type == e.Var.Type, "the read does not have the variable's type", s)
	case Member:
		v.require(e.Args[0].Type.Kind == Struct, "the operand of a field selection is not a struct", s)
	case Element:
		v.require(e.Args[0].Type.Kind == Array && e.Args[1].Type.IsInteger(), "the operands are not an array and an index", s)
	case Deref, Offset:
		v.require(e.Args[0].Type.Kind == Pointer, "the operand is not a pointer", s)
	case Add, Sub, Mul, Div, Rem, And, Or, Xor, LogicalAnd, LogicalOr:
		v.require(e.Args[0].Type == e.Type && e.Args[1].Type == e.Type, "the operands do not have the result's type", s)
	case Equal, Less, LessEqual:
		v.require(isCompatible(e.Args[0].Type, e.Args[1].Type), "the compared operands have different types", s)
	case Select:
		v.require(
			e.Args[0].Type == Boolean && isCompatible(e.Args[1].Type, e.Args[2].Type),
			"the arms have different types",
			s,
		)
	case Call:
		matches := func(argument *Expr, parameter *Var) bool { return isCompatible(argument.Type, parameter.Type) }
		v.require(slices.Contains(v.callees, e.Function), "the callee does not precede its caller", s)
		v.require(slices.EqualFunc(e.Args, e.Function.Parameters, matches), "the arguments do not match the parameters", s)
	default:
	}
}
