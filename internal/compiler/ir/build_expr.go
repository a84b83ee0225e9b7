package ir

// These constructors are for the index arithmetic that passes add. It never
// overflows, so its operations have NoWrap set. Constants are folded.

// Operand is an expression, or an integer constant that takes the type of the other operand.
type Operand interface{ *Expr | int }

// The boolean constants.
var (
	True  = Constant(Boolean, 1)
	False = Constant(Boolean, 0)
)

// NewInt returns a constant of type Int64.
func NewInt(value int) *Expr { return Constant(Int64, int64(value)) }

func convertOperand[T Operand](operand T, t *Type) *Expr {
	if value, isInt := any(operand).(int); isInt {
		return Constant(t, int64(value))
	}
	return any(operand).(*Expr).ConvertTo(t)
}

// IsConstant reports whether e is the constant value.
func (e *Expr) IsConstant(value int64) bool { return e.Op == Const && e.Value == value }

// ConvertTo converts an integer or a pointer to type t.
func (e *Expr) ConvertTo(t *Type) *Expr {
	switch {
	case e.Type == t:
		return e
	case e.Op == Const:
		return Constant(t, t.Wrap(e.Value))
	}
	return New(Convert, t, e)
}

// Apply returns the integer operation or comparison op on e and operand.
func (e *Expr) Apply[T Operand](op Op, operand T) *Expr {
	right, resultType := convertOperand(operand, e.Type), e.Type
	if op == Equal || op == Less || op == LessEqual {
		resultType = Boolean
	}
	switch {
	case e.Op == Const && right.Op == Const:
		return Constant(resultType, resultType.Wrap(Fold(op, e.Type, e.Value, right.Value)))
	case (op == Add || op == Sub) && right.IsConstant(0), op == Mul && (right.IsConstant(1) || e.IsConstant(0)):
		return e
	case op == Add && e.IsConstant(0), op == Mul && (e.IsConstant(1) || right.IsConstant(0)):
		return right
	}
	return &Expr{Op: op, Type: resultType, Args: []*Expr{e, right}, NoWrap: true}
}

// Plus returns e + operand.
func (e *Expr) Plus[T Operand](operand T) *Expr { return e.Apply(Add, operand) }

// Minus returns e - operand.
func (e *Expr) Minus[T Operand](operand T) *Expr { return e.Apply(Sub, operand) }

// Times returns e * operand.
func (e *Expr) Times[T Operand](operand T) *Expr { return e.Apply(Mul, operand) }

// Equals returns e == operand.
func (e *Expr) Equals[T Operand](operand T) *Expr { return e.Apply(Equal, operand) }

// LessThan returns e < operand.
func (e *Expr) LessThan[T Operand](operand T) *Expr { return e.Apply(Less, operand) }

// AtMost returns e <= operand.
func (e *Expr) AtMost[T Operand](operand T) *Expr { return e.Apply(LessEqual, operand) }

// Min returns the lesser of e and operand, which have type Int64.
func (e *Expr) Min[T Operand](operand T) *Expr {
	return NewIntrinsic("min_i64", Int64, e, convertOperand(operand, Int64))
}

// Max returns the greater of e and operand, which have type Int64.
func (e *Expr) Max[T Operand](operand T) *Expr {
	return NewIntrinsic("max_i64", Int64, e, convertOperand(operand, Int64))
}

// Negate returns !e.
func (e *Expr) Negate() *Expr {
	switch e.Op {
	case Const:
		return Constant(Boolean, e.Value^1)
	case Not:
		return e.Args[0]
	default:
		return New(Not, Boolean, e)
	}
}

// Index returns the element at index of the array e.
func (e *Expr) Index[T Operand](index T) *Expr {
	if expression, ok := any(index).(*Expr); ok {
		return New(Element, e.Type.Elem, e, expression)
	}
	return New(Element, e.Type.Elem, e, convertOperand(index, Int64))
}

// Advance returns the pointer e, advanced by count elements.
func (e *Expr) Advance(count *Expr) *Expr { return New(Offset, e.Type, e, count) }

// Dereference returns the l-value that the pointer e points to.
func (e *Expr) Dereference() *Expr {
	if e.Op == Address {
		return e.Args[0]
	}
	return New(Deref, e.Type.Elem, e)
}

// TakeAddress returns a pointer to the l-value e.
func (e *Expr) TakeAddress() *Expr {
	if e.Op == Deref {
		return e.Args[0]
	}
	return New(Address, NewPointer(e.Type), e)
}

// Field returns the member path name, of type t, of the runtime struct that e points to.
func (e *Expr) Field(name string, t *Type) *Expr {
	return &Expr{Op: Symbol, Type: t, Name: name, Args: []*Expr{e}}
}

// NewSymbol returns the value that the runtime support code calls name.
func NewSymbol(name string, t *Type) *Expr { return &Expr{Op: Symbol, Type: t, Name: name} }

// NewIntrinsic returns a call of the runtime support code's function name.
func NewIntrinsic(name string, result *Type, arguments ...*Expr) *Expr {
	return &Expr{Op: Intrinsic, Type: result, Name: name, Args: arguments}
}

// NewCall returns a call of function.
func NewCall(function *Function, arguments ...*Expr) *Expr {
	return &Expr{Op: Call, Type: function.Result, Function: function, Args: arguments}
}

// NewSelect returns ifTrue if condition holds, and else ifFalse. Only the chosen operand is evaluated.
func NewSelect(condition, ifTrue, ifFalse *Expr) *Expr {
	switch {
	case condition.IsConstant(1):
		return ifTrue
	case condition.IsConstant(0):
		return ifFalse
	}
	return New(Select, ifTrue.Type, condition, ifTrue, ifFalse)
}

// NewConjunction returns whether all conditions hold. It evaluates all of them.
func NewConjunction(conditions ...*Expr) *Expr { return joinConditions(LogicalAnd, True, conditions) }

// NewDisjunction returns whether any of conditions holds. It evaluates all of them.
func NewDisjunction(conditions ...*Expr) *Expr { return joinConditions(LogicalOr, False, conditions) }

func joinConditions(op Op, identity *Expr, conditions []*Expr) *Expr {
	result := identity
	for _, condition := range conditions {
		switch {
		case condition.IsConstant(identity.Value):
		case condition.Op == Const:
			return condition
		case result == identity:
			result = condition
		default:
			result = New(op, Boolean, result, condition)
		}
	}
	return result
}

// MarkUnlikely returns the condition e, with a hint that it is rarely true.
func (e *Expr) MarkUnlikely() *Expr {
	if e.Op == Const {
		return e
	}
	return NewIntrinsic("UNLIKELY", Boolean, e)
}
