package symbolic

import (
	"slices"

	"github.com/skein/skein/internal/compiler/affine"
	"github.com/skein/skein/internal/compiler/ir"
)

// Symbol is an integer, boolean or handle value, or an aggregate that contains one, as a function of the item index
// and the kernel's fields. Symbols are hash-consed, so equal symbols are equal pointers. A nil Symbol represents a
// value of an untracked type, such as a float.
type Symbol struct {
	Definition
	// ID is the symbol's position in creation order, from 1.
	ID int
	// IsUniform is set if the value is the same for all items of a launch.
	IsUniform bool
	// IsDataDependent is set if the value depends on an unknown integer.
	IsDataDependent bool
	// MaxVariableID is the highest ID of the unknowns and loop counters that the value depends on.
	MaxVariableID int
	// Register is the index of a uniform symbol's value in the result of Summary.EvaluateUniforms.
	Register int
	// fields contains the fields or elements of an OpAggregate.
	fields []*Symbol
}

// Definition is the operation and the operands that identify a Symbol.
type Definition struct {
	Op    ir.Op
	Type  *ir.Type
	Args  [3]*Symbol
	Value int64
}

// Opcodes in addition to those of the IR. Two IR opcodes change their meaning in a Symbol: the kernel-argument opcode
// is the field at byte offset Value, and the field opcode selects a field or element of an unknown or a load.
const (
	// OpUnknown is any value of its type.
	OpUnknown ir.Op = 128 + iota
	// OpAggregate is a struct or array with one symbol per field or element.
	OpAggregate
	// OpCountUp is a loop counter that starts at Args[0] and increases by Args[1] up to the limit Args[2].
	// The limit is inclusive if Value is 1.
	OpCountUp
	// OpCountDown is like OpCountUp, but decreases by Args[1].
	OpCountDown
	// OpLoad is the element at index Args of the buffer parameter Value. Only ExecuteWithLoads creates it.
	OpLoad
)

// maxTrackedElements is the maximum length of an array whose elements are tracked individually.
const maxTrackedElements = 64

// IsCounter reports whether s is a loop counter.
func (s *Symbol) IsCounter() bool { return s.Op == OpCountUp || s.Op == OpCountDown }

// IsIterationMarker reports whether s has the form x == x. The executor adds counter == counter to the guards in a
// loop body, so that they are unsatisfiable if the loop has no iteration.
func (s *Symbol) IsIterationMarker() bool { return s.Op == ir.Equal && s.Args[0] == s.Args[1] }

// DependsOnField reports whether s, which may be nil, depends on a field of the kernel's struct.
func (s *Symbol) DependsOnField() bool {
	return s != nil && (s.Op == ir.Value || slices.ContainsFunc(s.Args[:], (*Symbol).DependsOnField))
}

// GetTypeRange returns the range of the integer type t, saturated to ±affine.Inf.
func GetTypeRange(t *ir.Type) affine.Interval {
	switch {
	case t.Size == 8 && t.Kind == ir.Int:
		return affine.Interval{Lo: -affine.Inf, Hi: affine.Inf}
	case t.Size == 8:
		return affine.Interval{Hi: affine.Inf}
	case t.Kind == ir.Int:
		return affine.Interval{Lo: -1 << (t.Bits() - 1), Hi: 1<<(t.Bits()-1) - 1}
	}
	return affine.Interval{Hi: 1<<t.Bits() - 1}
}

// isTracked reports whether t contains an integer, boolean or handle, and so can affect an index.
func isTracked(t *ir.Type) bool {
	switch t.Kind {
	case ir.Float, ir.Pointer:
		return false
	case ir.Array:
		return t.Len > 0 && isTracked(t.Elem)
	case ir.Struct:
		return slices.ContainsFunc(t.Fields, func(f ir.Field) bool { return isTracked(f.Type) })
	default:
		return true
	}
}

// symbolTable creates, folds and interns the symbols of one kernel.
type symbolTable struct {
	parameters []ir.Slot
	interned   map[Definition]*Symbol
	lastID     int
	// tracksLoads represents each load by an OpLoad symbol instead of an unknown.
	tracksLoads bool
}

// newSymbol allocates a symbol for d without interning it.
func (st *symbolTable) newSymbol(d Definition) *Symbol {
	st.lastID++
	s := &Symbol{Definition: d, ID: st.lastID, IsUniform: d.Op != ir.Item && d.Op < OpUnknown}
	for _, arg := range d.Args {
		if arg != nil {
			s.IsUniform = s.IsUniform && arg.IsUniform
			s.IsDataDependent = s.IsDataDependent || arg.IsDataDependent
			s.MaxVariableID = max(s.MaxVariableID, arg.MaxVariableID)
		}
	}
	if d.Op >= OpUnknown && d.Op != OpLoad {
		s.MaxVariableID = s.ID
	}
	if d.Op == OpUnknown && d.Type != ir.Boolean {
		s.IsDataDependent = true
	}
	return s
}

