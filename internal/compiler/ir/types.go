// Package ir is the typed form of a kernel: one function, with every call
// inlined, every run-time check explicit, and no expression with side effects.
package ir

// Kind classifies types. Complex numbers are structs of two floats.
type Kind uint8

// The kinds of type.
const (
	Bool Kind = iota
	Int
	Uint
	Float
	Struct
	Array
	Pointer
	// Handle is a buffer, scalar or reduction. Its value is a slot's number.
	Handle
	// Opaque is a type that the runtime support code declares as Name.
	Opaque
)

// Role is the kind of object that a handle refers to.
type Role uint8

// The roles of handles.
const (
	Buffer Role = iota
	Scalar
	Reduction
)

// Type has Go's memory layout. Within a kernel, types of the same structure
// are the same pointer.
type Type struct {
	Kind        Kind
	Size, Align int
	// Elem is the element of an array or handle, or the target of a pointer.
	Elem *Type
	// Len is the length of an array, or the number of indices of a handle.
	Len    int
	Role   Role
	Fields []Field
	// Name is set for an Opaque type.
	Name string
	// ReadOnly is set for a pointer through which nothing is stored.
	ReadOnly bool
}

// NewPointer returns the type of a pointer to target.
func NewPointer(target *Type) *Type { return &Type{Kind: Pointer, Size: 8, Align: 8, Elem: target} }

// NewReadOnlyPointer returns the type of a pointer through which target is only read.
func NewReadOnlyPointer(target *Type) *Type {
	pointer := NewPointer(target)
	pointer.ReadOnly = true
	return pointer
}

// NewArray returns the type of an array of length elements.
func NewArray(element *Type, length int) *Type {
	return &Type{Kind: Array, Size: element.Size * length, Align: element.Align, Elem: element, Len: length}
}

// NewStruct returns the type of a struct with naturally aligned fields.
func NewStruct(fieldTypes ...*Type) *Type {
	roundUp := func(size, alignment int) int { return (size + alignment - 1) / alignment * alignment }
	t := &Type{Kind: Struct, Align: 1}
	for _, fieldType := range fieldTypes {
		offset := roundUp(t.Size, fieldType.Align)
		t.Fields = append(t.Fields, Field{Type: fieldType, Offset: offset})
		t.Size = offset + fieldType.Size
		t.Align = max(t.Align, fieldType.Align)
	}
	t.Size = roundUp(t.Size, t.Align)
	return t
}

// Field is a part of a struct.
type Field struct {
	Type   *Type
	Offset int
	// Blank fields take no part in comparisons.
	Blank bool
}

// The basic types. Int64 is also Go's int.
var (
	Boolean = newBasic(Bool, 1)
	Int8    = newBasic(Int, 1)
	Int16   = newBasic(Int, 2)
	Int32   = newBasic(Int, 4)
	Int64   = newBasic(Int, 8)
	Uint8   = newBasic(Uint, 1)
	Uint16  = newBasic(Uint, 2)
	Uint32  = newBasic(Uint, 4)
	Uint64  = newBasic(Uint, 8)
	Float32 = newBasic(Float, 4)
	Float64 = newBasic(Float, 8)

	Complex64  = newComplex(Float32)
	Complex128 = newComplex(Float64)
)

func newBasic(kind Kind, size int) *Type { return &Type{Kind: kind, Size: size, Align: size} }

func newComplex(t *Type) *Type {
	return &Type{Kind: Struct, Size: 2 * t.Size, Align: t.Align, Fields: []Field{{Type: t}, {Type: t, Offset: t.Size}}}
}

// IsInteger reports whether t is a signed or unsigned integer.
func (t *Type) IsInteger() bool { return t.Kind == Int || t.Kind == Uint }

// IsComplex reports whether t is a complex number.
func (t *Type) IsComplex() bool { return t == Complex64 || t == Complex128 }

// IsAggregate reports whether t has parts.
func (t *Type) IsAggregate() bool { return t.Kind == Struct || t.Kind == Array }

// CountParts returns the number of fields or elements of an aggregate.
func (t *Type) CountParts() int {
	if t.Kind == Array {
		return t.Len
	}
	return len(t.Fields)
}

// Part returns one field or element of an aggregate.
func (t *Type) Part(i int) Field {
	if t.Kind == Array {
		return Field{Type: t.Elem, Offset: i * t.Elem.Size}
	}
	return t.Fields[i]
}

// Bits returns the width of t.
func (t *Type) Bits() int { return 8 * t.Size }

// Wrap truncates v to the width of t, and extends its sign if t has one.
func (t *Type) Wrap(v int64) int64 {
	unusedBits := 64 - t.Bits()
	if t.Kind == Int {
		return v << unusedBits >> unusedBits
	}
	return int64(uint64(v) << unusedBits >> unusedBits)
}
