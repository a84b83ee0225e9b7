package codegen

import (
	"fmt"
	"slices"
	"strings"

	"github.com/skein/skein/internal/compiler/ir"
)

// functionPrinter prints one function.
type functionPrinter struct {
	*generator
	*ir.Namer
	text  strings.Builder
	depth int
}

func (g *generator) formatFunction(function *ir.Function) string {
	p := &functionPrinter{generator: g, Namer: ir.NewNamer()}
	var parameters []string
	for _, parameter := range function.Parameters {
		qualifier := " "
		if parameter.NoAlias {
			qualifier = " __restrict__ "
		}
		parameters = append(parameters, g.formatType(parameter.Type)+qualifier+p.NameVariable(parameter))
	}
	linkage, result := "INLINE", "int"
	if function.NoInline {
		linkage = "NO_INLINE"
	}
	if function.Result != ir.Boolean {
		result = g.formatType(function.Result)
	}
	p.printLine("\n%s %s %s(%s) {", linkage, result, function.Name, strings.Join(parameters, ", "))
	p.depth++
	// C++ forbids jumps over initializations, so all variables come first.
	for _, v := range ir.Variables(function.Body) {
		if !slices.Contains(function.Parameters, v) {
			p.declareVariable(v, function)
		}
	}
	p.printList(function.Body)
	p.printLine("return 0;")
	p.depth--
	p.printLine("}")
	return p.text.String()
}

func (p *functionPrinter) declareVariable(v *ir.Var, function *ir.Function) {
	switch typeName := p.formatType(v.Type); {
	case v.Space == ir.PrivateSpace:
		p.printLine("%s %s;", typeName, p.NameVariable(v))
	case v.Space == ir.ScratchSpace:
		// Every function's first parameter is the argument block.
		args := p.NameVariable(function.Parameters[0])
		p.printLine("%s& %s = SCRATCH_VARIABLE(%s, %s, %d);", typeName, p.NameVariable(v), typeName, args, v.ScratchOffset)
	case !slices.Contains(p.groupVariables, v):
		p.groupVariables = append(p.groupVariables, v)
	}
}

func (p *functionPrinter) printLine(format string, arguments ...any) {
	const maxIndentation = 20
	p.text.WriteString(strings.Repeat("  ", min(p.depth, maxIndentation)))
	fmt.Fprintf(&p.text, format+"\n", arguments...)
}

func (p *functionPrinter) printList(statements []ir.Stmt) {
	for _, s := range statements {
		p.printStatement(s)
	}
}

func (p *functionPrinter) printBody(body []ir.Stmt, headerFormat string, arguments ...any) {
	p.printLine(headerFormat+" {", arguments...)
	p.depth++
	p.printList(body)
	p.depth--
	p.printLine("}")
}

func (p *functionPrinter) printStatement(statement ir.Stmt) {
	switch s := statement.(type) {
	case *ir.Assign:
		p.printLine("%s = %s;", p.format(s.Target), p.format(s.Value))
	case *ir.If:
		p.printBody(s.Then, "if (%s)", p.format(s.Cond))
		if len(s.Else) > 0 {
			p.printBody(s.Else, "else")
		}
	case *ir.Block:
		p.printList(s.Body)
		p.printLine("%s:;", p.NameBlock(s))
	case *ir.Exit:
		p.printLine("goto %s;", p.NameBlock(s.Block))
	case *ir.Loop:
		p.printBody(s.Flatten(), "for (;;)")
	case *ir.BreakUnless:
		p.printLine("if (!%s) break;", p.format(s.Condition))
	case *ir.For:
		counter := p.NameVariable(s.Var)
		p.printBody(s.Body, "%sfor (%s = %s; %s < %s; %s += %d)",
			formatHint(s.Hint), counter, p.format(s.Start), counter, p.format(s.End), counter, s.Step)
	case *ir.Barrier:
		p.printLine("__syncthreads();")
	case *ir.Return:
		p.printLine("return %s;", p.format(s.Value))
	case *ir.Evaluate:
		p.printLine("%s;", p.format(s.Call))
	default:
		panic(fmt.Sprintf("codegen: a statement of type %T has not been lowered", s))
	}
}

func formatHint(hint ir.LoopHint) string {
	switch {
	case hint.Kind == ir.SerialLoop:
		return ""
	case hint.UnrollFactor == 0:
		return "UNROLL_COMPLETELY "
	}
	macros := [...]string{ir.UnrolledLoop: "UNROLL", ir.VectorLoop: "VECTORIZE", ir.LateUnrolledLoop: "UNROLL_LATE"}
	return fmt.Sprintf("%s(%d) ", macros[hint.Kind], hint.UnrollFactor)
}