// internSymbol returns the unique symbol for d, or nil if d.Type is untracked.
func (st *symbolTable) internSymbol(d Definition) *Symbol {
	if !isTracked(d.Type) {
		return nil
	}
	if st.interned[d] == nil {
		st.interned[d] = st.newSymbol(d)
	}
	return st.interned[d]
}

func (st *symbolTable) newUnknown(t *ir.Type) *Symbol {
	if !isTracked(t) {
		return nil
	}
	return st.newSymbol(Definition{Op: OpUnknown, Type: t})
}

func (st *symbolTable) makeConstant(t *ir.Type, value int64) *Symbol {
	return st.internSymbol(Definition{Op: ir.Const, Type: t, Value: value})
}

// makeArgument returns the field of type t at byte offset in the kernel's struct. A handle is a constant: its
// parameter index plus 1.
func (st *symbolTable) makeArgument(t *ir.Type, offset int) *Symbol {
	if t.Kind == ir.Handle {
		index := slices.IndexFunc(st.parameters, func(p ir.Slot) bool { return p.Offset == offset })
		return st.makeConstant(t, int64(index+1))
	}
	return st.internSymbol(Definition{Op: ir.Value, Type: t, Value: int64(offset)})
}

// applyOp returns op(a, b) with result type t, folding constants. b is nil if op is unary.
func (st *symbolTable) applyOp(op ir.Op, t *ir.Type, a, b *Symbol) *Symbol {
	last := b
	if op == ir.Convert || op == ir.Neg || op == ir.Not || op == ir.Complement {
		last = a
	}
	switch {
	case a == nil || last == nil || !isTracked(t):
		return st.newUnknown(t)
	case a.Op == ir.Const && last.Op == ir.Const:
		return st.makeConstant(t, t.Wrap(ir.Fold(op, a.Type, a.Value, last.Value)))
	case op == ir.Not && a.Op == ir.Not:
		return a.Args[0]
	case (op == ir.Or || op == ir.Xor) && (!a.IsUniform || !b.IsUniform) && !st.tracksLoads:
		// These operations have no affine form. Discarding a and b keeps a hash seed out of the launch signature.
		return st.newUnknown(t)
	}
	return st.internSymbol(Definition{Op: op, Type: t, Args: [3]*Symbol{a, b}})
}

func (st *symbolTable) makeCondition(op ir.Op, a, b *Symbol) *Symbol {
	return st.applyOp(op, ir.Boolean, a, b)
}

func (st *symbolTable) negateCondition(cond *Symbol) *Symbol {
	return st.makeCondition(ir.Not, cond, nil)
}

func (st *symbolTable) makeSelect(cond, ifTrue, ifFalse *Symbol) *Symbol {
	switch {
	case ifTrue == ifFalse || cond.Op == ir.Const && cond.Value != 0:
		return ifTrue
	case cond.Op == ir.Const:
		return ifFalse
	}
	return st.internSymbol(Definition{Op: ir.Select, Type: ifTrue.Type, Args: [3]*Symbol{cond, ifTrue, ifFalse}})
}

// makeSelectChain returns getCase(index) as nested selects, for an index in [first, last].
func (st *symbolTable) makeSelectChain(index *Symbol, first, last int, getCase func(int) *Symbol) *Symbol {
	if index.Op == ir.Const {
		return getCase(min(max(int(index.Value), first), last))
	}
	result := getCase(last)
	for i := last - 1; i >= first; i-- {
		matches := st.makeCondition(ir.Equal, index, st.makeConstant(index.Type, int64(i)))
		result = st.makeSelect(matches, getCase(i), result)
	}
	return result
}

// extractField returns field or element i of the aggregate s.
func (st *symbolTable) extractField(s *Symbol, i int) *Symbol {
	if s == nil {
		return nil
	}
	field := s.Type.Part(i)
	switch s.Op {
	case ir.Const:
		return st.makeConstant(field.Type, 0)
	case ir.Value:
		return st.makeArgument(field.Type, int(s.Value)+field.Offset)
	case OpAggregate:
		return s.fields[i]
	case ir.Select:
		key := Definition{Op: ir.Member, Args: [3]*Symbol{s}, Value: int64(i)}
		if _, cached := st.interned[key]; !cached {
			st.interned[key] = st.makeSelect(s.Args[0], st.extractField(s.Args[1], i), st.extractField(s.Args[2], i))
		}
		return st.interned[key]
	default:
		return st.internSymbol(Definition{Op: ir.Member, Type: field.Type, Args: [3]*Symbol{s}, Value: int64(i)})
	}
}

// replaceField returns a copy of the aggregate s in which field or element i is value.
func (st *symbolTable) replaceField(s *Symbol, i int, value *Symbol) *Symbol {
	if s.Type.CountParts() > maxTrackedElements && s.Type.Kind == ir.Array {
		return st.newUnknown(s.Type)
	}
	result := st.newSymbol(Definition{Op: OpAggregate, Type: s.Type})
	for j := range s.Type.CountParts() {
		result.fields = append(result.fields, st.extractField(s, j))
	}
	result.fields[i] = value
	return result
}
