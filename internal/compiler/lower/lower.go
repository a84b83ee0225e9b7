// Package lower translates a kernel's Run method, and every function that it calls, from type-checked Go to the IR.
// All calls are inlined. An unsupported construct is a compile error that suggests an alternative.
package lower

import (
	"fmt"
	"go/ast"
	"go/token"
	"go/types"
	"slices"
	"strings"

	"github.com/skein/skein/internal/compiler/ir"
	"github.com/skein/skein/internal/compiler/source"
)

// These limits bound compile time and stack size. docs/kernels.md lists them.
const (
	maxStatementCount = 100_000
	maxCallDepth      = 64
	maxLocalBytes     = 64 << 10
	maxStackBytes     = 400 << 10
	maxArgumentBytes  = 16 << 10
	maxParameterCount = 64
)

// lowerer connects the components that translate one kernel or operator. The last four are mutually recursive, like
// the Go grammar, and each refers back to the lowerer.
type lowerer struct {
	*context
	types *typeConverter
	code  *builder

	exprs     exprLowerer
	stmts     stmtLowerer
	calls     callLowerer
	operators operatorLowerer
}

// cache contains the results that a kernel shares with its reduction operators.
type cache struct {
	internedTypes map[string]*ir.Type
	mutatedVars   map[*ast.FuncDecl]map[types.Object]bool
}

func newLowerer(program *source.Program, kernel *ir.Kernel, shared cache, pos token.Pos) *lowerer {
	c := &context{program: program, info: program.Info, frame: &frame{}, pos: pos}
	l := &lowerer{context: c, types: &typeConverter{c, shared.internedTypes}}
	l.code = newBuilder(c, l.types, kernel)
	l.exprs = exprLowerer{l}
	l.stmts = stmtLowerer{l}
	l.calls = callLowerer{l, shared.mutatedVars}
	l.operators = operatorLowerer{l}
	return l
}

// Translation is a translated kernel, with the state needed to translate its reduction operators.
type Translation struct {
	Kernel *ir.Kernel

	program *source.Program
	cache   cache
	pos     token.Pos
	// elementTypes contains the Go element type of each of the kernel's buffer parameters.
	elementTypes []types.Type
}

// TranslateKernel translates the Run method of the named type t.
func TranslateKernel(program *source.Program, t types.Type) (_ Translation, err error) {
	named := types.Unalias(t).(*types.Named)
	k := &ir.Kernel{Name: formatType(t)}
	result := Translation{
		Kernel:  k,
		program: program,
		cache:   cache{map[string]*ir.Type{}, map[*ast.FuncDecl]map[types.Object]bool{}},
		pos:     named.Obj().Pos(),
	}
	l := newLowerer(program, k, result.cache, result.pos)
	defer l.recoverError(&err)
	k.Pos = l.getPosition()
	k.Type = l.types.convertType(named)
	if k.Type.Size > maxArgumentBytes {
		l.reportError("kernel %s takes %d bytes, over the limit of %d; keep large tables in a buffer",
			k.Name, k.Type.Size, maxArgumentBytes)
	}
	result.collectParameters(l.types, named, "", 0)
	if len(k.Slots) > maxParameterCount {
		l.reportError("kernel %s has %d buffers, over the limit of %d; merge some into a buffer of structs",
			k.Name, len(k.Slots), maxParameterCount)
	}

	run := l.calls.resolveMethod(&ir.Expr{Op: ir.Value, Type: k.Type}, named, named.Obj().Pkg(), "Run")
	k.Dims = run.fn.Signature().Params().Len()
	var itemIndex []*ir.Expr
	for axis := 3 - k.Dims; axis < 3; axis++ {
		itemIndex = append(itemIndex, &ir.Expr{Op: ir.Item, Type: ir.Int64, Value: int64(axis)})
	}
	l.calls.emitCall(run, itemIndex)
	l.code.finishKernel(0)
	markSharedVariables(k, len(l.code.pointerAssignments) > 0)
	return result, nil
}

// TranslateOperator translates the generic function name of the API package for the element type of parameter. The
// IDs of its checks start at firstCheckID.
func (t Translation) TranslateOperator(parameter int, name string, firstCheckID int) (_ *ir.Operator, err error) {
	op := &ir.Operator{Kernel: &ir.Kernel{}}
	l := newLowerer(t.program, op.Kernel, t.cache, t.pos)
	defer l.recoverError(&err)
	elementType := t.Kernel.Slots[parameter].Type.Elem
	op.Left = l.code.markImmutable(l.code.newVariable(elementType))
	op.Right = l.code.markImmutable(l.code.newVariable(elementType))
	function := l.calls.resolveFunction(source.APIPath, name)
	function.typeArgs = t.elementTypes[parameter : parameter+1]
	op.Result = l.calls.emitCall(function, []*ir.Expr{op.Left, op.Right})[0]
	l.code.finishKernel(firstCheckID)
	return op, nil
}

// collectParameters appends the handles, integers and booleans within a field of the kernel's struct to the kernel's
// parameter lists. The field has type goType, selector path name and the given byte offset.
func (t *Translation) collectParameters(converter *typeConverter, goType types.Type, name string, offset int) {
	k := t.Kernel
	irType := converter.convertType(goType)
	parameter := ir.Slot{Name: strings.TrimPrefix(name, "."), Offset: offset, Type: irType}
	switch {
	case irType.Kind == ir.Handle:
		k.Slots = append(k.Slots, parameter)
		t.elementTypes = append(t.elementTypes, types.Unalias(goType).(*types.Named).TypeArgs().At(0))
	case irType.IsInteger() || irType.Kind == ir.Bool:
		k.IntegerParameters = append(k.IntegerParameters, parameter)
	case !containsHandle(irType) && (irType.Kind != ir.Struct || irType.IsComplex()):
	case irType.Kind == ir.Array:
		elementType := goType.Underlying().(*types.Array).Elem()
		for i := range irType.Len {
			t.collectParameters(converter, elementType, fmt.Sprintf("%s[%d]", name, i), offset+irType.Part(i).Offset)
		}
	default:
		for i, field := range slices.Collect(goType.Underlying().(*types.Struct).Fields()) {
			t.collectParameters(converter, field.Type(), name+"."+field.Name(), offset+irType.Part(i).Offset)
		}
	}
}

func containsHandle(t *ir.Type) bool {
	return t.Kind == ir.Handle || t.Kind == ir.Array && t.Len > 0 && containsHandle(t.Elem) ||
		slices.ContainsFunc(t.Fields, func(f ir.Field) bool { return containsHandle(f.Type) })
}
