package lower

import (
	"go/ast"
	"go/types"
	"maps"
	"slices"

	"github.com/skein/skein/internal/compiler/ir"
	"github.com/skein/skein/internal/compiler/source"
)

// callLowerer resolves and inlines calls, and translates intrinsics and built-in functions.
type callLowerer struct {
	*lowerer
	// mutatedVars caches findMutatedVariables by function.
	mutatedVars map[*ast.FuncDecl]map[types.Object]bool
}

// callee is a function with its type arguments and, for a method, its receiver.
type callee struct {
	fn *types.Func
	// typeArgs contains the type arguments of the receiver, followed by those of the function or method.
	typeArgs []types.Type
	receiver *ir.Expr
}

// lowerCall translates the call or conversion e, and returns its results.
func (l callLowerer) lowerCall(e *ast.CallExpr) []*ir.Expr {
	l.setPosition(e.Lparen)
	if l.info.Types[e.Fun].IsType() {
		t := l.types.getIRType(e)
		return []*ir.Expr{l.operators.convertValue(l.exprs.lowerValue(e.Args[0]), t)}
	}
	if name, ok := ast.Unparen(e.Fun).(*ast.Ident); ok {
		if builtin, ok := l.info.Uses[name].(*types.Builtin); ok {
			return l.lowerBuiltin(builtin.Name(), e)
		}
	}

	firstEffect := len(l.code.order.effects)
	firstVarID := len(l.code.variables)
	var target callee
	var args []*ir.Expr
	l.code.order.lowerOperands(2, func(i int) {
		if i == 0 {
			target = l.resolveCallee(e.Fun)
		} else {
			args = l.exprs.lowerValues(e.Args)
		}
	})
	l.setPosition(e.Lparen)
	results := l.emitCall(target, args)
	l.code.order.pruneCallEffects(firstEffect, firstVarID)
	return results
}

func (l callLowerer) resolveCallee(fun ast.Expr) callee {
	switch e := ast.Unparen(fun).(type) {
	case *ast.IndexExpr:
		return l.resolveCallee(e.X)
	case *ast.IndexListExpr:
		return l.resolveCallee(e.X)
	case *ast.Ident:
		if fn, ok := l.info.Uses[e].(*types.Func); ok {
			return callee{fn: fn, typeArgs: l.types.instantiateTypeList(l.info.Instances[e].TypeArgs)}
		}
	case *ast.SelectorExpr:
		l.exprs.requireResolved(e)
		switch selection := l.info.Selections[e]; {
		case selection == nil:
			return l.resolveCallee(e.Sel)
		case selection.Kind() == types.MethodVal:
			target := l.resolveMethod(l.exprs.lowerExpr(e.X), l.types.getGoType(e.X), selection.Obj().Pkg(), e.Sel.Name)
			target.typeArgs = append(target.typeArgs, l.types.instantiateTypeList(l.info.Instances[e.Sel].TypeArgs)...)
			return target
		case selection.Kind() == types.MethodExpr:
			l.reportError("kernels cannot use method expressions; write value.%s(...)", e.Sel.Name)
		}
	}
	l.exprs.rejectExpr(fun)
	return callee{}
}

// resolveMethod returns the method name of the instantiated type t, with its receiver derived from operand through
// embedded fields and an implicit address or dereference. pkg qualifies an unexported name.
func (l callLowerer) resolveMethod(operand *ir.Expr, t types.Type, pkg *types.Package, name string) callee {
	object, path, _ := types.LookupFieldOrMethod(t, true, pkg, name)
	fn, ok := object.(*types.Func)
	if !ok {
		l.reportError("the registered source has no method %s of %s; make the //go:embed pattern match its file",
			name, formatType(t))
	}
	receiver := l.code.selectFields(operand, path[:len(path)-1])
	switch isPointerValue := receiver.Type.Kind == ir.Pointer; {
	case hasPointerReceiver(fn) && !isPointerValue:
		receiver = l.code.takeAddress(receiver)
	case !hasPointerReceiver(fn) && isPointerValue:
		l.code.recordRead(receiver)
		receiver = l.code.dereferencePointer(receiver)
		l.code.recordRead(receiver)
	default:
		l.code.recordRead(receiver)
	}
	baseType := types.Unalias(fn.Signature().Recv().Type())
	if pointer, ok := baseType.(*types.Pointer); ok {
		baseType = types.Unalias(pointer.Elem())
	}
	return callee{fn.Origin(), l.types.instantiateTypeList(baseType.(*types.Named).TypeArgs()), receiver}
}

