package vet

import (
	"slices"
	"strings"
	"testing"

	"golang.org/x/tools/go/packages"
)

func TestKernelsAreFoundByParameterType(t *testing.T) {
	loaded, err := packages.Load(&packages.Config{Mode: packages.LoadSyntax}, "./testdata/submissions")
	if err != nil || packages.PrintErrors(loaded) > 0 {
		t.Fatalf("loading the test package failed: %v", err)
	}
	p := loaded[0]
	var actual []int
	for _, found := range Kernels(Package{p.Fset, p.Syntax, p.Types, p.TypesInfo}) {
		position := p.Fset.Position(found.Pos)
		if found.Err == nil || !strings.Contains(found.Err.Error(), "counter") {
			t.Errorf("%v: error is %v, expected one about the variable counter", position, found.Err)
		}
		actual = append(actual, position.Line)
	}
	var expected []int
	for _, group := range p.Syntax[0].Comments {
		if group.Text() == "reported\n" {
			expected = append(expected, p.Fset.Position(group.Pos()).Line)
		}
	}
	if len(expected) == 0 || !slices.Equal(actual, expected) {
		t.Errorf("kernels were found at lines %v, expected %v", actual, expected)
	}
}
