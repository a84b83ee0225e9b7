// Package vet reports kernel compilation errors without running the program.
package vet

import (
	"bytes"
	"errors"
	"go/ast"
	"go/build"
	"go/token"
	"go/types"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/tools/go/analysis"
	"golang.org/x/tools/go/packages"

	_ "github.com/skein/skein" // registers the API's own source
	"github.com/skein/skein/internal/compiler/ir"
	"github.com/skein/skein/internal/compiler/source"
	"github.com/skein/skein/internal/kernel"
)

// Analyzer reports the compilation errors in a package's kernels.
var Analyzer = &analysis.Analyzer{
	Name: "skein",
	Doc:  "report Go that Skein's kernel compiler would reject",
	Run: func(pass *analysis.Pass) (any, error) {
		for _, found := range Kernels(Package{pass.Fset, pass.Files, pass.Pkg, pass.TypesInfo}) {
			if found.Err != nil {
				pass.Report(newDiagnostic(pass, found))
			}
		}
		return nil, nil
	},
}

// newDiagnostic locates found.Err at its source position if that is in the package, and otherwise at found.Pos.
func newDiagnostic(pass *analysis.Pass, found Found) analysis.Diagnostic {
	if compileErr, ok := errors.AsType[*ir.Error](found.Err); ok {
		for _, syntax := range pass.Files {
			if file := pass.Fset.File(syntax.Pos()); file.Name() == compileErr.Pos.Filename {
				return analysis.Diagnostic{Pos: file.Pos(compileErr.Pos.Offset), Message: compileErr.Message}
			}
		}
	}
	return analysis.Diagnostic{Pos: found.Pos, Message: found.Err.Error()}
}

// Package is a type-checked package whose files are on disk.
type Package struct {
	Fset  *token.FileSet
	Files []*ast.File
	Types *types.Package
	Info  *types.Info
}

// Found is the result of translating one kernel type: either Kernel or Err is set.
type Found struct {
	// Pos is the position of the first submission of the kernel, or else of its declaration.
	Pos    token.Pos
	Kernel *kernel.Kernel
	Err    error
}

// Kernels translates the kernel types that p submits, and those that p declares with a buffer field.
func Kernels(p Package) (results []Found) {
	program := source.NewProgram()
	program.LocateFiles = p.locateFiles
	var seen []types.Type
	add := func(t types.Type, pos token.Pos) {
		named, ok := types.Unalias(t).(*types.Named)
		isDuplicate := slices.ContainsFunc(seen, func(s types.Type) bool { return types.Identical(s, t) })
		if types.IsInterface(t) || isGeneric(t) || isDuplicate {
			return
		}
		seen = append(seen, t)
		found := Found{
			Pos: pos,
			Err: errors.New("a kernel is a named struct with a method Run on its value; pass it by value"),
		}
		if _, isStruct := t.Underlying().(*types.Struct); ok && isStruct {
			path := named.Obj().Pkg().Path()
			name := strings.TrimPrefix(types.TypeString(named, nil), path+".")
			if t, found.Err = program.FindTypeByName(path, name); found.Err == nil {
				found.Kernel, found.Err = kernel.Translate(program, t)
			}
		}
		results = append(results, found)
	}
	for _, file := range p.Files {
		for node := range ast.Preorder(file) {
			if call, ok := node.(*ast.CallExpr); ok {
				for _, argument := range p.findKernelArguments(call) {
					add(p.Info.TypeOf(argument), argument.Pos())
				}
			}
		}
	}
	for _, name := range p.Types.Scope().Names() {
		if declared, ok := p.Types.Scope().Lookup(name).(*types.TypeName); ok && hasKernelSignature(declared.Type()) {
			add(declared.Type(), declared.Pos())
		}
	}
	return results
}

// findKernelArguments returns the arguments of call whose parameter type is skein.Kernel1, Kernel2 or Kernel3.
func (p Package) findKernelArguments(call *ast.CallExpr) (arguments []ast.Expr) {
	callee := p.Info.Types[call.Fun]
	if !callee.IsValue() {
		return nil
	}
	signature, isFunction := callee.Type.Underlying().(*types.Signature)
	if !isFunction {
		return nil
	}
	for i, argument := range call.Args[:min(len(call.Args), signature.Params().Len())] {
		argumentType := p.Info.Types[argument]
		_, isTuple := argumentType.Type.(*types.Tuple)
		if isKernelInterface(signature.Params().At(i).Type()) && !isTuple && !argumentType.IsNil() {
			arguments = append(arguments, argument)
		}
	}
	return arguments
}

func isKernelInterface(t types.Type) bool {
	switch types.TypeString(types.Unalias(t), nil) {
	case source.APIPath + ".Kernel1", source.APIPath + ".Kernel2", source.APIPath + ".Kernel3":
		return true
	}
	return false
}

// isGeneric reports whether t has uninstantiated type parameters.
func isGeneric(t types.Type) bool {
	switch t := types.Unalias(t).(type) {
	case *types.TypeParam:
		return true
	case *types.Array:
		return isGeneric(t.Elem())
	case *types.Named:
		return t.TypeParams().Len() > t.TypeArgs().Len() ||
			slices.ContainsFunc(slices.Collect(t.TypeArgs().Types()), isGeneric)
	}
	return false
}

func hasKernelSignature(t types.Type) bool {
	fields, isStruct := t.Underlying().(*types.Struct)
	run, _, _ := types.LookupFieldOrMethod(t, false, nil, "Run")
	method, isMethod := run.(*types.Func)
	if !isStruct || !isMethod {
		return false
	}
	parameters := slices.Collect(method.Signature().Params().Variables())
	return 1 <= len(parameters) && len(parameters) <= 3 && method.Signature().Results().Len() == 0 &&
		!slices.ContainsFunc(parameters, func(v *types.Var) bool { return v.Type() != types.Typ[types.Int] }) &&
		slices.ContainsFunc(slices.Collect(fields.Fields()), func(f *types.Var) bool {
			named, ok := types.Unalias(f.Type()).(*types.Named)
			return ok && named.Obj().Pkg() != nil && named.Obj().Pkg().Path() == source.APIPath &&
				named.TypeArgs().Len() == 1
		})
}

// locateFiles returns the Go files of the package importPath, or nil if the package does not register its source.
func (p Package) locateFiles(importPath string) (files []string) {
	directory := filepath.Dir(p.Fset.File(p.Files[0].Pos()).Name())
	if importPath == p.Types.Path() {
		for _, file := range p.Files {
			files = append(files, p.Fset.File(file.Pos()).Name())
		}
	} else if !isStandardPackage(importPath) {
		loaded, err := packages.Load(&packages.Config{Mode: packages.NeedFiles, Dir: directory}, importPath)
		if err == nil && len(loaded) == 1 {
			files = loaded[0].GoFiles
		}
	}
	if len(files) == 0 {
		return nil
	}
	// A test file may register the source of the package under test, and vice versa.
	siblings, _ := filepath.Glob(filepath.Join(filepath.Dir(files[0]), "*.go"))
	for _, path := range siblings {
		text, _ := os.ReadFile(path)
		if bytes.Contains(text, []byte("RegisterSource(")) || bytes.Contains(text, []byte("source.Register(")) {
			return files
		}
	}
	return nil
}

// isStandardPackage reports whether importPath is in the standard library. It avoids running the go command.
func isStandardPackage(importPath string) bool {
	_, err := os.Stat(filepath.Join(build.Default.GOROOT, "src", importPath))
	return err == nil
}
