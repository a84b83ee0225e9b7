package passes

import (
	"fmt"

	"github.com/skein/skein/internal/compiler/ir"
)

// A varying variable of a coarsened function becomes an array with an element for each item.
// A struct becomes one array for each field, because arrays of structs would not vectorize.

// expandStatement rewrites s for the item of the enclosing item loop.
func (c *coarsener) expandStatement(s ir.Stmt) []ir.Stmt {
	return ir.Build(func(b *ir.Builder) {
		target := ir.AssignedTarget(s)
		var temporary *ir.Expr
		if target != nil && target.Type.Kind == ir.Struct && c.isExpanded(target) {
			temporary = ir.NewVariable("fields", target.Type)
			setAssignedTarget(s, temporary)
		}
		ir.RewriteOperands(s, func(e *ir.Expr) *ir.Expr { return c.expandExpression(b, e) })
		b.Append(s)
		if temporary != nil {
			forEachField(target, temporary, func(expanded, plain *ir.Expr) { b.Assign(c.getExpansion(expanded), plain) })
		}
	})
}

func setAssignedTarget(s ir.Stmt, target *ir.Expr) {
	switch s := s.(type) {
	case *ir.Assign:
		s.Target = target
	case *ir.Access:
		s.Value = target
	}
}

// isExpanded reports whether e is a varying variable, or a field of one.
func (c *coarsener) isExpanded(e *ir.Expr) bool {
	if e.Op == ir.Member {
		return c.isExpanded(e.Args[0])
	}
	return e.Op == ir.Local && c.variables[e.Var] == varying
}

// expandExpression returns e for one item. It appends statements to b that gather the structs that e reads.
func (c *coarsener) expandExpression(b *ir.Builder, e *ir.Expr) *ir.Expr {
	return e.Substitute(func(e *ir.Expr) *ir.Expr {
		switch {
		case (e.Op == ir.Item || e.Op == ir.Local) && c.classify(e) == unitStride:
			return ir.New(ir.Add, ir.Int64, e, c.item)
		case !c.isExpanded(e):
			return nil
		case e.Type.Kind != ir.Struct:
			return c.getExpansion(e)
		}
		gathered := b.Declare("gathered", ir.Constant(e.Type, 0))
		forEachField(e, gathered, func(expanded, plain *ir.Expr) { b.Assign(plain, c.getExpansion(expanded)) })
		return gathered
	})
}

// forEachField calls visit with the corresponding innermost fields of two values of one type.
func forEachField(first, second *ir.Expr, visit func(first, second *ir.Expr)) {
	if first.Type.Kind != ir.Struct {
		visit(first, second)
		return
	}
	for i, field := range first.Type.Fields {
		if field.Type.Size > 0 {
			forEachField(first.Part(i), second.Part(i), visit)
		}
	}
}

// getExpansion returns the current item's element for e, which is expanded and is not a struct.
func (c *coarsener) getExpansion(e *ir.Expr) *ir.Expr {
	key := formatPath(e)
	if c.expansions[key] == nil {
		c.expansions[key] = ir.NewVariable("expanded", ir.NewArray(e.Type, c.factor))
	}
	return c.expansions[key].Index(c.item)
}

// formatPath returns a map key for a local variable or a constant part of one, or else "".
func formatPath(e *ir.Expr) string {
	index := e.Value
	switch {
	case e.Op == ir.Local:
		return fmt.Sprintf("%p", e.Var)
	case e.Op == ir.Element && e.Args[1].Op == ir.Const:
		index = e.Args[1].Value
	case e.Op != ir.Member:
		return ""
	}
	if parent := formatPath(e.Args[0]); parent != "" {
		return fmt.Sprint(parent, ".", index)
	}
	return ""
}
