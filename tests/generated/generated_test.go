// Package generated compiles kernels from a random grammar, and compares them with plain Go.
package generated

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/skein/skein/internal/compiler/source"
	"github.com/skein/skein/internal/testenv"
)

var (
	kernelSeed  = flag.Uint64("seed", 1, "the seed of the generated kernels")
	kernelCount = flag.Int("kernels", 60, "how many kernels to generate")
)

// grammar maps each nonterminal to its productions. The productions before the empty string end the recursion. In a
// production, <name> is a nonterminal and $ is a variable of the kernel.
var grammar = map[string][]string{
	"int": {
		"y", "x", "$", "$", "k.p", "k.q", "<small>", "cols", "", "(<int> + <int>)", "(<int> - <int>)",
		"(<int> + <small>)", "(<small> * <var>)", "(k.p * <var>)", "(<var> * <int>)", "(-<var>)", "(^<var>)",
		"(<var> / <positive>)", "(<var> % <positive>)", "(<var> % cols)", "(<var> / k.p)", "(<var> >> 1)",
		"(<var> << 2)", "(<var> & 7)", "(<var> & <int>)", "(<var> ^ 1)", "min(<var>, <int>)", "max(<var>, <int>)",
		"int(uint8(<var>) * 9)", "int(int8(<var>*5) - 100)", "int(uint(<var>) % 5)", "int(uint32(<var>) >> 28)",
		"int(int32(<var>) << 27)", "(<var> * (1 << 62))", "selectValue(<bool>, <int>, <int>)", "table[<var>&3]",
		"k.b.At(y, x)", "k.b.At(y, x)", "k.b.At(<index>)", "(scaler[int8]{3}).scale(<int>)",
		"int((scaler[int]{k.p}).scale[int16](int16(<var>)))", "(particle{column: <int>, mass: 2}).column",
		"(particle{row: <int>, column: <int>}).position.row", "*new(<int>)",
	},
	"var":      {"y", "x", "$", "", "(x + <int>)", "(y - <int>)"},
	"small":    {"1", "2", "3", "(-1)", "(-2)", "17"},
	"positive": {"2", "3", "8", "k.q"},
	"bool": {
		"<var> < <int>", "<var> >= <int>", "<var> == <int>", "<var> != <int>", "(y+x)%2 == k.p&1", "uint(<var>) < 20",
		"", "(<bool> && <bool>)", "(<bool> || <bool>)", "!(<bool>)", "(<bool>) == (<bool>)",
	},
	"index": {
		"y, x", "y, x", "clamp(<int>, rows), clamp(<int>, cols)", "wrap(<int>, rows), wrap(<int>, cols)",
		"y, wrap(x+<int>, cols)", "clamp(y+<small>, rows), x", "wrap(k.b.At(y, x), rows), x",
	},
	"statement": {
		"$ = <int>", "$ += <int>", "sum = mix(sum, k.b.At(<index>))", "sum = mix(sum, k.b.At(<index>))",
		"sum = mix(sum, <int>)", "if i, j := <int>, <int>; isInside(i, j) { sum = mix(sum, k.b.At(i, j)) }",
		"table[<var>&3] = <int>", "u, v = v, <int>", "", "if <bool> { <block> }",
		"if <bool> { <block> } else { <block> }", "if <bool> { <store>; return }",
		"for j := range <var> % 5 { $ = j + <int>; <block> }", "for j := range 3 { $ = j + <int>; <block> }",
		"for j := clamp(<int>, 9); j < clamp(<int>, cols); j += k.q { sum = mix(sum, k.b.At(y, j)); <leave> }",
		"for j := clamp(<int>, rows); j >= k.q; j-- { <leave>; sum = mix(sum, k.b.At(j, x)); $ = j }",
		"switch <var> % 3 { case 0: <statement>; fallthrough; case 1: <statement>; default: <statement> }",
		"{ r := &u; if <bool> { r = &v }; *r = <int> }", "if <bool> { sum += k.b.At(<int>, x) }",
		"for range <var> & 15 { u, v = v, u+v }", "for j := range ([1][3]int{})[<var>*0+k.q] { sum += j }",
		"{ p := particle{row: <int>}; p.move(<int>, int8(<var>)); $ = p.row - p.column }",
		"if x < 9*k.q { sum = mix(sum, k.b.At(wrap(k.b.At(y, x), rows), x)) }",
	},
	"leave": {"if <bool> { break }", "if <bool> { continue }", "if <bool> { return }"},
	"block": {"<statement>", "", "<statement>; <statement>"},
	"store": {
		"k.a.Set(y, x, sum)", "k.a.Set(y, x, sum)", "k.a.Set(rows-1-y, x, sum)", "if <bool> { k.a.Set(y, x, sum) }",
		"if i, j := y + <small>, <small>*x + k.p; isInside(i, j) { k.a.Set(i, j, sum) }",
		"k.a.Set(y, wrap(x+<int>, cols), sum)", "if <bool> { k.a.Set(y, x, sum+k.a.At(<index>)) }",
		"if x == 3 { for j := range clamp(<int>, cols) { k.a.Set(y, j, sum) } }",
		"if i := <int>; isInside(y, i) && <bool> { k.a.Set(y, i, sum) }",
	},
}

