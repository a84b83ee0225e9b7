// Package callconv is the calling convention of generated functions, and their view of the
// argument block that csrc/kernel_runtime/args.h declares.
package callconv

import (
	"fmt"
	"slices"

	"github.com/skein/skein/internal/compiler/ir"
	"github.com/skein/skein/internal/grid"
)

// NewRuntimeType returns a type that the runtime support code declares.
func NewRuntimeType(name string) *ir.Type { return &ir.Type{Kind: ir.Opaque, Name: name} }

// BytePointer is the type of the addresses that the runtime support code computes.
var BytePointer = ir.NewPointer(NewRuntimeType("char"))

// NewPointerParameter returns a pointer variable whose target is modified through no other pointer.
func NewPointerParameter(name string, t *ir.Type) *ir.Expr {
	return (&ir.Var{Name: name, Type: t, NoAlias: true}).Read()
}

// Point is the indices of an item or of an element.
type Point [grid.Axes]*ir.Expr

// Context is the arguments that every generated function takes first. A copy with other
// values in some fields passes those to its callees.
type Context struct {
	// Args is the argument block, and Uniform its part that a CPU copies to the stack.
	Args, Uniform *ir.Expr
	// Fault receives the description of a failed check.
	Fault *ir.Expr
	// Accumulators has a field for each reduction, indexed by lane and then by bin.
	Accumulators *ir.Expr
	// Views are parameters, because compilers rely on restrict only for parameters.
	Views []*ir.Expr
}

// NewContext returns a context of new variables.
func NewContext(accumulatorType *ir.Type, views []*ir.Expr) Context {
	return Context{
		Args:         NewPointerParameter("args", ir.NewReadOnlyPointer(NewRuntimeType("Args"))),
		Uniform:      NewPointerParameter("uniform", ir.NewReadOnlyPointer(NewRuntimeType("Uniform"))),
		Fault:        NewPointerParameter("fault", ir.NewPointer(NewRuntimeType("Fault"))),
		Accumulators: NewPointerParameter("accumulators", ir.NewPointer(accumulatorType)),
		Views:        views,
	}
}

func (c Context) prependTo(arguments []*ir.Expr) []*ir.Expr {
	return slices.Concat([]*ir.Expr{c.Args, c.Uniform, c.Fault, c.Accumulators}, c.Views, arguments)
}

// NewFunction returns a function that takes the context and then parameters, and reports whether a check has failed.
func (c Context) NewFunction(name string, parameters ...*ir.Expr) *ir.Function {
	return NewPlainFunction(name, c.prependTo(parameters)...)
}

// NewPlainFunction is like Context.NewFunction, but the function takes only parameters.
func NewPlainFunction(name string, parameters ...*ir.Expr) *ir.Function {
	function := &ir.Function{Name: name, Result: ir.Boolean}
	for _, parameter := range parameters {
		function.Parameters = append(function.Parameters, parameter.Var)
	}
	return function
}

// Call returns a call of function with the context and then arguments.
func (c Context) Call(function *ir.Function, arguments ...*ir.Expr) *ir.Expr {
	return ir.NewCall(function, c.prependTo(arguments)...)
}

// LoadFromArgs returns the context of an entry point, which has only Args and Fault.
func (c Context) LoadFromArgs() Context {
	c.Uniform = c.Args.Field("uniform", c.Uniform.Type.Elem).TakeAddress()
	c.Accumulators = ir.Constant(c.Accumulators.Type, 0)
	c.Views = slices.Clone(c.Views)
	for i, view := range c.Views {
		c.Views[i] = c.Args.Field(fmt.Sprintf("view[%d]", i), BytePointer).ConvertTo(view.Type)
	}
	return c
}

// Accumulator returns the running value of a bin of the reduction at index, in lane.
func (c Context) Accumulator(index int, lane, bin *ir.Expr) *ir.Expr {
	return c.Accumulators.Dereference().Part(index).Index(lane).Index(bin)
}

// ViewElement returns the element at index of a view. Offsets are computed
// unsigned, because with a signed sum gcc would use gathers.
func (c Context) ViewElement(view int, index Point) *ir.Expr {
	offset := ir.Constant(ir.Uint64, 0)
	for axis, coordinate := range index {
		term := coordinate.ConvertTo(ir.Uint64)
		if axis < grid.Axes-1 {
			term = term.Times(c.Uniform.Field(fmt.Sprintf("stride[%d][%d]", view, axis), ir.Int64))
		}
		offset = offset.Plus(term)
	}
	return c.Views[view].Advance(offset).Dereference()
}

// Box is a box in the argument block.
type Box struct {
	args *ir.Expr
	path string
}

// Box returns the box at a member path of Args, such as "interior".
func (c Context) Box(path string) Box { return Box{c.Args, path} }

// Min returns the first index along axis.
func (b Box) Min(axis int) *ir.Expr {
	return b.args.Field(fmt.Sprintf("%s.lo[%d]", b.path, axis), ir.Int64)
}

// Max returns the index after the last along axis.
func (b Box) Max(axis int) *ir.Expr {
	return b.args.Field(fmt.Sprintf("%s.hi[%d]", b.path, axis), ir.Int64)
}

// ContainsAlong returns whether coordinate lies within the box along axis.
func (b Box) ContainsAlong(axis int, coordinate *ir.Expr) *ir.Expr {
	return ir.NewConjunction(b.Min(axis).AtMost(coordinate), coordinate.LessThan(b.Max(axis)))
}

// Contains returns whether p lies within the box.
func (b Box) Contains(p Point) *ir.Expr {
	return ir.NewConjunction(b.ContainsAlong(0, p[0]), b.ContainsAlong(1, p[1]), b.ContainsAlong(2, p[2]))
}
