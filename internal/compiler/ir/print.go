package ir

import (
	"cmp"
	"fmt"
	"math"
	"strings"
)

var operatorSymbols = map[Op]string{
	Neg: "-", Not: "!", Complement: "^", Address: "&", Deref: "*",
	Add: "+", Sub: "-", Mul: "*", Div: "/", Rem: "%", And: "&", Or: "|", Xor: "^", Shl: "<<", Shr: ">>",
	Equal: "==", Less: "<", LessEqual: "<=", LogicalAnd: "&&", LogicalOr: "||", Offset: "+",
}

// Namer gives variables and blocks unique names, in the order in which they are first asked for.
type Namer struct {
	variables map[*Var]string
	blocks    map[*Block]string
	useCounts map[string]int
}

// NewNamer returns a namer that has given out no name.
func NewNamer() *Namer {
	return &Namer{variables: map[*Var]string{}, blocks: map[*Block]string{}, useCounts: map[string]int{}}
}

// NameVariable returns the name of v.
func (n *Namer) NameVariable(v *Var) string {
	if n.variables[v] == "" {
		base := cmp.Or(v.Name, "v")
		n.variables[v] = fmt.Sprint(base, "_", n.useCounts[base])
		n.useCounts[base]++
	}
	return n.variables[v]
}

// NameBlock returns the label of block.
func (n *Namer) NameBlock(block *Block) string {
	if n.blocks[block] == "" {
		n.blocks[block] = fmt.Sprint("block", len(n.blocks))
	}
	return n.blocks[block]
}

type printer struct {
	*Namer
	text  strings.Builder
	depth int
}

// String returns the program in a notation similar to Go.
func (p *Program) String() string {
	var text strings.Builder
	for _, function := range p.Functions {
		text.WriteString(function.String())
	}
	return text.String()
}

// String returns the function in a notation similar to Go.
func (f *Function) String() string {
	p := &printer{Namer: NewNamer()}
	var parameters []string
	for _, parameter := range f.Parameters {
		parameters = append(parameters, p.NameVariable(parameter))
	}
	p.printBody(f.Body, "func %s(%s)", f.Name, strings.Join(parameters, ", "))
	return p.text.String()
}

// Format returns statements in a notation similar to Go.
func Format(statements []Stmt) string {
	p := &printer{Namer: NewNamer()}
	p.printList(statements)
	return p.text.String()
}

func (p *printer) printLine(format string, arguments ...any) {
	fmt.Fprintf(&p.text, "%s%s\n", strings.Repeat("  ", p.depth), fmt.Sprintf(format, arguments...))
}

func (p *printer) printBody(body []Stmt, headerFormat string, arguments ...any) {
	p.printLine(headerFormat+" {", arguments...)
	p.depth++
	p.printList(body)
	p.depth--
	p.printLine("}")
}

func (p *printer) printList(statements []Stmt) {
	for _, s := range statements {
		p.printStatement(s)
	}
}

func (p *printer) printStatement(statement Stmt) {
	switch s := statement.(type) {
	case *Assign:
		p.printLine("%s = %s", p.format(s.Target), p.format(s.Value))
	case *If:
		p.printBody(s.Then, "if %s", p.format(s.Cond))
		if len(s.Else) > 0 {
			p.printBody(s.Else, "else")
		}
	case *Block:
		p.printBody(s.Body, "%s:", p.NameBlock(s))
	case *Exit:
		p.printLine("break %s", p.NameBlock(s.Block))
	case *Loop:
		p.printBody(s.Flatten(), "loop")
	case *For:
		hint := [...]string{"", " unroll", " vectorize", " late-unroll"}[s.Hint.Kind]
		if s.Hint.UnrollFactor > 0 {
			hint += fmt.Sprintf("(%d)", s.Hint.UnrollFactor)
		}
		p.printBody(s.Body, "for %s in [%s, %s) step %d%s",
			p.NameVariable(s.Var), p.format(s.Start), p.format(s.End), s.Step, hint)
	case *BreakUnless:
		p.printLine("while %s", p.format(s.Condition))
	case *WorkGroupLoop:
		p.printBody(s.Loops, "work-group(%s)", p.formatList(s.Extents))
	case *Check:
		p.printLine("check#%d %s", s.ID, p.formatList(s.Conds))
	case *Access:
		p.printAccess(s)
	case *Barrier:
		p.printLine("barrier")
	case *Return:
		p.printLine("return %s", p.format(s.Value))
	case *Evaluate:
		p.printLine("%s", p.format(s.Call))
	}
}

