package passes

import (
	"slices"

	"github.com/skein/skein/internal/compiler/ir"
)

// variation is how a value differs between adjacent items.
type variation uint8

const (
	uniform variation = iota
	// A unitStride value is the item's index plus a uniform value.
	unitStride
	varying
)

// uniformity is the result of divergence analysis for adjacent items along one axis.
type uniformity struct {
	axis      int
	variables map[*ir.Var]variation
	// divergent has the statements that the items may enter, leave or repeat differently.
	divergent map[ir.Stmt]bool
	changed   bool
}

func analyzeUniformity(body []ir.Stmt, axis int) *uniformity {
	u := &uniformity{axis: axis, variables: map[*ir.Var]variation{}, divergent: map[ir.Stmt]bool{}, changed: true}
	for u.changed {
		u.changed = false
		u.visit(body, nil)
	}
	return u
}

func (u *uniformity) classify(e *ir.Expr) variation {
	switch {
	case e.Op == ir.Local:
		return u.variables[e.Var]
	case e.Op == ir.Item && int(e.Value) == u.axis:
		return unitStride
	case e.Op == ir.Address || e.Op == ir.Deref:
		return varying
	case e.Op == ir.Add:
		return min(u.classify(e.Args[0])+u.classify(e.Args[1]), varying)
	case e.Op == ir.Sub && u.classify(e.Args[1]) == uniform:
		return u.classify(e.Args[0])
	case slices.ContainsFunc(e.Args, u.isNonUniform):
		return varying
	}
	return uniform
}

func (u *uniformity) isNonUniform(e *ir.Expr) bool { return u.classify(e) != uniform }

// classifyAddress returns the variation of the element that a accesses.
func (u *uniformity) classifyAddress(a *ir.Access) variation {
	outerIndices := a.Index[:max(len(a.Index)-1, 0)]
	if u.isNonUniform(a.Handle) || slices.ContainsFunc(outerIndices, u.isNonUniform) {
		return varying
	}
	if len(a.Index) == 0 {
		return uniform
	}
	return u.classify(a.Index[len(a.Index)-1])
}

func (u *uniformity) isDivergent(s ir.Stmt) bool { return u.divergent[s] }

func (u *uniformity) recordAssignment(target *ir.Expr, value variation, enclosing []ir.Stmt) {
	root := target.Root()
	if root.Op != ir.Local {
		return
	}
	isPartiallyVarying := root != target && (value != uniform || u.isNonUniform(target))
	if isPartiallyVarying || root.Var.Escapes || slices.ContainsFunc(enclosing, u.isDivergent) {
		value = varying
	}
	previous, found := u.variables[root.Var]
	if found && previous != value {
		value = varying
	}
	u.changed = u.changed || !found || previous != value
	u.variables[root.Var] = value
}

func (u *uniformity) markDivergent(statements ...ir.Stmt) {
	for _, s := range statements {
		u.changed = u.changed || !u.divergent[s]
		u.divergent[s] = true
	}
}

func (u *uniformity) visit(list, enclosing []ir.Stmt) {
	for _, statement := range list {
		switch s := statement.(type) {
		case *ir.Assign:
			u.recordAssignment(s.Target, u.classify(s.Value), enclosing)
		case *ir.Access:
			if s.Kind == ir.Load {
				u.recordAssignment(s.Value, min(2*u.classifyAddress(s), varying), enclosing)
			}
		case *ir.If, *ir.Loop:
			if u.isNonUniform(ir.Operands(s)[0]) {
				u.markDivergent(s)
			}
		case *ir.Exit:
			exited := enclosing[slices.Index(enclosing, ir.Stmt(s.Block)):]
			if slices.ContainsFunc(exited, u.isDivergent) {
				u.markDivergent(exited...)
			}
		}
		for _, body := range ir.Bodies(statement) {
			u.visit(*body, append(slices.Clip(enclosing), statement))
		}
	}
}
