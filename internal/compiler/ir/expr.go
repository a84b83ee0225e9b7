package ir

// Op is the operation of an expression. All are total, since a Check stands
// before any that Go would panic on, and all have Go's meaning.
type Op uint8

const (
	// Const is Value: an integer, a float's bits, or any type's zero value.
	Const Op = iota
	// Local reads Var.
	Local
	// Value is the kernel's own struct.
	Value
	// Item is the item's index along axis Value.
	Item
	// Member is field number Value of a struct.
	Member
	// Element indexes an array.
	Element
	// Address points to an l-value, and Deref is the l-value that is pointed to.
	Address
	Deref
	// Size is a buffer's extent along axis Value.
	Size
	// Intrinsic calls the function Name of the native support code.
	Intrinsic
	Convert
	Neg
	Not
	Complement
	Add
	Sub
	Mul
	Div
	Rem
	And
	Or
	Xor
	// Shl and Shr take a count of type Uint64.
	Shl
	Shr
	Equal
	Less
	LessEqual
	// LogicalAnd and Either are && and || on operands with no side effects.
	LogicalAnd
	LogicalOr
	// Select is Args[1] if Args[0], else Args[2].
	Select

	// The front end does not produce the remaining operations.

	// Symbol is the value that the runtime support code calls Name. With an
	// operand, Name is a field of the runtime struct that the operand points to.
	Symbol
	// Offset advances the pointer Args[0] by Args[1] elements.
	Offset
	// Call calls Function.
	Call
)

// Expr is an expression. An l-value is a Local or a Deref, or a part of an l-value.
type Expr struct {
	Op    Op
	Type  *Type
	Args  []*Expr
	Value int64
	Var   *Var
	Name  string
	// Function is the callee of a Call.
	Function *Function
	// NoWrap promises that an integer operation cannot overflow, divide by zero or shift too far.
	NoWrap bool
}

// Var is a local variable.
type Var struct {
	ID   int
	Type *Type
	// Escapes is set if a pointer to it exists at run time.
	Escapes bool
	// Shared is set if it is declared outside a loop over a work-group, and written within it.
	Shared bool

	// Name is set for a variable that a pass has added. It never comes from the user's source.
	Name  string
	Space AddressSpace
	// ScratchOffset is the byte offset of a variable in ScratchSpace.
	ScratchOffset int
	// NoAlias is set for a pointer parameter whose target is modified through no other pointer.
	NoAlias bool
}

// AddressSpace is the memory that holds a variable.
type AddressSpace uint8

const (
	// PrivateSpace is the registers and the stack of one thread.
	PrivateSpace AddressSpace = iota
	// WorkGroupSpace is the memory that the threads of a GPU block share.
	WorkGroupSpace
	// ScratchSpace is one thread's part of a global allocation that the back end provides.
	ScratchSpace
)

// New returns an operation on args.
func New(op Op, t *Type, args ...*Expr) *Expr { return &Expr{Op: op, Type: t, Args: args} }

// Constant returns a constant of type t.
func Constant(t *Type, value int64) *Expr { return &Expr{Op: Const, Type: t, Value: value} }

// Read returns the variable as an expression.
func (v *Var) Read() *Expr { return &Expr{Op: Local, Type: v.Type, Var: v} }

// Part returns field or element i of e.
func (e *Expr) Part(i int) *Expr {
	t := e.Type.Part(i).Type
	switch {
	case e.Op == Const || t.Size == 0:
		return Constant(t, 0)
	case e.Type.Kind == Array:
		return New(Element, t, e, Constant(Int64, int64(i)))
	}
	return &Expr{Op: Member, Type: t, Args: []*Expr{e}, Value: int64(i)}
}

// Root returns the expression of which e is a part, or e.
func (e *Expr) Root() *Expr {
	for e.Op == Member || e.Op == Element {
		e = e.Args[0]
	}
	return e
}

// Fold computes an operation on integers or booleans. The operands have type
// t, and the result has yet to be wrapped. Division by zero gives zero.
func Fold(op Op, t *Type, a, b int64) int64 {
	unsigned := t.Kind == Uint
	switch op {
	case Convert:
		return a
	case Neg:
		return -a
	case Not:
		return a ^ 1
	case Complement:
		return ^a
	case Add:
		return a + b
	case Sub:
		return a - b
	case Mul:
		return a * b
	case Div, Rem:
		if unsigned {
			return int64(divide(op, uint64(a), uint64(b)))
		}
		return divide(op, a, b)
	case And, LogicalAnd:
		return a & b
	case Or, LogicalOr:
		return a | b
	case Xor:
		return a ^ b
	case Shl:
		return a << uint64(b)
	case Shr:
		if unsigned {
			return int64(uint64(a) >> uint64(b))
		}
		return a >> uint64(b)
	case Equal:
		return convertBool(a == b)
	case Less:
		return convertBool(unsigned && uint64(a) < uint64(b) || !unsigned && a < b)
	case LessEqual:
		return Fold(Less, t, b, a) ^ 1
	default:
		panic("ir: not an operation on integers")
	}
}

func divide[T int64 | uint64](op Op, a, b T) T {
	switch {
	case b == 0:
		return 0
	case op == Div:
		return a / b
	}
	return a % b
}

func convertBool(b bool) int64 {
	if b {
		return 1
	}
	return 0
}