func (p *printer) printAccess(a *Access) {
	if a.Kind == Load {
		p.printLine("%s = %s.At(%s)", p.format(a.Value), p.format(a.Handle), p.formatList(a.Index))
		return
	}
	p.printLine(
		"%s.%s(%s)",
		p.format(a.Handle),
		a.Method(),
		p.formatList(append(a.Index[:len(a.Index):len(a.Index)], a.Value)),
	)
}

func (p *printer) formatList(expressions []*Expr) string {
	texts := make([]string, len(expressions))
	for i, e := range expressions {
		texts[i] = p.format(e)
	}
	return strings.Join(texts, ", ")
}

func (p *printer) format(e *Expr) string {
	switch e.Op {
	case Const:
		return formatConstant(e)
	case Local:
		return [...]string{"", "group.", "scratch."}[e.Var.Space] + p.NameVariable(e.Var)
	case Value:
		return "kernel"
	case Item:
		return "zyx"[e.Value : e.Value+1]
	case Member:
		return fmt.Sprintf("%s.f%d", p.format(e.Args[0]), e.Value)
	case Element:
		return fmt.Sprintf("%s[%s]", p.format(e.Args[0]), p.format(e.Args[1]))
	case Size:
		return fmt.Sprintf("%s.Size[%d]", p.format(e.Args[0]), e.Value)
	case Symbol:
		return strings.TrimPrefix(p.formatList(e.Args)+"."+e.Name, ".")
	case Intrinsic:
		return fmt.Sprintf("%s(%s)", e.Name, p.formatList(e.Args))
	case Call:
		return fmt.Sprintf("%s(%s)", e.Function.Name, p.formatList(e.Args))
	case Convert:
		return fmt.Sprintf("%s(%s)", e.Type, p.formatList(e.Args))
	case Select:
		return fmt.Sprintf("select(%s)", p.formatList(e.Args))
	case Neg, Not, Complement, Address, Deref:
		return operatorSymbols[e.Op] + p.format(e.Args[0])
	default:
		return fmt.Sprintf("(%s %s %s)", p.format(e.Args[0]), operatorSymbols[e.Op], p.format(e.Args[1]))
	}
}

func formatConstant(e *Expr) string {
	switch {
	case e.Type.IsAggregate():
		return "{}"
	case e.Type.Kind == Handle:
		return fmt.Sprint("slot", e.Value-1)
	case e.Type == Boolean:
		return fmt.Sprint(e.Value != 0)
	case e.Type == Float32:
		return fmt.Sprint(math.Float32frombits(uint32(e.Value)))
	case e.Type == Float64:
		return fmt.Sprint(math.Float64frombits(uint64(e.Value)))
	}
	return fmt.Sprint(e.Value)
}

// String returns a short description of t.
func (t *Type) String() string {
	switch t.Kind {
	case Bool:
		return "bool"
	case Int, Uint, Float:
		return fmt.Sprint([...]string{Int: "int", Uint: "uint", Float: "float"}[t.Kind], t.Bits())
	case Array:
		return fmt.Sprintf("[%d]%s", t.Len, t.Elem)
	case Pointer:
		return "*" + t.Elem.String()
	case Handle:
		return "handle"
	case Opaque:
		return t.Name
	default:
		return fmt.Sprint("struct", t.Size)
	}
}

// BreakUnless is the test within a flattened Loop. It occurs only in the result of Flatten.
type BreakUnless struct{ Condition *Expr }

func (*BreakUnless) stmt() {}

// Flatten returns the statements of one iteration, with the test of the condition among them.
func (l *Loop) Flatten() []Stmt {
	iteration := append([]Stmt{}, l.Head...)
	iteration = append(iteration, &BreakUnless{l.Cond})
	return append(append(iteration, l.Body...), l.Post...)
}
