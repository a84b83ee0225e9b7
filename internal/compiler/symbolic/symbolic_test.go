package symbolic_test

import (
	"encoding/binary"
	"slices"
	"strings"
	"testing"

	"github.com/skein/skein/internal/compiler/lower/lowertest"
	"github.com/skein/skein/internal/compiler/symbolic"
	"github.com/skein/skein/internal/grid"
)

func TestSiteIndicesAndGuards(t *testing.T) {
	for _, test := range []struct{ name, body, expected string }{
		{"affine index", `k.A.Set(i, k.B.At(2*i+k.N))`, "reads B((2 * x) + N); writes A(x)"},
		{"clamp", `_ = k.B.At(max(i-1, 0))`, "reads B(max(x - 1, 0))"},
		{"early return", `if i < 1 { return }; k.A.Set(i, 0)`, "writes A(x) if !(x < 1)"},
		{"merged branches", `j := 0; if i < 4 { j = i }; _ = k.B.At(j)`, "reads B((x if x < 4, else 0))"},
		{"counted loop", `for j := i; j < k.N; j++ { _ = k.B.At(j) }`, "reads B([x to N))"},
		{"decreasing loop", `for j := k.N; j >= 0; j-- { _ = k.B.At(j) }`, "reads B([N to 0])"},
		{"loop-carried value", `j := 0; for range k.N { j += 2 }; _ = k.B.At(j)`, "reads B(?)"},
		{"struct field", `var s struct{ a, b int }; s.b = i; _ = k.B.At(s.b + s.a)`, "reads B(x + 0)"},
		{"indirect index", `k.A.Add(k.B.At(i), 1)`, "reads B(x); updates A(?)"},
		{"data-dependent guard", `if k.B.At(i) > 0 { k.A.Set(i, 0) }`, "reads B(x); writes A(x) if ?"},
	} {
		t.Run(test.name, func(t *testing.T) {
			var sites []string
			for _, text := range symbolic.Execute(lowertest.MustTranslateBody(t, test.body)).FormatSites {
				sites = append(sites, text)
			}
			if actual := strings.Join(sites, "; "); actual != test.expected {
				t.Errorf("sites are %q, expected %q", actual, test.expected)
			}
		})
	}
}

func TestEvaluateUniforms(t *testing.T) {
	summary := symbolic.Execute(lowertest.MustTranslateBody(t, `_ = k.A.At(int(uint8(k.N*100)) + k.B.Size())`))
	arguments := binary.LittleEndian.AppendUint64(make([]byte, 16), 3)
	registers := summary.EvaluateUniforms(nil, arguments, []grid.Point{{1, 1, 10}, {1, 1, 20}})
	const expected = 300%256 + 20
	if index := summary.Sites[0].Indices[2]; !index.IsUniform || registers[index.Register] != expected {
		t.Errorf("index is %d with IsUniform=%t, expected %d", registers[index.Register], index.IsUniform, expected)
	}
}

func TestInputsExcludeFieldsThatAffectOnlyValues(t *testing.T) {
	for body, expected := range map[string]bool{`k.A.Set(i, k.N)`: false, `k.A.Set(i+k.N, 0)`: true} {
		inputs := symbolic.Execute(lowertest.MustTranslateBody(t, body)).Inputs
		if actual := slices.ContainsFunc(inputs, (*symbolic.Symbol).DependsOnField); actual != expected {
			t.Errorf("%s: inputs depend on a field: %t, expected %t", body, actual, expected)
		}
	}
}

func TestExecuteWithLoadsTracksIndexLoads(t *testing.T) {
	summary := symbolic.ExecuteWithLoads(lowertest.MustTranslateBody(t, `_ = k.A.At(k.B.At(i))`))
	load := summary.Sites[0].Result
	if load.Op != symbolic.OpLoad || load.Value != 1 || summary.Sites[1].Indices[2] != load {
		t.Errorf("index of A is %+v, expected the load from parameter 1", summary.Sites[1].Indices[2])
	}
}

func TestRemainderHasTwoRewrites(t *testing.T) {
	var actual []symbolic.RewriteKind
	for _, candidate := range symbolic.Execute(lowertest.MustTranslateBody(t, `j := i % 8; _ = j`)).Candidates {
		for _, rewrite := range candidate.Rewrites {
			actual = append(actual, rewrite.Kind)
		}
	}
	expected := []symbolic.RewriteKind{symbolic.RewriteToDividend, symbolic.RewriteToDifference}
	if !slices.Equal(actual, expected) {
		t.Errorf("rewrites are %v, expected %v", actual, expected)
	}
}
