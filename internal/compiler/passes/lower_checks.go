package passes

import "github.com/skein/skein/internal/compiler/ir"

// lowerChecks replaces each check by a branch that describes the fault and returns true.
func lowerChecks(u *Unit) {
	for _, function := range u.Program.Functions {
		function.Body = u.expandChecks(function.Body, func(b *ir.Builder) { b.Return(ir.True) })
	}
}

// expandChecks replaces each check in body by a branch that describes the fault, and then runs what buildExit appends.
func (u *Unit) expandChecks(body []ir.Stmt, buildExit func(*ir.Builder)) []ir.Stmt {
	return ir.RewriteStatements(body, func(check *ir.Check) []ir.Stmt {
		condition, index, length := ir.NewConjunction(check.Conds...), ir.NewInt(0), ir.NewInt(check.FaultCode)
		if check.Index != nil {
			// A length is never negative, so one unsigned comparison tests both ends.
			index, length = check.Index, check.Len
			condition = index.ConvertTo(ir.Uint64).LessThan(length)
		}
		return ir.Build(func(b *ir.Builder) {
			b.If(condition.Negate().MarkUnlikely(), func() {
				b.Assign(u.context.Fault.Field("check", ir.Int64), ir.NewInt(check.ID))
				b.Assign(u.context.Fault.Field("index", ir.Int64), index)
				b.Assign(u.context.Fault.Field("length", ir.Int64), length)
				buildExit(b)
			})
		})
	})
}