var placeholder = regexp.MustCompile(`<[a-z]+>|\$`)

func expandGrammar(r *rand.Rand, text string, depth int) string {
	return placeholder.ReplaceAllStringFunc(text, func(symbol string) string {
		if symbol == "$" {
			return []string{"u", "v"}[r.IntN(2)]
		}
		terminal, recursive, _ := strings.Cut(strings.Join(grammar[strings.Trim(symbol, "<>")], "\n"), "\n\n")
		if recursive != "" && r.IntN(depth+1) == 0 {
			terminal = recursive
		}
		productions := strings.Split(terminal, "\n")
		return expandGrammar(r, productions[r.IntN(len(productions))], depth+1)
	})
}

// Generated kernels test the access analysis: an underestimated region, an undetected race or an incorrectly removed
// check changes the outcome.
func TestGeneratedKernelsMatchGo(t *testing.T) {
	if testing.Short() {
		t.Skip("the race detector does not instrument child processes")
	}
	r := rand.New(rand.NewPCG(*kernelSeed, 0))
	bodies := "package main\nimport \"github.com/skein/skein\"\n"
	subjects := "var subjects = []subject{\n"
	for i := range *kernelCount {
		bodies += fmt.Sprintf("type k%d[A array] operands[A]\nfunc (k k%[1]d[A]) Run(y, x int) {\n"+
			"sum, u, v, table := 0, y, x, [4]int{0, 1, k.p, x}\n%s\nsum += u + v + table[1]\n%s\n}\n",
			i, expandGrammar(r, strings.Repeat("<statement>\n", 1+r.IntN(4)), 0), expandGrammar(r, "<store>", 0))
		subjects += fmt.Sprintf("{func(o operands[tracedArray]) skein.Kernel2 { return k%d[tracedArray](o) },\n"+
			"func(o operands[skein.Buffer2[int]]) skein.Kernel2 { return k%[1]d[skein.Buffer2[int]](o) }},\n", i)
	}
	directory := testenv.CopyIntoNamedModule(t, "testdata/harness", source.APIPath+"/harness")
	if err := os.WriteFile(filepath.Join(directory, "bodies.go"), []byte(bodies+subjects+"}\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	// The oracle is built without optimizations, so that it does not depend on the optimizer's correctness.
	program := testenv.Build(t, directory, "-gcflags=-N -l")
	run := func(t *testing.T, expectedOutcomes []string, variables []string, arguments ...string) {
		output, err := testenv.Command(t, variables, append([]string{program}, arguments...)...).CombinedOutput()
		if failed := regexp.MustCompile(`kernel (\d+),`).FindSubmatch(output); failed != nil {
			t.Log(regexp.MustCompile(`(?s)func \(k k` + string(failed[1]) + `\[.*?\n}\n`).FindString(bodies))
		}
		for _, outcome := range expectedOutcomes {
			if err != nil || !strings.Contains(string(output), outcome) {
				t.Fatalf("error is %v; expected success with the outcome %q:\n%s", err, outcome, output)
			}
		}
		t.Logf("%s", output)
	}
	t.Run("cpu", func(t *testing.T) {
		testenv.CPU.Use(t)
		run(t, []string{"matches", "faults", "collides"}, []string{"TEST_VERIFY_CACHES=1"})
	})
	for _, b := range []testenv.Backend{testenv.SYCL, testenv.CUDA} {
		t.Run(string(b), func(t *testing.T) {
			b.Use(t)
			run(t, []string{"matches"}, b.Variables(1, 1), "-batch", strconv.Itoa(*kernelCount/3))
		})
	}
}
