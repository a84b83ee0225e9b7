// Package interpreter executes the IR directly. Each floating-point operation is rounded
// on its own, so the results do not depend on whether the Go compiler fuses multiply-add.
package interpreter

import (
	"encoding/binary"
	"unsafe"

	"github.com/skein/skein/internal/compiler/ir"
	"github.com/skein/skein/internal/grid"
)

// Memory is the buffers, scalars and reductions of a launch, by slot index.
type Memory interface {
	Size(slot int) grid.Point
	// Access performs a on the element at index. A load writes to value, and other accesses read it.
	Access(a *ir.Access, slot int, index grid.Point, value unsafe.Pointer)
}

// Machine runs the items of one kernel, one at a time. A failed check panics with an *ir.Error.
type Machine struct {
	kernel *ir.Kernel
	memory Memory
	item   grid.Point
	// frame holds a temporary word, the kernel's struct, the variables and zeros, in that order.
	// An address is an offset into it, so 0 can stand for nil.
	frame        []byte
	varAddresses []int
	zeroAddress  int
}

const wordBytes, structAddress = 8, 8

// New returns a machine for a launch of kernel whose struct has the bytes value.
func New(kernel *ir.Kernel, value []byte, memory Memory) *Machine {
	m := &Machine{kernel: kernel, memory: memory}
	align := func(bytes int) int { return grid.CeilDiv(bytes, wordBytes) * wordBytes }
	m.zeroAddress = structAddress + align(len(value))
	for _, variable := range kernel.Vars {
		m.varAddresses = append(m.varAddresses, m.zeroAddress)
		m.zeroAddress += align(variable.Type.Size)
	}
	zeroBytes := wordBytes
	for e := range ir.Expressions(kernel.Body) {
		if e.Op == ir.Const {
			zeroBytes = max(zeroBytes, align(e.Type.Size))
		}
	}
	words := make([]uint64, (m.zeroAddress+zeroBytes)/wordBytes)
	m.frame = unsafe.Slice((*byte)(unsafe.Pointer(&words[0])), len(words)*wordBytes)
	copy(m.frame[structAddress:], value)
	return m
}

// Run executes the item at z, y, x.
func (m *Machine) Run(z, y, x int) {
	m.item = grid.Point{z, y, x}
	m.executeList(m.kernel.Body)
}

// Combine replaces each of count values at destination with operator's result for it and the one at source.
func Combine(operator *ir.Operator, destination, source unsafe.Pointer, count int) {
	m := New(operator.Kernel, nil, nil)
	size := operator.Result.Type.Size
	left, right := unsafe.Slice((*byte)(destination), count*size), unsafe.Slice((*byte)(source), count*size)
	for offset := 0; offset < len(left); offset += size {
		copy(m.frame[m.locate(operator.Left):], left[offset:][:size])
		copy(m.frame[m.locate(operator.Right):], right[offset:][:size])
		m.executeList(operator.Body)
		copy(left[offset:][:size], m.frame[m.materialize(operator.Result):])
	}
}

// executeList returns the enclosing block that a statement exits, or nil.
func (m *Machine) executeList(statements []ir.Stmt) *ir.Block {
	for _, statement := range statements {
		if exited := m.execute(statement); exited != nil {
			return exited
		}
	}
	return nil
}

func (m *Machine) execute(statement ir.Stmt) (exited *ir.Block) {
	switch s := statement.(type) {
	case *ir.Assign:
		source := m.materialize(s.Value)
		copy(m.frame[m.locate(s.Target):][:s.Target.Type.Size], m.frame[source:])
	case *ir.If:
		if m.evaluate(s.Cond) != 0 {
			return m.executeList(s.Then)
		}
		return m.executeList(s.Else)
	case *ir.Block:
		if exited = m.executeList(s.Body); exited == s {
			return nil
		}
	case *ir.Exit:
		return s.Block
	case *ir.WorkGroupLoop:
		return m.executeList(s.Loops)
	case *ir.Loop:
		return m.executeLoop(s)
	case *ir.Check:
		m.executeCheck(s)
	case *ir.Access:
		m.executeAccess(s)
	}
	return exited
}

func (m *Machine) executeLoop(loop *ir.Loop) *ir.Block {
	for {
		if exited := m.executeList(loop.Head); exited != nil || m.evaluate(loop.Cond) == 0 {
			return exited
		}
		if exited := m.executeList(loop.Body); exited != nil {
			return exited
		}
		if exited := m.executeList(loop.Post); exited != nil {
			return exited
		}
	}
}

func (m *Machine) executeCheck(check *ir.Check) {
	for _, condition := range check.Conds {
		if m.evaluate(condition) != 0 {
			continue
		}
		if check.Index == nil {
			panic(check.NewError(0, 0))
		}
		panic(check.NewError(int(m.evaluate(check.Index)), int(m.evaluate(check.Len))))
	}
}

func (m *Machine) executeAccess(access *ir.Access) {
	var index grid.Point
	for i, e := range access.Index {
		index[grid.Axes-len(access.Index)+i] = int(m.evaluate(e))
	}
	slot := int(m.evaluate(access.Handle)) - 1
	m.memory.Access(access, slot, index, unsafe.Pointer(&m.frame[m.materialize(access.Value)]))
}

// materialize returns an address that holds the value of e until the next call.
func (m *Machine) materialize(e *ir.Expr) int {
	if e.Type.IsAggregate() || isInFrame(e) {
		return m.locate(e)
	}
	binary.LittleEndian.PutUint64(m.frame, uint64(m.evaluate(e)))
	return 0
}

func isInFrame(e *ir.Expr) bool {
	return e.Op == ir.Local || e.Op == ir.Member || e.Op == ir.Element || e.Op == ir.Deref
}

// locate returns the address of an l-value or an aggregate.
func (m *Machine) locate(e *ir.Expr) int {
	switch e.Op {
	case ir.Local:
		return m.varAddresses[e.Var.ID]
	case ir.Value:
		return structAddress
	case ir.Member:
		return m.locate(e.Args[0]) + e.Args[0].Type.Fields[e.Value].Offset
	case ir.Element:
		return m.locate(e.Args[0]) + int(m.evaluate(e.Args[1]))*e.Type.Size
	case ir.Deref:
		return int(m.evaluate(e.Args[0]))
	case ir.Convert:
		return m.locate(e.Args[0])
	default:
		return m.zeroAddress
	}
}
