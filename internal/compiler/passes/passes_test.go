package passes_test

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/skein/skein/internal/compiler/access"
	"github.com/skein/skein/internal/compiler/ir"
	"github.com/skein/skein/internal/compiler/passes"
	"github.com/skein/skein/internal/compiler/schedule"
	"github.com/skein/skein/internal/grid"
	"github.com/skein/skein/internal/kernel"
)

var update = flag.Bool("update", false, "rewrite the files in testdata")

// bindVariant returns the variant of K for a range and buffers of 100 along each axis.
func bindVariant[K any](t *testing.T) *kernel.Variant {
	t.Helper()
	k, err := kernel.Load(reflect.TypeFor[K]())
	if err != nil {
		t.Fatal(err)
	}
	computeSize := func(dimensionCount int) grid.Point {
		return grid.Point(
			append(slices.Repeat([]int{1}, grid.Axes-dimensionCount), slices.Repeat([]int{100}, dimensionCount)...),
		)
	}
	launch := &access.LaunchParameters{
		Range:     grid.NewBoxFromSize(computeSize(k.Dims)),
		Arguments: make([]byte, k.Type.Size),
	}
	launch.Policy.Ranks, launch.Policy.Devices = 1, 1
	for i, slot := range k.Slots {
		launch.Sizes = append(launch.Sizes, computeSize(slot.Type.Len))
		launch.Aliases = append(launch.Aliases, i)
	}
	_, variant, err := k.Bind(launch, kernel.CompileOptions{})
	if err != nil {
		t.Fatal(err)
	}
	return variant
}

// goldenCase names the functions whose IR after a pass is compared with a file in testdata.
type goldenCase struct {
	bind      func(*testing.T) *kernel.Variant
	target    schedule.Target
	functions []string
}

var goldenCases = map[string][]goldenCase{
	"specialize":        {{bindVariant[clampedShift], schedule.C, []string{"edge_item", "interior_item"}}},
	"simplify":          {{bindVariant[absoluteValue], schedule.C, []string{"interior_item"}}},
	"break-recurrences": {{bindVariant[fibonacci], schedule.SYCL, []string{"interior_item"}}},
	"coarsen": {
		{bindVariant[matrixProduct], schedule.C, []string{"coarsened_items"}},
		{bindVariant[matrixProduct], schedule.CUDA, []string{"coarsened_items"}},
	},
	"reroll":          {{bindVariant[rowSum], schedule.C, []string{"interior_item"}}},
	"predicate-loops": {{bindVariant[segmentSum], schedule.C, []string{"edge_item", "interior_item"}}},
	"lower-accesses": {
		{bindVariant[clampedShift], schedule.CUDA, []string{"edge_item", "interior_item"}},
		{bindVariant[histogram], schedule.C, []string{"interior_item"}},
	},
	"defer-stores":      {{bindVariant[clampedShift], schedule.CUDA, []string{"deferred_items"}}},
	"lower-work-groups": {{bindVariant[reversal], schedule.CUDA, []string{"interior_item"}}},
	"item-loops": {
		{bindVariant[clampedShift], schedule.C, []string{"run_interior_row", "run_blocks", "run_launch"}},
		{bindVariant[clampedShift], schedule.CUDA, []string{"run_thread"}},
	},
	"lower-checks":   {{bindVariant[histogram], schedule.CUDA, []string{"interior_item"}}},
	"assign-scratch": {{bindVariant[largeTable], schedule.CUDA, []string{"interior_item"}}},
}

func formatCase(t *testing.T, c goldenCase, lastPass string) (text string) {
	t.Helper()
	variant := c.bind(t)
	unit, err := passes.Run(variant, c.target, *passes.ChooseSchedule(variant, c.target), lastPass)
	if err != nil {
		t.Fatal(err)
	}
	for _, function := range unit.Program.Functions {
		if slices.Contains(c.functions, function.Name) {
			text += fmt.Sprintf("// %s for %s\n%s", variant.Name, c.target, function)
		}
	}
	return text
}

func TestEachPassGivesItsGoldenText(t *testing.T) {
	for index, pass := range passes.Table {
		t.Run(pass.Name, func(t *testing.T) {
			actual := ""
			for _, c := range goldenCases[pass.Name] {
				text := formatCase(t, c, pass.Name)
				if index > 0 && text == formatCase(t, c, passes.Table[index-1].Name) {
					t.Errorf("the pass does not change %v", c.functions)
				}
				actual += text
			}
			path := filepath.Join("testdata", pass.Name+".txt")
			if *update {
				if err := os.WriteFile(path, []byte(actual), 0o666); err != nil {
					t.Fatal(err)
				}
			}
			expected, err := os.ReadFile(path)
			if err != nil || actual == "" {
				t.Fatalf("the pass has no golden case: %v", err)
			}
			if difference := cmp.Diff(string(expected), actual); difference != "" {
				t.Errorf("the IR differs from %s; check it, and run go test -update:\n%s", path, difference)
			}
		})
	}
}

func TestTheScheduleDeterminesTheItemLoops(t *testing.T) {
	variant := bindVariant[matrixProduct](t)
	for _, factor := range []int{1, 16} {
		s := *passes.ChooseSchedule(variant, schedule.C)
		s.CoarseningFactor = factor
		unit, err := passes.Run(variant, schedule.C, s, "")
		if err != nil {
			t.Fatal(err)
		}
		maxStep := 0
		for _, function := range unit.Program.Functions {
			ir.Walk(function.Body, func(statement ir.Stmt) {
				if loop, ok := statement.(*ir.For); ok {
					maxStep = max(maxStep, loop.Step)
				}
			})
		}
		if maxStep != factor {
			t.Errorf("with a coarsening factor of %d, the largest loop step is %d", factor, maxStep)
		}
	}
}
