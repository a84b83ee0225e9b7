package source

import (
	"fmt"
	"go/token"
	"go/types"
	"reflect"
	"regexp"
	"strings"
)

// qualifiedNamePattern matches "path/of/package.Name" within the name of a type.
var qualifiedNamePattern = regexp.MustCompile(`([\pL\pN_./%~+-]+)\.([\pL_][\pL\pN_]*)(·\d+)?`)

// FindType returns the go/types equivalent of t, a named type of the running program.
func (p *Program) FindType(t reflect.Type) (types.Type, error) {
	return p.FindTypeByName(t.PkgPath(), t.Name())
}

// FindTypeByName returns the type fullName, which includes any type arguments, of package importPath.
func (p *Program) FindTypeByName(importPath, fullName string) (types.Type, error) {
	// Package reflect exposes type arguments only in the type name, so the name is evaluated as an expression.
	scope := types.NewPackage("", "")
	var lookupErr error
	declareAlias := func(importPath, name string) string {
		object, err := p.findTypeName(importPath, name)
		if err != nil {
			lookupErr = err
			return name
		}
		alias := fmt.Sprintf("T%d", scope.Scope().Len())
		scope.Scope().Insert(types.NewTypeName(token.NoPos, scope, alias, object.Type()))
		return alias
	}
	name, arguments, isGeneric := strings.Cut(fullName, "[")
	text := declareAlias(importPath, name)
	if isGeneric {
		text += "[" + qualifiedNamePattern.ReplaceAllStringFunc(arguments, func(match string) string {
			parts := qualifiedNamePattern.FindStringSubmatch(match)
			return declareAlias(unescapeImportPath(parts[1]), parts[2]+parts[3])
		})
	}
	if lookupErr != nil {
		return nil, lookupErr
	}
	evaluated, err := types.Eval(p.Fset, scope, token.NoPos, text)
	if err != nil {
		return nil, fmt.Errorf(
			"cannot resolve the type arguments of %s; give them names at package level: %w", fullName, err)
	}
	return evaluated.Type, nil
}

func (p *Program) findTypeName(importPath, name string) (*types.TypeName, error) {
	pkg, err := p.Import(importPath)
	if err != nil {
		return nil, err
	}
	object, ok := pkg.Scope().Lookup(name).(*types.TypeName)
	if !ok {
		return nil, fmt.Errorf("the registered source of package %s has no type %s; "+
			"declare it at package level, in a file that the //go:embed pattern matches", importPath, name)
	}
	return object, nil
}
