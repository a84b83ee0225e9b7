package lower

import (
	"fmt"
	"go/ast"
	"go/types"
	"math/bits"
	"strings"

	"github.com/skein/skein/internal/compiler/ir"
	"github.com/skein/skein/internal/compiler/source"
)

var basicTypes = map[types.BasicKind]*ir.Type{
	types.Bool: ir.Boolean, types.Int: ir.Int64, types.Uint: ir.Uint64, types.Uintptr: ir.Uint64,
	types.Int8: ir.Int8, types.Int16: ir.Int16, types.Int32: ir.Int32, types.Int64: ir.Int64,
	types.Uint8: ir.Uint8, types.Uint16: ir.Uint16, types.Uint32: ir.Uint32, types.Uint64: ir.Uint64,
	types.Float32: ir.Float32, types.Float64: ir.Float64,
	types.Complex64: ir.Complex64, types.Complex128: ir.Complex128,
}

// handleTypes maps the name of each handle type of the API package to its role and its number of indices.
var handleTypes = map[string]ir.Type{
	"Buffer1":   {Role: ir.Buffer, Len: 1},
	"Buffer2":   {Role: ir.Buffer, Len: 2},
	"Buffer3":   {Role: ir.Buffer, Len: 3},
	"Scalar":    {Role: ir.Scalar},
	"Reduction": {Role: ir.Reduction},
	"Bins":      {Role: ir.Reduction, Len: 1},
}

// typeConverter converts Go types to interned IR types, with the type arguments of the current frame.
type typeConverter struct {
	context  *context
	interned map[string]*ir.Type
}

// getGoType returns the instantiated type of e. An untyped constant has its default type.
func (c *typeConverter) getGoType(e ast.Expr) types.Type {
	t := c.context.info.TypeOf(e)
	if t == nil {
		return types.Typ[types.Invalid]
	}
	return c.instantiateType(types.Default(t))
}

// getIRType returns the IR type of e.
func (c *typeConverter) getIRType(e ast.Expr) *ir.Type { return c.convertType(c.getGoType(e)) }

// instantiateType replaces the type parameters in t by the type arguments of the current frame.
func (c *typeConverter) instantiateType(t types.Type) types.Type {
	substitutions := c.context.frame.substitutions
	if len(substitutions) == 0 {
		return types.Unalias(t)
	}
	switch t := types.Unalias(t).(type) {
	case *types.TypeParam:
		return substitutions[t]
	case *types.Pointer:
		return types.NewPointer(c.instantiateType(t.Elem()))
	case *types.Array:
		return types.NewArray(c.instantiateType(t.Elem()), t.Len())
	case *types.Struct:
		var fields []*types.Var
		for f := range t.Fields() {
			fieldType := c.instantiateType(f.Type())
			fields = append(fields, types.NewField(f.Pos(), f.Pkg(), f.Name(), fieldType, f.Embedded()))
		}
		return types.NewStruct(fields, nil)
	case *types.Named:
		if t.TypeArgs().Len() == 0 {
			return t
		}
		instance, _ := types.Instantiate(nil, t.Origin(), c.instantiateTypeList(t.TypeArgs()), false)
		return instance
	default:
		return t
	}
}

func (c *typeConverter) instantiateTypeList(list *types.TypeList) (instantiated []types.Type) {
	for t := range list.Types() {
		instantiated = append(instantiated, c.instantiateType(t))
	}
	return instantiated
}

// convertType returns the IR type for t, or reports an error if kernels do not support t.
func (c *typeConverter) convertType(t types.Type) *ir.Type {
	t = c.instantiateType(t)
	if named, ok := t.(*types.Named); ok {
		c.context.requireUnambiguous(named.Obj())
		if handle, ok := handleTypes[named.Obj().Name()]; ok && isInAPI(named.Obj()) {
			element := c.convertType(named.TypeArgs().At(0))
			return c.internType(ir.Type{
				Kind: ir.Handle, Role: handle.Role, Len: handle.Len, Elem: element, Size: 8, Align: 8,
			})
		}
	}
	switch underlying := t.Underlying().(type) {
	case *types.Basic:
		if basic := basicTypes[underlying.Kind()]; basic != nil {
			return basic
		}
	case *types.Pointer:
		return c.getPointerType(c.convertComponentType(underlying.Elem()))
	case *types.Array:
		element := c.convertComponentType(underlying.Elem())
		length := int(underlying.Len())
		return c.internType(ir.Type{
			Kind: ir.Array, Elem: element, Len: length, Size: element.Size * length, Align: element.Align,
		})
	case *types.Struct:
		return c.convertStructType(underlying)
	}
	c.context.reportError("%s", formatTypeError(t))
	return nil
}

