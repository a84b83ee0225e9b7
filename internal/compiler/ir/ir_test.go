package ir

import (
	"strings"
	"testing"
)

func TestVerifyFindsEachViolation(t *testing.T) {
	integer, float := NewVariable("i", Int64), NewVariable("f", Float64)
	repeated := &Assign{integer, NewInt(1)}
	for expected, body := range map[string][]Stmt{
		"target's type":       {&Assign{integer, float}},
		"not an l-value":      {&Assign{NewInt(1), integer}},
		"not a boolean":       {&If{Cond: integer}},
		"does not enclose":    {&Exit{&Block{}}},
		"occurs twice":        {repeated, repeated},
		"result's type":       {&Assign{integer, New(Add, Int64, integer, float)}},
		"assigns its counter": {&For{Var: integer.Var, Start: NewInt(0), End: NewInt(2), Step: 1, Body: []Stmt{repeated}}},
		"does not precede":    {&Evaluate{NewCall(&Function{Result: Boolean})}},
	} {
		program := Program{[]*Function{{Name: "f", Result: Boolean, Body: body}}}
		if err := program.Verify(); err == nil || !strings.Contains(err.Error(), expected) {
			t.Errorf("got the error %v, expected one with %q", err, expected)
		}
	}
}

func TestACloneIsIndependentAndKeepsItsJumps(t *testing.T) {
	sum := NewVariable("sum", Int64)
	original := Build(func(b *Builder) {
		b.Block(func(exit *Exit) {
			b.For("i", NewInt(0), NewInt(2).Times(5), func(i *Expr) {
				b.If(sum.Equals(i), func() { b.Append(exit) })
				b.Assign(sum, sum.Plus(i.Times(1)))
			})
		})
	})
	const expected = `block0: {
  for i_0 in [0, 10) step 1 {
    if (sum_0 == i_0) {
      break block0
    }
    sum_0 = (sum_0 + i_0)
  }
}
`
	clone := Clone(original)
	Substitute(clone, func(e *Expr) *Expr {
		if e.Var == sum.Var {
			return NewVariable("other", Int64)
		}
		return nil
	})
	if actual := Format(original); actual != expected || strings.Contains(Format(clone), "sum") {
		t.Errorf("the original is\n%s\nand the clone is\n%s", actual, Format(clone))
	}
	program := Program{[]*Function{{Result: Boolean, Body: append(original, clone...)}}}
	if err := program.Verify(); err != nil {
		t.Error(err)
	}
}
