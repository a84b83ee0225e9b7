package source

import (
	"errors"
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"runtime"
	"strings"
)

// Sizes computes the type sizes and alignments of the running program's architecture.
var Sizes = types.SizesFor("gc", runtime.GOARCH)

// Program is a set of type-checked packages. It is not safe for concurrent use.
//
// Most imports have no registered source, so type checking reports many errors. An error is fatal only if it is in a
// function that a kernel calls.
type Program struct {
	Fset *token.FileSet
	Info *types.Info
	// LocateFiles, if not nil, returns the paths of the source files of importPath. Tools use it instead of the
	// registry.
	LocateFiles func(importPath string) []string

	packages   map[string]*types.Package
	functions  map[*types.Func]*ast.FuncDecl
	typeErrors []types.Error
	// ambiguousDeclarations contains the positions of the names that several files of a package declare.
	ambiguousDeclarations map[token.Pos]bool
}

// NewProgram returns an empty Program.
func NewProgram() *Program {
	return &Program{
		Fset: token.NewFileSet(),
		Info: &types.Info{
			Types:      map[ast.Expr]types.TypeAndValue{},
			Instances:  map[*ast.Ident]types.Instance{},
			Defs:       map[*ast.Ident]types.Object{},
			Uses:       map[*ast.Ident]types.Object{},
			Selections: map[*ast.SelectorExpr]*types.Selection{},
		},
		packages:              map[string]*types.Package{},
		functions:             map[*types.Func]*ast.FuncDecl{},
		ambiguousDeclarations: map[token.Pos]bool{},
	}
}

// Import type-checks and returns a registered package, or a standard package that kernels may use. It caches the
// result.
func (p *Program) Import(importPath string) (*types.Package, error) {
	if pkg := p.packages[importPath]; pkg != nil {
		return pkg, nil
	}
	files, err := p.parsePackage(importPath)
	if err != nil {
		return nil, err
	}
	registeringFile := p.Fset.File(files[0].Pos())
	config := types.Config{Importer: p, Sizes: Sizes, FakeImportC: true, Error: func(err error) {
		var typeError types.Error
		if !errors.As(err, &typeError) {
			return
		}
		p.typeErrors = append(p.typeErrors, typeError)
		if strings.Contains(typeError.Msg, "other declaration of") && p.Fset.File(typeError.Pos) != registeringFile {
			p.ambiguousDeclarations[typeError.Pos] = true
		}
	}}
	for _, file := range files {
		moveTypesIntoValues(file)
	}
	pkg, _ := config.Check(importPath, p.Fset, files, p.Info)
	for invalidateUnknownLengths(files, p.Info) {
		p.deleteExpressionTypes(files)
		pkg, _ = config.Check(importPath, p.Fset, files, p.Info)
	}
	p.packages[importPath] = pkg
	for _, file := range files {
		for _, decl := range file.Decls {
			if decl, ok := decl.(*ast.FuncDecl); ok {
				if fn, ok := p.Info.Defs[decl.Name].(*types.Func); ok {
					p.functions[fn] = decl
				}
			}
		}
	}
	return pkg, nil
}

// deleteExpressionTypes removes the expressions of files from p.Info.Types before a repeated check. go/types would
// leave stale entries for expressions that become invalid.
func (p *Program) deleteExpressionTypes(files []*ast.File) {
	for _, file := range files {
		for node := range ast.Preorder(file) {
			if e, ok := node.(ast.Expr); ok {
				delete(p.Info.Types, e)
			}
		}
	}
}

// parsePackage parses importPath from the standard sources, from p.LocateFiles if it is set, or from the registry.
func (p *Program) parsePackage(importPath string) ([]*ast.File, error) {
	if text, ok := readStandardSource(importPath); ok {
		file, err := parser.ParseFile(p.Fset, importPath, text, parser.SkipObjectResolution)
		return []*ast.File{file}, err
	}
	if p.LocateFiles != nil && importPath != APIPath {
		var files []*ast.File
		for _, path := range p.LocateFiles(importPath) {
			file, err := parser.ParseFile(p.Fset, path, nil, parser.SkipObjectResolution)
			if err != nil {
				return nil, err
			}
			files = append(files, file)
		}
		if files != nil {
			return files, nil
		}
	} else if registered, isExternalTest := findPackageSource(importPath); registered != nil {
		files, err := registered.parseFiles(p.Fset, importPath, isExternalTest)
		if err != nil || len(files) > 0 {
			return files, err
		}
	}
	return nil, fmt.Errorf("the source of package %s is not registered; add this to that package:\n\n"+
		"\t//go:embed *.go\n\tvar source embed.FS\n\n\tfunc init() { skein.RegisterSource(source) }", importPath)
}

// IsStandardPackage reports whether pkg is Skein's kernel implementation of a standard package.
func IsStandardPackage(pkg *types.Package) bool {
	_, ok := readStandardSource(pkg.Path())
	return ok
}

// FindDeclaration returns the declaration of the function or method fn, or nil.
func (p *Program) FindDeclaration(fn *types.Func) *ast.FuncDecl { return p.functions[fn.Origin()] }

// IsAmbiguous reports whether several embedded files declare the name of object, so that the compiled declaration
// is unknown.
func (p *Program) IsAmbiguous(object types.Object) bool { return p.ambiguousDeclarations[object.Pos()] }

// FindTypeError returns the first type error within node.
func (p *Program) FindTypeError(node ast.Node) (types.Error, bool) {
	for _, typeError := range p.typeErrors {
		if node.Pos() <= typeError.Pos && typeError.Pos < node.End() && !typeError.Soft {
			return typeError, true
		}
	}
	return types.Error{}, false
}
