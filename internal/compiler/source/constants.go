package source

import (
	"go/ast"
	"go/token"
	"go/types"
)

// go/types continues after a failed import. An expression that uses the missing package is invalid, and so
// is every expression that contains it, with two exceptions that would give wrong constants without
// an error. The functions in this file rewrite both into forms that do become invalid.

// moveTypesIntoValues rewrites "const c T = x" as "const c = T(x)". The first form
// keeps the valid type T if x is invalid, and comparisons with c are then false.
func moveTypesIntoValues(file *ast.File) {
	for node := range ast.Preorder(file) {
		declaration, ok := node.(*ast.GenDecl)
		if !ok || declaration.Tok != token.CONST {
			continue
		}
		for _, spec := range declaration.Specs {
			constant := spec.(*ast.ValueSpec)
			if constant.Type == nil {
				continue
			}
			for i, value := range constant.Values {
				constant.Values[i] = &ast.CallExpr{
					Fun: constant.Type, Lparen: value.Pos(), Args: []ast.Expr{value}, Rparen: value.End(),
				}
			}
			constant.Type = nil
		}
	}
}

// invalidateUnknownLengths rewrites "[...]T{k: v}" as "[k]T{k: v}" where the key k is invalid,
// since go/types computes the length without that key. It reports whether it has changed files.
func invalidateUnknownLengths(files []*ast.File, info *types.Info) (changed bool) {
	for _, file := range files {
		for node := range ast.Preorder(file) {
			literal, ok := node.(*ast.CompositeLit)
			if !ok {
				continue
			}
			array, ok := literal.Type.(*ast.ArrayType)
			if !ok {
				continue
			}
			for _, element := range literal.Elts {
				pair, hasKey := element.(*ast.KeyValueExpr)
				_, isInferred := array.Len.(*ast.Ellipsis)
				if isInferred && hasKey && info.Types[pair.Key].Value == nil {
					array.Len = pair.Key
					changed = true
				}
			}
		}
	}
	return changed
}
