package ir

import (
	"fmt"
	"slices"
	"strings"
)

// Merger copies kernels, one after another, into the body of one whose struct
// has a field for each.
type Merger struct {
	Kernel Kernel
	types  map[string]*Type
	blocks int
}

// Copy relates the parts of a kernel to their copies.
type Copy struct {
	Exprs map[*Expr]*Expr
	// FirstAccess and FirstCheck are what has been added to their IDs.
	FirstAccess, FirstCheck int

	merger *Merger
	into   *Kernel
	value  *Expr
	from   []Slot
	slots  []int
	vars   map[*Var]*Var
	blocks map[*Block]*Block
}

// NewMerger begins to merge kernels with no work-groups.
func NewMerger(kernels []*Kernel) *Merger {
	m := &Merger{types: map[string]*Type{}}
	whole, names := &Type{Kind: Struct, Align: 8}, []string{}
	for _, k := range kernels {
		whole.Fields = append(whole.Fields, Field{Type: m.internType(k.Type), Offset: whole.Size})
		whole.Size += (k.Type.Size + 7) / 8 * 8
		m.Kernel.Dims, m.Kernel.HasLoops, names = max(
			m.Kernel.Dims,
			k.Dims,
		), m.Kernel.HasLoops ||
			k.HasLoops, append(
			names,
			k.Name,
		)
	}
	m.Kernel.Pos = kernels[0].Pos
	m.Kernel.Type, m.Kernel.Name = whole, strings.Join(names, "+")
	return m
}

// Append adds kernel number i. Its slots become the given ones, which are
// numbered in the order of their first use.
func (m *Merger) Append(i int, k *Kernel, slots []int) *Copy {
	c := m.newCopy(&m.Kernel)
	c.value, c.from, c.slots = New(Value, m.Kernel.Type).Part(i), k.Slots, slots
	for j, slot := range k.Slots {
		if slots[j] == len(m.Kernel.Slots) {
			m.Kernel.Slots = append(
				m.Kernel.Slots,
				Slot{slot.Name, m.Kernel.Type.Fields[i].Offset + slot.Offset, m.internType(slot.Type)},
			)
		}
	}
	c.copyBody(k)
	return c
}

// Operator returns a copy of an operator with no checks, in the merged kernel's types.
func (m *Merger) Operator(op *Operator) *Operator {
	c := m.newCopy(&Kernel{})
	c.copyBody(op.Kernel)
	return &Operator{c.into, c.copyExpression(op.Left), c.copyExpression(op.Right), c.copyExpression(op.Result)}
}

func (m *Merger) newCopy(k *Kernel) *Copy {
	return &Copy{
		Exprs: map[*Expr]*Expr{}, FirstAccess: len(k.Accesses), FirstCheck: len(k.Checks),
		merger: m, into: k, vars: map[*Var]*Var{}, blocks: map[*Block]*Block{},
	}
}

// internType returns one pointer for all types of the same structure, as within a kernel.
func (m *Merger) internType(t *Type) *Type {
	if t == nil || t.Kind <= Float || t.IsComplex() {
		return t
	}
	duplicate := *t
	duplicate.Elem, duplicate.Fields = m.internType(t.Elem), slices.Clone(t.Fields)
	key := fmt.Sprintf("%d %d %d %d %d %p", t.Kind, t.Size, t.Align, t.Len, t.Role, duplicate.Elem)
	for i, f := range t.Fields {
		duplicate.Fields[i].Type = m.internType(f.Type)
		key += fmt.Sprintf(" %p %d", duplicate.Fields[i].Type, f.Offset)
	}
	if m.types[key] == nil {
		m.types[key] = &duplicate
	}
	return m.types[key]
}

func (c *Copy) copyBody(k *Kernel) {
	for _, v := range k.Vars {
		c.vars[v] = &Var{ID: len(c.into.Vars), Type: c.merger.internType(v.Type), Escapes: v.Escapes}
		c.into.Vars = append(c.into.Vars, c.vars[v])
	}
	for _, a := range k.Accesses {
		duplicate := *a
		duplicate.ID = len(c.into.Accesses)
		duplicate.Handle = c.copyExpression(a.Handle)
		duplicate.Index = c.copyExpressions(a.Index)
		duplicate.Value = c.copyExpression(a.Value)
		c.into.Accesses = append(c.into.Accesses, &duplicate)
	}
	for _, check := range k.Checks {
		duplicate := *check
		duplicate.ID = len(c.into.Checks)
		duplicate.Conds = c.copyExpressions(check.Conds)
		duplicate.Index = c.copyExpression(check.Index)
		duplicate.Len = c.copyExpression(check.Len)
		c.into.Checks = append(c.into.Checks, &duplicate)
	}
	c.into.Body = append(c.into.Body, c.copyStatements(k.Body)...)
}

func (c *Copy) copyStatements(list []Stmt) []Stmt {
	copies := make([]Stmt, len(list))
	for i, s := range list {
		switch s := s.(type) {
		case *Assign:
			copies[i] = &Assign{c.copyExpression(s.Target), c.copyExpression(s.Value)}
		case *If:
			copies[i] = &If{c.copyExpression(s.Cond), c.copyStatements(s.Then), c.copyStatements(s.Else)}
		case *Block:
			c.merger.blocks++
			duplicate := &Block{ID: c.merger.blocks}
			c.blocks[s], copies[i] = duplicate, duplicate
			duplicate.Body = c.copyStatements(s.Body)
		case *Exit:
			copies[i] = &Exit{c.blocks[s.Block]}
		case *Loop:
			copies[i] = &Loop{
				c.copyStatements(s.Head),
				c.copyExpression(s.Cond),
				c.copyStatements(s.Body),
				c.copyStatements(s.Post),
			}
		case *Check:
			copies[i] = c.into.Checks[c.FirstCheck+s.ID]
		case *Access:
			copies[i] = c.into.Accesses[c.FirstAccess+s.ID]
		default:
			panic(fmt.Sprintf("ir: cannot merge a %T", s))
		}
	}
	return copies
}

func (c *Copy) copyExpressions(exprs []*Expr) (copies []*Expr) {
	for _, e := range exprs {
		copies = append(copies, c.copyExpression(e))
	}
	return copies
}

func (c *Copy) copyExpression(e *Expr) *Expr {
	if e == nil || c.Exprs[e] != nil {
		return c.Exprs[e]
	}
	duplicate := *e
	duplicate.Type, duplicate.Args, duplicate.Var = c.merger.internType(e.Type), c.copyExpressions(e.Args), c.vars[e.Var]
	if slot := e.FindFixedSlot(c.from); slot >= 0 {
		duplicate = *Constant(duplicate.Type, int64(c.slots[slot]+1))
	} else if e.Op == Value {
		duplicate = *c.value
	}
	c.Exprs[e] = &duplicate
	return &duplicate
}

// FindFixedSlot returns the slot of a handle that is always the same one, or else -1.
func (e *Expr) FindFixedSlot(slots []Slot) int {
	if offset, fixed := e.offsetInValue(); fixed && e.Type.Kind == Handle {
		return slices.IndexFunc(slots, func(s Slot) bool { return s.Offset == offset })
	}
	return -1
}

// offsetInValue returns where e lies in the kernel's struct, if that is fixed.
func (e *Expr) offsetInValue() (offset int, fixed bool) {
	part := e.Value
	switch {
	case e.Op == Element && e.Args[1].Op == Const:
		part = e.Args[1].Value
	case e.Op != Member:
		return 0, e.Op == Value
	}
	offset, fixed = e.Args[0].offsetInValue()
	return offset + e.Args[0].Type.Part(int(part)).Offset, fixed
}