func (l callLowerer) resolveFunction(importPath, name string) callee {
	pkg, err := l.program.Import(importPath)
	if err != nil {
		l.reportError("%v", err)
	}
	return callee{fn: pkg.Scope().Lookup(name).(*types.Func)}
}

// emitCall emits an intrinsic or the inlined body of target, and returns its results as immutable values.
func (l callLowerer) emitCall(target callee, args []*ir.Expr) []*ir.Expr {
	if results, ok := l.lowerIntrinsic(target, args); ok {
		return results
	}
	f := l.newFrame(target)
	l.frame = f
	callPos := l.pos
	signature := target.fn.Signature()
	if target.receiver != nil {
		l.code.declareVariable(signature.Recv(), target.receiver)
	}
	for i, arg := range args {
		l.code.declareVariable(signature.Params().At(i), arg)
	}
	for result := range signature.Results().Variables() {
		zero := ir.Constant(l.types.convertType(result.Type()), 0)
		f.results = append(f.results, l.code.copyToVariable(zero))
		if result.Name() != "" {
			f.bindings[result] = l.code.copyToVariable(zero)
		}
	}
	l.code.emitBlock(func(block *ir.Block) {
		f.returnBlock = block
		l.stmts.lowerStatements(f.decl.Body.List)
	})
	for _, result := range f.results {
		l.code.markImmutable(result)
	}
	l.frame = f.caller
	l.pos = callPos
	return f.results
}

// newFrame returns the frame for a call of target from the current frame.
func (l callLowerer) newFrame(target callee) *frame {
	fn := target.fn
	f := &frame{
		callee:        target,
		caller:        l.frame,
		depth:         l.frame.depth + 1,
		decl:          l.program.FindDeclaration(fn),
		isLibrary:     isInAPI(fn) || isInMath32(fn) || source.IsStandardPackage(fn.Pkg()),
		substitutions: map[*types.TypeParam]types.Type{},
		bindings:      map[types.Object]*ir.Expr{},
	}
	l.requireInlinable(f)

	// A type that the caller declares locally may refer to the caller's type parameters.
	maps.Copy(f.substitutions, l.frame.substitutions)
	typeParams := slices.Collect(fn.Signature().RecvTypeParams().TypeParams())
	typeParams = slices.AppendSeq(typeParams, fn.Signature().TypeParams().TypeParams())
	for i, t := range target.typeArgs {
		f.substitutions[typeParams[i]] = t
	}
	if l.mutatedVars[f.decl] == nil {
		l.mutatedVars[f.decl] = findMutatedVariables(l.info, f.decl)
	}
	f.mutatedVars = l.mutatedVars[f.decl]
	return f
}

// requireInlinable reports an error if the callee of f cannot be inlined.
func (l callLowerer) requireInlinable(f *frame) {
	name := f.fn.Name()
	l.requireUnambiguous(f.fn)
	if f.decl == nil || f.decl.Body == nil {
		l.reportError("%s has no Go body; kernels can only call functions written in Go", name)
	}
	if f.fn.Signature().Variadic() {
		l.reportError("kernels cannot call the variadic function %s; pass an array, or separate arguments", name)
	}
	for caller := f.caller; caller != nil; caller = caller.caller {
		if caller.fn == f.fn && slices.EqualFunc(caller.typeArgs, f.typeArgs, types.Identical) {
			l.reportError("kernels cannot be recursive, and this calls %s from within itself; "+
				"use a loop, with an array as its stack", name)
		}
	}
	if f.depth > maxCallDepth {
		l.reportError("calls are nested over %d deep; inline some helper functions", maxCallDepth)
	}
	if typeError, ok := l.program.FindTypeError(f.decl); ok {
		if f.isLibrary {
			l.reportError("%s is for the host program; call it outside the kernel, and pass the result as a field",
				name)
		}
		l.pos = typeError.Pos
		l.reportError("%s; %s, and only files that the //go:embed pattern matches", typeError.Msg, importHint)
	}
}
