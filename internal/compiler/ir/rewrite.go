package ir

import "slices"

// Passes own their statements, and change them in place. Expressions are shared, and never change.

// Clone returns a copy of list that shares no statement with it. An Exit to a block outside list keeps its target.
func Clone(list []Stmt) []Stmt { return cloner{}.cloneList(list) }

// cloner maps blocks to their copies.
type cloner map[*Block]*Block

func (c cloner) cloneList(list []Stmt) []Stmt {
	copies := make([]Stmt, len(list))
	for i, s := range list {
		copies[i] = c.cloneNode(s)
		for _, body := range Bodies(copies[i]) {
			*body = c.cloneList(*body)
		}
	}
	return copies
}

func (c cloner) cloneNode(s Stmt) Stmt {
	switch s := s.(type) {
	case *Assign:
		return new(*s)
	case *If:
		return new(*s)
	case *Loop:
		return new(*s)
	case *For:
		return new(*s)
	case *Return:
		return new(*s)
	case *Evaluate:
		return new(*s)
	case *Block:
		c[s] = new(*s)
		return c[s]
	case *Exit:
		if target := c[s.Block]; target != nil {
			return &Exit{target}
		}
	case *WorkGroupLoop:
		team := *s
		team.Extents = slices.Clone(s.Extents)
		return &team
	case *Check:
		check := *s
		check.Conds = slices.Clone(s.Conds)
		return &check
	case *Access:
		access := *s
		access.Index = slices.Clone(s.Index)
		return &access
	}
	return s
}

// RewriteLists replaces list, and each list nested in it, by the result of rewrite. Inner lists come first.
func RewriteLists(list []Stmt, rewrite func([]Stmt) []Stmt) []Stmt {
	for _, s := range list {
		for _, body := range Bodies(s) {
			*body = RewriteLists(*body, rewrite)
		}
	}
	return rewrite(list)
}

// RewriteStatements replaces each statement of type S in list by the result of rewrite. Inner statements come first.
func RewriteStatements[S Stmt](list []Stmt, rewrite func(S) []Stmt) []Stmt {
	return RewriteLists(list, func(statements []Stmt) (rewritten []Stmt) {
		for _, s := range statements {
			if match, ok := s.(S); ok {
				rewritten = append(rewritten, rewrite(match)...)
			} else {
				rewritten = append(rewritten, s)
			}
		}
		return rewritten
	})
}

// RewriteOperands replaces each expression that s holds directly by the result of rewrite.
func RewriteOperands(s Stmt, rewrite func(*Expr) *Expr) {
	for _, field := range operandFields(s) {
		*field = rewrite(*field)
	}
}

// Substitute replaces the outermost subexpressions in list for which replace returns non-nil.
func Substitute(list []Stmt, replace func(*Expr) *Expr) {
	Walk(list, func(s Stmt) {
		RewriteOperands(s, func(e *Expr) *Expr { return e.Substitute(replace) })
	})
}

// Substitute returns e with its outermost subexpressions replaced for which replace returns non-nil.
func (e *Expr) Substitute(replace func(*Expr) *Expr) *Expr {
	if replacement := replace(e); replacement != nil {
		return replacement
	}
	return e.MapOperands(func(operand *Expr) *Expr { return operand.Substitute(replace) })
}

// MapOperands returns a copy of e with each operand replaced by the result of transform.
func (e *Expr) MapOperands(transform func(*Expr) *Expr) *Expr {
	if len(e.Args) == 0 {
		return e
	}
	result := *e
	result.Args = make([]*Expr, len(e.Args))
	for i, operand := range e.Args {
		result.Args[i] = transform(operand)
	}
	return &result
}