// convertComponentType converts the type t of a field, an array element or a pointee, which must not be a pointer.
func (c *typeConverter) convertComponentType(t types.Type) *ir.Type {
	if isPointer(c.instantiateType(t).Underlying()) {
		c.context.reportError("a kernel can hold a pointer (%s) only in a plain local variable; "+
			"store the value itself, or an index", formatType(t))
	}
	return c.convertType(t)
}

func (c *typeConverter) getPointerType(pointee *ir.Type) *ir.Type {
	return c.internType(ir.Type{Kind: ir.Pointer, Elem: pointee, Size: 8, Align: 8})
}

func (c *typeConverter) convertStructType(goType *types.Struct) *ir.Type {
	t := ir.Type{Kind: ir.Struct}
	savedPos := c.context.pos
	for field := range c.instantiateType(goType).(*types.Struct).Fields() {
		// Outside any function, which is in the kernel's struct, an error is reported at the field.
		if c.context.frame.decl == nil {
			c.context.pos = field.Pos()
		}
		t.Fields = append(t.Fields, ir.Field{Type: c.convertComponentType(field.Type()), Blank: field.Name() == "_"})
	}
	c.context.pos = savedPos
	// The time that go/types needs for a layout is exponential in the nesting depth, so each field is replaced by an
	// array of equal size and alignment.
	flatFields := make([]*types.Var, len(t.Fields))
	for i, field := range t.Fields {
		word := types.Typ[types.Uint8+types.BasicKind(bits.TrailingZeros(uint(field.Type.Align)))]
		array := types.NewArray(word, int64(field.Type.Size/field.Type.Align))
		flatFields[i] = types.NewField(0, nil, "_", array, false)
	}
	flatStruct := types.NewStruct(flatFields, nil)
	t.Size = int(source.Sizes.Sizeof(flatStruct))
	t.Align = int(source.Sizes.Alignof(flatStruct))
	for i, offset := range source.Sizes.Offsetsof(flatFields) {
		t.Fields[i].Offset = int(offset)
	}
	return c.internType(t)
}

func (c *typeConverter) internType(t ir.Type) *ir.Type {
	var key strings.Builder
	fmt.Fprintf(&key, "%d %d %d %p", t.Kind, t.Role, t.Len, t.Elem)
	for _, field := range t.Fields {
		fmt.Fprintf(&key, " %p %t", field.Type, field.Blank)
	}
	if c.interned[key.String()] == nil {
		c.interned[key.String()] = &t
	}
	return c.interned[key.String()]
}

// getArrayType returns the pointee of t if t is a pointer, and otherwise t.
func getArrayType(t *ir.Type) *ir.Type {
	if t.Kind == ir.Pointer {
		return t.Elem
	}
	return t
}

func formatType(t types.Type) string { return types.TypeString(t, (*types.Package).Name) }

// formatTypeError returns the error message for the unsupported type t.
func formatTypeError(t types.Type) string {
	hint := "use numbers, bools, and arrays and structs of them"
	switch underlying := t.Underlying().(type) {
	case *types.Slice:
		hint = "use an array of fixed length, or a buffer"
	case *types.Map:
		hint = "use an array or a buffer as a table"
	case *types.Signature:
		hint = "call a function or method by name; to pass behaviour, use a type parameter with a method"
	case *types.Interface:
		hint = "use a type parameter"
	case *types.Chan:
		hint = "items cannot communicate; use a reduction, or a second kernel"
	case *types.Basic:
		if underlying.Kind() == types.Invalid {
			return "this uses a type from a package whose source is not registered; " + importHint
		}
		hint = "use named integer constants, or an array of bytes"
	}
	return fmt.Sprintf("kernels cannot use the type %s; %s", formatType(t), hint)
}
