package ir

// Builder appends statements to a list. Nested lists are built by callbacks.
type Builder struct{ statements []Stmt }

// Build returns the statements that build appends.
func Build(build func(*Builder)) []Stmt {
	var b Builder
	build(&b)
	return b.statements
}

// NewVariable returns a variable of type t with no value yet.
func NewVariable(name string, t *Type) *Expr { return (&Var{Name: name, Type: t}).Read() }

// Collect returns the statements that build appends to b, and leaves them out of the current list.
func (b *Builder) Collect(build func()) []Stmt {
	outer := b.statements
	b.statements = nil
	build()
	inner := b.statements
	b.statements = outer
	return inner
}

// Append appends existing statements.
func (b *Builder) Append(statements ...Stmt) { b.statements = append(b.statements, statements...) }

// Assign appends target = value.
func (b *Builder) Assign(target, value *Expr) { b.Append(&Assign{target, value}) }

// Declare returns a new variable that holds value.
func (b *Builder) Declare(name string, value *Expr) *Expr {
	variable := NewVariable(name, value.Type)
	b.Assign(variable, value)
	return variable
}

// If appends a branch without an else arm.
func (b *Builder) If(condition *Expr, then func()) { b.IfElse(condition, then, func() {}) }

// IfElse appends a branch. For a constant condition it builds only the arm that is taken.
func (b *Builder) IfElse(condition *Expr, then, otherwise func()) {
	switch {
	case condition.IsConstant(1):
		then()
	case condition.IsConstant(0):
		otherwise()
	default:
		b.Append(&If{condition, b.Collect(then), b.Collect(otherwise)})
	}
}

// For appends a counted loop over a new variable, which has the type of start.
func (b *Builder) For(name string, start, end *Expr, body func(counter *Expr)) *For {
	counter := NewVariable(name, start.Type)
	loop := &For{Var: counter.Var, Start: start, End: end.ConvertTo(start.Type), Step: 1}
	loop.Body = b.Collect(func() { body(counter) })
	b.Append(loop)
	return loop
}

// While appends a loop that tests condition before each iteration.
func (b *Builder) While(condition *Expr, body func()) {
	b.Append(&Loop{Cond: condition, Body: b.Collect(body)})
}

// Block appends a block. The statement that body receives jumps to its end.
func (b *Builder) Block(body func(exit *Exit)) {
	block := &Block{}
	block.Body = b.Collect(func() { body(&Exit{block}) })
	b.Append(block)
}

// Return appends a return statement.
func (b *Builder) Return(value *Expr) { b.Append(&Return{value}) }

// Evaluate appends a call whose result is not used.
func (b *Builder) Evaluate(call *Expr) { b.Append(&Evaluate{call}) }

// ReturnIfFailed appends a call that reports a failed check, and passes a failure on to the caller.
func (b *Builder) ReturnIfFailed(call *Expr) { b.If(call, func() { b.Return(True) }) }

// ForRemaining appends a counted loop that advances the existing variable counter from its current value.
func (b *Builder) ForRemaining(counter, end *Expr, step int, body func()) *For {
	loop := &For{Var: counter.Var, Start: counter, End: end.ConvertTo(counter.Type), Step: step, Body: b.Collect(body)}
	b.Append(loop)
	return loop
}
