package lower

import (
	"go/types"

	"github.com/skein/skein/internal/compiler/ir"
)

// A Go variable that is never mutated gets no storage, and is bound to its initial value instead. This copy
// propagation removes most copies and nearly all pointers before the access analysis.

// variableInfo contains the properties of an IR variable that only the front end needs.
type variableInfo struct {
	// isImmutable is set if the variable is not assigned again while it is in scope.
	isImmutable    bool
	isAddressTaken bool
	// loopDepth is the number of loops around the declaration.
	loopDepth int
	// isPerIteration is set for a variable of a for clause. It is declared outside its loop, but each iteration has
	// a separate copy.
	isPerIteration bool
}

// variableTable is indexed by ir.Var.ID.
type variableTable []variableInfo

func (b *builder) newVariable(t *ir.Type) *ir.Expr {
	if t.Size > maxLocalBytes {
		b.context.reportError("a local value of %d bytes is over the limit of %d; keep it in a buffer",
			t.Size, maxLocalBytes)
	}
	b.stackBytes += t.Size
	if b.stackBytes > maxStackBytes {
		b.context.reportError("with its helpers inlined, the kernel has over %d bytes of local values; "+
			"pass large ones by pointer", maxStackBytes)
	}
	v := &ir.Var{ID: len(b.variables), Type: t}
	b.kernel.Vars = append(b.kernel.Vars, v)
	b.variables = append(b.variables, variableInfo{loopDepth: b.loopDepth})
	return v.Read()
}

// copyToVariable returns a new variable that is initialized to value.
func (b *builder) copyToVariable(value *ir.Expr) *ir.Expr {
	variable := b.newVariable(value.Type)
	b.emitAssignment(variable, value)
	return variable
}

// markImmutable records that variable will not be assigned again, and returns it.
func (b *builder) markImmutable(variable *ir.Expr) *ir.Expr {
	b.variables[variable.Var.ID].isImmutable = true
	return variable
}

// materializeValue returns e if it is immutable, and otherwise an immutable copy of its current value.
func (b *builder) materializeValue(e *ir.Expr) *ir.Expr {
	if b.isImmutable(e) {
		return e
	}
	return b.markImmutable(b.copyToVariable(e))
}

func (b *builder) isImmutable(e *ir.Expr) bool {
	// Only the root matters, because the indices and pointers in an l-value are materialized when it is built.
	switch root := e.Root(); root.Op {
	case ir.Const, ir.Item, ir.Value, ir.Address:
		return true
	case ir.Local:
		return b.variables[root.Var.ID].isImmutable
	default:
		return false
	}
}

func (b *builder) emitAssignment(target, value *ir.Expr) {
	if target.Type.Size == 0 {
		return
	}
	if target.Type.Kind == ir.Pointer {
		b.pointerAssignments = append(b.pointerAssignments, pointerAssignment{target, value, b.context.pos})
	}
	b.order.effects = append(b.order.effects, memoryEffect{lvalue: target, isWrite: true})
	b.emitStatement(&ir.Assign{Target: target, Value: value})
}

// recordRead records a read of value for the evaluation order check, if it is a mutable l-value.
func (b *builder) recordRead(value *ir.Expr) {
	if root := value.Root(); (root.Op == ir.Local || root.Op == ir.Deref) && !b.isImmutable(value) {
		b.order.effects = append(b.order.effects, memoryEffect{lvalue: value})
	}
}

// declareVariable binds the Go variable object, which may be nil, to its initial value in the current frame.
func (b *builder) declareVariable(object types.Object, value *ir.Expr) {
	if object == nil {
		return
	}
	t := b.types.convertType(object.Type())
	if value.Op == ir.Const {
		value = ir.Constant(t, value.Value) // An untyped nil takes the variable's type.
	}
	if f := b.context.frame; f.mutatedVars[object] {
		f.bindings[object] = b.copyToVariable(value)
	} else {
		f.bindings[object] = b.materializeValue(value)
	}
}

func (b *builder) takeAddress(lvalue *ir.Expr) *ir.Expr {
	if lvalue.Op == ir.Deref {
		return lvalue.Args[0]
	}
	if lvalue.Root().Op == ir.Const {
		lvalue = b.copyToVariable(lvalue)
	}
	if lvalue.Type.Kind == ir.Pointer {
		b.context.reportError("kernels cannot point to a pointer; return the new pointer instead")
	}
	if root := lvalue.Root(); root.Op == ir.Local {
		b.variables[root.Var.ID].isAddressTaken = true
	}
	return ir.New(ir.Address, b.types.getPointerType(lvalue.Type), lvalue)
}

// dereferencePointer returns the l-value *pointer, after a nil check unless pointer is an address expression.
func (b *builder) dereferencePointer(pointer *ir.Expr) *ir.Expr {
	if pointer.Op == ir.Address {
		return pointer.Args[0]
	}
	if pointer.Op == ir.Const {
		pointer = b.copyToVariable(pointer)
	}
	pointer = b.materializeValue(pointer)
	b.emitCheck(ir.Check{Message: "invalid memory address or nil pointer dereference"}, makeNonZeroTest(pointer))
	return ir.New(ir.Deref, pointer.Type.Elem, pointer)
}

// dereferenceImplicitly dereferences e if it is a pointer, as selector and index expressions do.
func (b *builder) dereferenceImplicitly(e *ir.Expr) *ir.Expr {
	if e.Type.Kind == ir.Pointer {
		return b.dereferencePointer(e)
	}
	return e
}

// selectFields returns the field of value at path, a sequence of field indices.
func (b *builder) selectFields(value *ir.Expr, path []int) *ir.Expr {
	for _, i := range path {
		if value.Type.Kind == ir.Pointer {
			b.recordRead(value)
		}
		value = b.dereferenceImplicitly(value).Part(i)
	}
	return value
}
