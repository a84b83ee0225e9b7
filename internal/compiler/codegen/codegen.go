// Package codegen prints a lowered program as C, CUDA or SYCL. It makes no decisions about the code.
//
// The text is the target's preamble, the support code, the program's types and functions, and the target's
// entry point. Nothing from the user's source appears in it, so no name can clash with the target language.
package codegen

import (
	"fmt"
	"strings"

	kernelruntime "github.com/skein/skein/csrc/kernel_runtime"
	"github.com/skein/skein/internal/compiler/ir"
	"github.com/skein/skein/internal/compiler/schedule"
)

// Module is a program with the facts that the support code is parameterized by.
type Module struct {
	Program *ir.Program
	Target  schedule.Target
	// Description becomes the first comment of the text.
	Description string
	FastMath    bool
	// Constants become macros, in order.
	Constants []Constant

	// KernelType is the kernel's struct, and IdentityTypes has the element type of each reduction.
	KernelType    *ir.Type
	IdentityTypes []*ir.Type
	// GhostCount is the number of buffers with ghost rows, and HasSpans is set for a launch over an index space.
	GhostCount int
	HasSpans   bool
}

// Constant is an integer macro.
type Constant struct {
	Name  string
	Value int
}

var extensions = [...]string{schedule.C: ".c", schedule.CUDA: ".cu", schedule.SYCL: ".cpp"}

type generator struct {
	Module
	// declarations holds types and intrinsics in the order of their first use, and declared has their names.
	declarations strings.Builder
	declared     map[string]bool
	typeNames    map[*ir.Type]string
	// groupVariables lists the variables in ir.WorkGroupSpace.
	groupVariables []*ir.Var
}

// Generate returns the complete text of m.
func Generate(m Module) string {
	g := &generator{Module: m, declared: map[string]bool{}, typeNames: map[*ir.Type]string{}}
	var functions strings.Builder
	for _, function := range m.Program.Functions {
		functions.WriteString(g.formatFunction(function))
	}
	argumentBlock, groupMemory := g.formatArgumentBlock(), g.formatGroupMemory()

	var text strings.Builder
	fmt.Fprintf(&text, "// %s\n", m.Description)
	for _, constant := range m.Constants {
		fmt.Fprintf(&text, "#define %s %d\n", constant.Name, constant.Value)
	}
	fmt.Fprintf(
		&text,
		"#define FAST_MATH %d\n#define HAS_GROUP_MEMORY %d\n",
		formatFlag(m.FastMath),
		formatFlag(groupMemory != ""),
	)
	for _, part := range []string{
		g.readTargetFile("preamble"), kernelruntime.Read("support.h"), g.declarations.String(),
		argumentBlock, groupMemory, functions.String(), g.readTargetFile("entry"),
	} {
		text.WriteString(part)
	}
	return text.String()
}

// EntryPoint is the name of the function that generated code exports.
const EntryPoint = "skein_kernel"

func formatFlag(flag bool) int {
	if flag {
		return 1
	}
	return 0
}

func (g *generator) readTargetFile(name string) string {
	return kernelruntime.Read(name + extensions[g.Target])
}

// declare adds text to the declarations, unless name has been declared.
func (g *generator) declare(name, text string) {
	if !g.declared[name] {
		g.declared[name] = true
		g.declarations.WriteString(text)
	}
}

// formatArgumentBlock returns the declaration of Args, and the functions that read it.
func (g *generator) formatArgumentBlock() string {
	var optionalFields strings.Builder
	for i, t := range g.IdentityTypes {
		fmt.Fprintf(&optionalFields, " __attribute__((aligned(8))) %s identity%d;", g.formatType(t), i)
	}
	if g.GhostCount > 0 {
		g.declare("ghosts", kernelruntime.Read("ghosts.h"))
		fmt.Fprintf(&optionalFields, " Ghosts ghosts[%d];", g.GhostCount)
	}
	accessors := ""
	if g.HasSpans {
		optionalFields.WriteString(" const int* spans; struct { const i64* table; i64 count; } runs[SLOTS];")
		accessors = kernelruntime.Read("spans.h")
	}
	return fmt.Sprintf("#define OPTIONAL_UNIFORM_FIELDS%s\ntypedef %s Value;\n%s%s",
		&optionalFields, g.formatType(g.KernelType), kernelruntime.Read("args.h"), accessors)
}

func (g *generator) formatGroupMemory() string {
	if len(g.groupVariables) == 0 {
		return ""
	}
	var fields strings.Builder
	for i, v := range g.groupVariables {
		fmt.Fprintf(&fields, " %s shared%d;", g.formatType(v.Type), i)
	}
	return fmt.Sprintf("typedef struct {%s } GroupMemory;\nDECLARE_GROUP_MEMORY\n", &fields)
}
