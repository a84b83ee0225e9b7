package codegen

import (
	"fmt"
	"slices"
	"strings"

	kernelruntime "github.com/skein/skein/csrc/kernel_runtime"
	"github.com/skein/skein/internal/compiler/ir"
	"github.com/skein/skein/internal/compiler/schedule"
)

var (
	// exactFunctions have one right answer, so the C compiler may inline or fold them. It must
	// leave inexactFunctions to the library, whose last bits may differ from the compiler's.
	exactFunctions   = strings.Fields("ceil copysign fabs floor fma rint sqrt trunc")
	inexactFunctions = strings.Fields(
		`acos acosh asin asinh atan atan2 atanh cbrt cos cosh erf erfc exp exp2 expm1 fmod hypot
		ldexp lgamma log log10 log1p log2 logb nextafter pow remainder round sin sinh tan tanh tgamma`,
	)
	besselFunctions = strings.Fields("j0 j1 jn y0 y1 yn")
	// vectorFunctions have vector variants in glibc, with other last bits.
	vectorFunctions = strings.Fields("cos exp log pow sin")
	mathFunctions   = slices.Concat(exactFunctions, inexactFunctions, besselFunctions)
)

// resolveIntrinsic returns the name by which the target calls an intrinsic, and declares it if necessary.
func (g *generator) resolveIntrinsic(call *ir.Expr) string {
	// The name of a float32 function has an additional f.
	name, baseName := call.Name, call.Name
	if call.Type == ir.Float32 {
		baseName = strings.TrimSuffix(name, "f")
	}
	if operation, found := strings.CutPrefix(name, ir.UpdatePrefix); found {
		return g.declareUpdate(ir.AtomicOp(operation), call.Args[1].Type)
	}
	if operation, found := strings.CutPrefix(name, ir.AtomicUpdatePrefix); found {
		return g.declareAtomicUpdate(ir.AtomicOp(operation), call.Args[1].Type)
	}
	switch {
	case name == "min" || name == "max":
		return name + "_" + g.formatType(call.Type)
	case g.Target == schedule.CUDA || !slices.Contains(mathFunctions, baseName):
		return name
	case g.Target == schedule.SYCL:
		return g.resolveSYCLFunction(baseName)
	case slices.Contains(exactFunctions, baseName):
		return "__builtin_" + name
	}
	var parameters []string
	for _, argument := range call.Args {
		parameters = append(parameters, g.formatType(argument.Type))
	}
	attributes := "__attribute__((const))"
	if g.FastMath && slices.Contains(vectorFunctions, baseName) {
		attributes += " VECTOR_VARIANTS"
	}
	g.declare(
		name,
		fmt.Sprintf("%s %s(%s) %s;\n", g.formatType(call.Type), name, strings.Join(parameters, ", "), attributes),
	)
	return name
}

// resolveSYCLFunction returns the name of a function of C's math library, which SYCL overloads by type.
func (g *generator) resolveSYCLFunction(baseName string) string {
	switch {
	case slices.Contains(besselFunctions, baseName):
		g.declare("bessel", kernelruntime.Read("bessel.h"))
		return "bessel_" + baseName
	case baseName == "sqrt":
		return "square_root"
	}
	return "sycl::" + baseName
}

// declareCombine declares the function that applies operation to two numbers, and returns the suffix of its name.
func (g *generator) declareCombine(operation ir.AtomicOp, t *ir.Type) (suffix string) {
	typeName := g.formatType(t)
	formulas := map[ir.AtomicOp]string{
		ir.AtomicAdd: "add_" + typeName + "(a, b)",
		ir.AtomicMin: "b < a ? b : a",
		ir.AtomicMax: "a < b ? b : a",
	}
	if t.Kind == ir.Float {
		formulas = map[ir.AtomicOp]string{
			ir.AtomicAdd: "a + b",
			ir.AtomicMin: "min_" + typeName + "(a, b)",
			ir.AtomicMax: "max_" + typeName + "(a, b)",
		}
	}
	suffix = string(operation) + "_" + typeName
	g.declare(
		"combine_"+suffix,
		fmt.Sprintf("INLINE %s combine_%s(%[1]s a, %[1]s b) { return %[3]s; }\n", typeName, suffix, formulas[operation]),
	)
	return suffix
}

// declareUpdateFunction declares a function of the address p and of value, and returns name.
func (g *generator) declareUpdateFunction(name string, t *ir.Type, body string) string {
	g.declare(name, fmt.Sprintf("INLINE void %s(%s* p, %[2]s value) { %[3]s }\n", name, g.formatType(t), body))
	return name
}

func (g *generator) declareUpdate(operation ir.AtomicOp, t *ir.Type) string {
	suffix := g.declareCombine(operation, t)
	return g.declareUpdateFunction("update_"+suffix, t, "*p = combine_"+suffix+"(*p, value);")
}

func (g *generator) declareAtomicUpdate(operation ir.AtomicOp, t *ir.Type) string {
	suffix, typeName, wordName := g.declareCombine(operation, t), g.formatType(t), fmt.Sprint("u", max(t.Bits(), 32))
	toBits, fromBits := "", "("+typeName+")"
	if t.Kind == ir.Float {
		toBits, fromBits = fmt.Sprint("float", t.Bits(), "bits"), fmt.Sprint("float", t.Bits(), "frombits")
	}
	g.declare("atomics", g.readTargetFile("atomics")+kernelruntime.Read("updates.h"))
	compareAndSwapLoop := "atomic_" + suffix
	g.declare(
		compareAndSwapLoop,
		fmt.Sprintf("ATOMIC(%s, %s, %s, %s, %s)\n", suffix, typeName, wordName, toBits, fromBits),
	)
	switch {
	case operation == ir.AtomicAdd && t.IsInteger() && t.Size >= 4:
		return g.declareUpdateFunction("fetch_"+suffix, t, fmt.Sprintf("FETCH_ADD((%s*)p, (%[1]s)value);", wordName))
	case operation == ir.AtomicAdd && t.Kind == ir.Float && g.Target == schedule.CUDA:
		body := fmt.Sprintf(
			"if (CAN_FETCH_ADD_%s(value)) FETCH_ADD(p, value); else %s(p, value);",
			typeName,
			compareAndSwapLoop,
		)
		return g.declareUpdateFunction("fetch_"+suffix, t, body)
	}
	return compareAndSwapLoop
}
