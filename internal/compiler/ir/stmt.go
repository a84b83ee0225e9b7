package ir

import (
	"fmt"
	"go/token"
)

// Kernel is the Run method of one kernel type.
type Kernel struct {
	Name string
	// Pos is the declaration of the kernel's type.
	Pos token.Position
	// Dims is the number of indices of an item.
	Dims  int
	Type  *Type
	Slots []Slot
	// IntegerParameters lists the integers and booleans of the struct that are in no array.
	IntegerParameters []Slot
	Vars              []*Var
	Body              []Stmt
	// Accesses and Checks list those statements by ID.
	Accesses       []*Access
	Checks         []*Check
	HasLoops       bool
	WorkGroupLoops []*WorkGroupLoop
	// Obstacle, if set, is why the members of a work-group must run serially.
	SerializationReason *Error
}

// Slot is a handle or an integer parameter within the kernel's struct.
type Slot struct {
	// Name is the path of its field, such as "Fields[1]".
	Name   string
	Offset int
	Type   *Type
}

// Stmt is a statement.
type Stmt interface{ stmt() }

// Assign stores Value in an l-value.
type Assign struct{ Target, Value *Expr }

// If runs one of two lists.
type If struct {
	Cond       *Expr
	Then, Else []Stmt
}

// Block is the target of an Exit. Return, break and continue all take this form.
type Block struct {
	ID   int
	Body []Stmt
}

// Exit jumps to the end of an enclosing block.
type Exit struct{ Block *Block }

// Loop repeats Head, a test of Cond, Body and Post.
type Loop struct {
	Head       []Stmt
	Cond       *Expr
	Body, Post []Stmt
}

// WorkGroupLoop is a loop over the members of a work-group.
type WorkGroupLoop struct {
	Pos token.Position
	// Loops runs Body for each value of Counters, up to Extents, in order.
	Counters    []*Var
	Extents     []*Expr
	Loops, Body []Stmt
	// FirstVar is the ID of the first variable that belongs to one member.
	FirstVar int
}

// Operator is a function of two values, translated like a kernel.
type Operator struct {
	*Kernel
	Left, Right, Result *Expr
}

// Check fails the launch unless all of Conds hold.
type Check struct {
	ID    int
	Conds []*Expr
	Pos   token.Position
	// Index and Len are given for a bounds check; otherwise Message is.
	Index, Len *Expr
	Message    string
	// FaultCode is reported in place of a length by a check with no Index.
	FaultCode int
}

// AccessKind is the kind of an access.
type AccessKind uint8

// The kinds of access, for At and Get, Set, Combine, and Add, Min and Max.
const (
	Load AccessKind = iota
	Store
	Combine
	Update
)

// AtomicOp is the operator of an Update. It has the name of its method.
type AtomicOp string

// The operations.
const (
	AtomicAdd AtomicOp = "Add"
	AtomicMin AtomicOp = "Min"
	AtomicMax AtomicOp = "Max"
)

// The intrinsic that applies an Operation to an address and a value has one of these prefixes before the operation's
// name.
const (
	UpdatePrefix       = "update_"
	AtomicUpdatePrefix = "atomic_"
)

// Access uses a handle. A Load assigns to the l-value Value.
type Access struct {
	ID     int
	Kind   AccessKind
	Handle *Expr
	Index  []*Expr
	Value  *Expr
	Pos    token.Position
	// Operation is that of an Update.
	Operation AtomicOp
}

// Method returns the name of a buffer's method that makes such an access.
func (a *Access) Method() string {
	return [...]string{"At", "Set", "Combine", string(a.Operation)}[a.Kind]
}

func (*Assign) stmt()        {}
func (*If) stmt()            {}
func (*Block) stmt()         {}
func (*Exit) stmt()          {}
func (*Loop) stmt()          {}
func (*WorkGroupLoop) stmt() {}
func (*Check) stmt()         {}
func (*Access) stmt()        {}

// Error is an error at a line of a kernel, found when compiling or running it.
type Error struct {
	Pos     token.Position
	Message string
}

func (e *Error) Error() string {
	return fmt.Sprintf("%s:%d: %s", e.Pos.Filename, e.Pos.Line, e.Message)
}

// ConvertPanic returns the error for a recovered panic. Any cause but an *Error is a
// bug in the compiler, and is reported at position.
func ConvertPanic(cause any, position token.Position) *Error {
	if err, ok := cause.(*Error); ok {
		return err
	}
	return &Error{
		position,
		fmt.Sprintf("internal error in Skein's compiler: %v; please report it with this kernel", cause),
	}
}

// RecoverPanic stores in *err the error for a panic in the compilation of k. It must be deferred.
func (k *Kernel) RecoverPanic(err *error) {
	if cause := recover(); cause != nil {
		*err = ConvertPanic(cause, k.Pos)
	}
}

// FormatOutOfRange returns Go's message for a failed bounds check.
func FormatOutOfRange(index, length int) string {
	return fmt.Sprintf("index out of range [%d] with length %d", index, length)
}

// NewError returns the error of a failed check, given its Index and Len.
func (c *Check) NewError(index, length int) *Error {
	if c.Index != nil {
		return &Error{c.Pos, FormatOutOfRange(index, length)}
	}
	return &Error{c.Pos, c.Message}
}
