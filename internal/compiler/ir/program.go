package ir

// Program is the code of one compiled kernel. Each function precedes its callers, and the last is the entry point.
type Program struct {
	Functions []*Function
}

// Function is a function of a Program. Its variables are those that Body mentions.
type Function struct {
	Name       string
	Parameters []*Var
	// Result is Boolean for a function that reports whether a check has failed.
	Result   *Type
	Body     []Stmt
	NoInline bool
}

// For is a counted loop. Var runs from Start in steps of Step while it is less than
// End, and keeps its last value afterwards. Body changes neither Var nor End.
type For struct {
	Var        *Var
	Start, End *Expr
	Step       int
	Hint       LoopHint
	Body       []Stmt
}

// LoopHint directs the native compiler. It never changes a result.
type LoopHint struct {
	Kind LoopKind
	// UnrollFactor is 1 to forbid unrolling. For an UnrolledLoop, 0 unrolls completely.
	UnrollFactor int
}

// LoopKind says how a loop is to be compiled.
type LoopKind uint8

const (
	// SerialLoop leaves every decision to the native compiler.
	SerialLoop LoopKind = iota
	// UnrolledLoop is unrolled by its UnrollFactor.
	UnrolledLoop
	// VectorLoop has independent iterations. It is vectorized, and then unrolled by its UnrollFactor.
	VectorLoop
	// LateUnrolledLoop is unrolled only by a compiler that tries to vectorize it first.
	LateUnrolledLoop
)

// Barrier waits for all threads of a GPU block, and orders their memory accesses.
type Barrier struct{}

// Return leaves the function with Value.
type Return struct{ Value *Expr }

// Evaluate makes a call for its side effects.
type Evaluate struct{ Call *Expr }

func (*For) stmt()      {}
func (*Barrier) stmt()  {}
func (*Return) stmt()   {}
func (*Evaluate) stmt() {}
