package passes

import (
	"fmt"
	"slices"

	"github.com/skein/skein/internal/compiler/access"
	"github.com/skein/skein/internal/compiler/callconv"
	"github.com/skein/skein/internal/compiler/ir"
	"github.com/skein/skein/internal/compiler/itemloops"
	"github.com/skein/skein/internal/kernel"
)

// specialize makes one copy of the kernel's body for the interior and one for the edges,
// each without the conditions and checks that the access analysis has decided there.
func specialize(u *Unit) {
	v := u.Variant
	u.context = callconv.NewContext(u.newAccumulatorType(), u.newViews())
	u.items = itemloops.NewItems()
	s := newSpecializer(v, u.hasParallelWorkGroups())
	for i, operator := range v.Operators {
		u.addCombiner(i, operator.Operator, s)
	}
	if v.Tile != nil {
		for i, body := range v.Stages {
			origin := u.items.TileOrigin[:]
			u.items.TileSteps = append(u.items.TileSteps, itemloops.TileStep{
				Edge:     u.addItemFunction(fmt.Sprint("edge_step", i), useTile, s.specializeEdge(body), origin...),
				Interior: u.addItemFunction(fmt.Sprint("interior_step", i), useTile, s.specializeInterior(body), origin...),
			})
		}
		return
	}
	u.items.Edge = u.addItemFunction("edge_item", searchPieces, s.specializeEdge(v.Body))
	var interior []ir.Stmt
	if v.Plan.Key != "" {
		interior = s.specializeInterior(v.Body)
	}
	u.items.Interior = u.addItemFunction("interior_item", useViews, interior)
	if itemloops.UsesBands(v, u.Schedule) {
		u.items.FlatEdge = u.addItemFunction("flat_edge_item", useFirstPiece, s.specializeEdge(v.Body))
	}
}

func (u *Unit) newAccumulatorType() *ir.Type {
	laneCount := kernel.Lanes
	if u.Target.IsGPU() {
		laneCount = 1
	}
	var fieldTypes []*ir.Type
	for _, operator := range u.Variant.Operators {
		fieldTypes = append(fieldTypes, ir.NewArray(ir.NewArray(operator.Result.Type, operator.Count), laneCount))
	}
	return ir.NewStruct(fieldTypes...)
}

func (u *Unit) newViews() (views []*ir.Expr) {
	for _, view := range u.Variant.Plan.Views {
		pointerType := ir.NewPointer(u.Variant.Slots[view.Parameter].Type.Elem)
		pointerType.ReadOnly = !view.IsWritten
		// The members of a work-group see each other's stores.
		noAlias := view.NoAlias && (!view.IsWritten || !u.hasParallelWorkGroups())
		views = append(views, (&ir.Var{Name: "view", Type: pointerType, NoAlias: noAlias}).Read())
	}
	return views
}

// addCombiner adds the function that applies a reduction's operator to an accumulator and a value.
func (u *Unit) addCombiner(index int, operator *ir.Operator, s *specializer) {
	accumulator := ir.NewVariable("accumulator", ir.NewPointer(operator.Result.Type))
	value := ir.NewVariable("value", ir.NewReadOnlyPointer(operator.Result.Type))
	function := callconv.NewPlainFunction(
		fmt.Sprint("combine", index),
		u.context.Args,
		u.context.Fault,
		accumulator,
		value,
	)
	function.Body = s.specialize(ir.Build(func(b *ir.Builder) {
		b.Assign(operator.Left, accumulator.Dereference())
		b.Assign(operator.Right, value.Dereference())
		b.Append(operator.Body...)
		b.Assign(accumulator.Dereference(), operator.Result)
	}), nil)
	u.Program.Functions = append(u.Program.Functions, function)
	u.items.Combiners = append(u.items.Combiners, function)
}

// specializer copies statements of a variant. Its copies have variables of their own, which later passes may change.
type specializer struct {
	variant         *kernel.Variant
	keepsWorkGroups bool
	variables       map[*ir.Var]*ir.Var
	decisions       map[*ir.Expr]access.Simplification
}

func newSpecializer(v *kernel.Variant, keepsWorkGroups bool) *specializer {
	return &specializer{variant: v, keepsWorkGroups: keepsWorkGroups, variables: map[*ir.Var]*ir.Var{}}
}

func (s *specializer) specializeInterior(body []ir.Stmt) []ir.Stmt {
	return s.specialize(body, s.variant.Plan.Simplifications)
}

func (s *specializer) specializeEdge(body []ir.Stmt) []ir.Stmt {
	return s.specialize(body, s.variant.Plan.GlobalSimplifications)
}

func (s *specializer) specialize(body []ir.Stmt, decisions map[*ir.Expr]access.Simplification) []ir.Stmt {
	s.decisions = decisions
	return ir.RewriteStatements(ir.Clone(body), s.specializeStatement)
}

func (s *specializer) specializeStatement(statement ir.Stmt) []ir.Stmt {
	ir.RewriteOperands(statement, s.specializeExpression)
	switch statement := statement.(type) {
	case *ir.If:
		if statement.Cond.IsConstant(1) {
			return statement.Then
		}
		if statement.Cond.IsConstant(0) {
			return statement.Else
		}
	case *ir.Check:
		statement.Conds = slices.DeleteFunc(statement.Conds, func(condition *ir.Expr) bool { return condition.IsConstant(1) })
		if len(statement.Conds) == 0 {
			return nil
		}
	case *ir.WorkGroupLoop:
		if !s.keepsWorkGroups {
			return statement.Loops
		}
		statement.Counters = slices.Clone(statement.Counters)
		for i, counter := range statement.Counters {
			statement.Counters[i] = s.copyVariable(counter)
		}
	}
	return []ir.Stmt{statement}
}

func (s *specializer) copyVariable(v *ir.Var) *ir.Var {
	if v.Name != "" {
		return v
	}
	if s.variables[v] == nil {
		s.variables[v] = new(*v)
		if v.Shared && s.keepsWorkGroups {
			s.variables[v].Space = ir.WorkGroupSpace
		}
	}
	return s.variables[v]
}

func (s *specializer) specializeExpression(e *ir.Expr) *ir.Expr {
	switch s.decisions[e] {
	case access.AlwaysTrue:
		return ir.True
	case access.AlwaysFalse:
		return ir.False
	case access.ModIsIdentity:
		return s.specializeExpression(e.Args[0])
	case access.ModIsSubtraction:
		return ir.New(ir.Sub, e.Type, e.Args...).MapOperands(s.specializeExpression)
	case access.NotSimplified:
	}
	if slot := e.FindFixedSlot(s.variant.Slots); slot >= 0 {
		return ir.Constant(e.Type, int64(slot+1))
	}
	e = e.MapOperands(s.specializeExpression)
	switch e.Op {
	case ir.Local:
		return s.copyVariable(e.Var).Read()
	case ir.Not:
		return e.Args[0].Negate()
	case ir.LogicalAnd:
		return ir.NewConjunction(e.Args...)
	case ir.LogicalOr:
		return ir.NewDisjunction(e.Args...)
	case ir.Select:
		return ir.NewSelect(e.Args[0], e.Args[1], e.Args[2])
	default:
		return e
	}
}
