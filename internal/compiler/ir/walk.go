package ir

import (
	"iter"
	"slices"
)

// Bodies returns pointers to the statement lists that s holds directly. For a Team that is its loop nest.
func Bodies(s Stmt) []*[]Stmt {
	switch s := s.(type) {
	case *If:
		return []*[]Stmt{&s.Then, &s.Else}
	case *Block:
		return []*[]Stmt{&s.Body}
	case *WorkGroupLoop:
		return []*[]Stmt{&s.Loops}
	case *Loop:
		return []*[]Stmt{&s.Head, &s.Body, &s.Post}
	case *For:
		return []*[]Stmt{&s.Body}
	}
	return nil
}

// Walk visits every statement of list, nested ones included.
func Walk(list []Stmt, visit func(Stmt)) {
	for _, s := range list {
		visit(s)
		for _, body := range Bodies(s) {
			Walk(*body, visit)
		}
	}
}

// Contains reports whether list has a statement of type S at any depth.
func Contains[S Stmt](list []Stmt) (found bool) {
	Walk(list, func(s Stmt) {
		_, matches := s.(S)
		found = found || matches
	})
	return found
}

// operandFields returns pointers to the expressions that s holds directly.
func operandFields(s Stmt) (fields []**Expr) {
	var list []*Expr
	switch s := s.(type) {
	case *Assign:
		fields = []**Expr{&s.Target, &s.Value}
	case *If:
		fields = []**Expr{&s.Cond}
	case *Loop:
		fields = []**Expr{&s.Cond}
	case *For:
		fields = []**Expr{&s.Start, &s.End}
	case *WorkGroupLoop:
		list = s.Extents
	case *Return:
		fields = []**Expr{&s.Value}
	case *Evaluate:
		fields = []**Expr{&s.Call}
	case *Check:
		if list = s.Conds; s.Index != nil {
			fields = []**Expr{&s.Index, &s.Len}
		}
	case *Access:
		fields, list = []**Expr{&s.Handle, &s.Value}, s.Index
	}
	for i := range list {
		fields = append(fields, &list[i])
	}
	return fields
}

// Operands returns the expressions that s holds directly.
func Operands(s Stmt) (operands []*Expr) {
	for _, field := range operandFields(s) {
		operands = append(operands, *field)
	}
	return operands
}

// AssignedTarget returns the l-value that an assignment or a load writes, or nil for other statements.
func AssignedTarget(s Stmt) *Expr {
	switch s := s.(type) {
	case *Assign:
		return s.Target
	case *Access:
		if s.Kind == Load {
			return s.Value
		}
	}
	return nil
}

// Expressions yields every expression and subexpression in statements.
func Expressions(statements []Stmt) iter.Seq[*Expr] {
	return func(yield func(*Expr) bool) {
		proceed := true
		var visit func(expressions []*Expr)
		visit = func(expressions []*Expr) {
			for _, e := range expressions {
				if proceed = proceed && yield(e); proceed {
					visit(e.Args)
				}
			}
		}
		Walk(statements, func(s Stmt) {
			if loop, ok := s.(*For); ok {
				visit([]*Expr{loop.Var.Read()})
			}
			visit(Operands(s))
		})
	}
}

// Variables returns the variables that statements mention, in the order of their first use.
func Variables(statements []Stmt) (variables []*Var) {
	seen := map[*Var]bool{}
	for e := range Expressions(statements) {
		if e.Op == Local && !seen[e.Var] {
			seen[e.Var] = true
			variables = append(variables, e.Var)
		}
	}
	return variables
}

// ContainsFunc reports whether predicate holds for e or for one of its subexpressions.
func (e *Expr) ContainsFunc(predicate func(*Expr) bool) bool {
	return predicate(e) || slices.ContainsFunc(e.Args, func(operand *Expr) bool { return operand.ContainsFunc(predicate) })
}

// IsIdentical reports whether e and other are the same operation on identical operands.
func (e *Expr) IsIdentical(other *Expr) bool {
	return e.Op == other.Op && e.Type == other.Type && e.Value == other.Value && e.Var == other.Var &&
		e.Name == other.Name && e.Function == other.Function && slices.EqualFunc(e.Args, other.Args, (*Expr).IsIdentical)
}
