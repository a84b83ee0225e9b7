package main

import (
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/skein/skein/internal/compiler/access"
	"github.com/skein/skein/internal/compiler/emit"
	"github.com/skein/skein/internal/compiler/ir"
	"github.com/skein/skein/internal/compiler/passes"
	"github.com/skein/skein/internal/compiler/schedule"
	"github.com/skein/skein/internal/grid"
	"github.com/skein/skein/internal/kernel"
	"github.com/skein/skein/scheduler/partition"
	"github.com/skein/skein/vet"
)

// explainOptions contains the flags of the explain command, which define the launch to analyze.
type explainOptions struct {
	size, items, ranks int
	fields             map[string]int
	code, lastPass     string
}

func newExplainCommand() *cobra.Command {
	var e explainOptions
	var nameFilter, tags string
	command := &cobra.Command{
		Use: "explain PACKAGE", Short: "Show each kernel's accesses, remaining checks and generated code",
		Args: cobra.ExactArgs(1),
		RunE: func(command *cobra.Command, pattern []string) error {
			if min(e.size, e.ranks) < 1 || max(e.size, e.items, e.ranks) > 1<<19 || e.items < 0 ||
				!slices.Contains([]string{"c", "cuda", "sycl", "none"}, e.code) {
				return errors.New("-size, -items and -ranks take numbers from 1 to 524288, and -code takes c, cuda, " +
					"sycl or none")
			}
			if e.lastPass != "" && !slices.Contains(passes.ListNames(), e.lastPass) {
				return fmt.Errorf("-ir is %q, but takes one of %s", e.lastPass, strings.Join(passes.ListNames(), ", "))
			}
			loaded, err := loadPackages(pattern, tags, false)
			explainedCount := 0
			for _, p := range loaded {
				vetPackage := vet.Package{Fset: p.Fset, Files: p.Syntax, Types: p.Types, Info: p.TypesInfo}
				for _, found := range vet.Kernels(vetPackage) {
					err = errors.Join(err, found.Err)
					if found.Err == nil && strings.Contains(found.Kernel.Name, nameFilter) {
						e.explainKernel(command.OutOrStdout(), found.Kernel)
						explainedCount++
					}
				}
			}
			if err == nil && explainedCount == 0 {
				return fmt.Errorf("%s submits or declares no kernel with %q in its name; name the package that has it",
					pattern[0], nameFilter)
			}
			return err
		},
	}
	flags := command.Flags()
	flags.StringVar(&nameFilter, "kernel", "", "explain only kernels with this in their name")
	flags.IntVar(&e.size, "size", 1000, "the size of every buffer along each axis")
	flags.IntVar(&e.items, "items", 0, "the size of the range along each axis (default: -size)")
	flags.IntVar(&e.ranks, "ranks", 4, "the ranks to split among")
	flags.StringToIntVar(&e.fields, "set", nil, "values of integer and boolean fields, as in Radius=2 (default: 1)")
	flags.StringVar(&e.code, "code", "c", "the generated code to show: c, cuda, sycl or none")
	flags.StringVar(&e.lastPass, "ir", "",
		"show the IR after this pass instead of the code: "+strings.Join(passes.ListNames(), ", "))
	flags.StringVar(&tags, "tags", "", "build tags")
	return command
}

func newCubeSize(dims, side int) grid.Point {
	size := grid.Point{1, 1, 1}
	for axis := grid.Axes - dims; axis < grid.Axes; axis++ {
		size[axis] = side
	}
	return size
}

// buildLaunch returns the launch parameters and compile options for k, and a description of the assumed values.
func (e explainOptions) buildLaunch(k *kernel.Kernel) (*access.LaunchParameters, kernel.CompileOptions, string) {
	l := &access.LaunchParameters{
		Range: grid.NewBoxFromSize(newCubeSize(k.Dims, cmp.Or(e.items, e.size))), Arguments: make([]byte, k.Type.Size),
		Policy: partition.Policy{Ranks: e.ranks, Devices: 1},
	}
	assumptions := fmt.Sprintf("over %s, with distinct buffers of size %d", l.Range.Format(k.Dims), e.size)
	for _, parameter := range k.IntegerParameters {
		value, isSet := e.fields[parameter.Name]
		if !isSet {
			value = 1
		}
		copy(l.Arguments[parameter.Offset:][:parameter.Type.Size], binary.LittleEndian.AppendUint64(nil, uint64(value)))
		assumptions += fmt.Sprintf(", %s = %d", parameter.Name, value)
	}
	var compileOptions kernel.CompileOptions
	for i, slot := range k.Slots {
		l.Sizes = append(l.Sizes, newCubeSize(slot.Type.Len, e.size))
		l.Aliases = append(l.Aliases, i)
		if elem := slot.Type.Elem; slot.Type.Role == ir.Reduction {
			reducer := &kernel.Reducer{Function: "sum", Count: l.Sizes[i][2]}
			if elem.Kind == ir.Bool {
				reducer.Function = "logicalAnd"
			} else if elem.IsAggregate() && !elem.IsComplex() {
				reducer.Function = "combined"
			}
			compileOptions.Reducers = append(compileOptions.Reducers, reducer)
		}
	}
	return l, compileOptions, assumptions
}

func (e explainOptions) explainKernel(out io.Writer, k *kernel.Kernel) {
	var lines []string
	addLine := func(format string, args ...any) { lines = append(lines, fmt.Sprintf(format, args...)) }
	defer func() { fmt.Fprintln(out, strings.Join(lines, "\n")+"\n") }()

	addLine("kernel %s\n  accesses", k.Name)
	for a, formula := range k.Summary.FormatSites {
		addLine("    %s:%d  %s", filepath.Base(a.Pos.Filename), a.Pos.Line, formula)
	}
	for _, slot := range k.Reductions {
		addLine("    reduces into %s", k.Slots[slot].Name)
	}
	launch, compileOptions, assumptions := e.buildLaunch(k)
	addLine("  a launch %s", assumptions)
	analysis, variant, err := k.Bind(launch, compileOptions)
	if err != nil {
		addLine("    is refused: %v", err)
		return
	}
	addLine("    is cut into %v chunks, of which the first is %s", analysis.Split.Parts[grid.Axes-k.Dims:],
		analysis.Chunk.Format(k.Dims))
	for _, use := range analysis.Buffers {
		read, write := use.ComputeRegions(analysis.Chunk)
		for i, region := range []grid.Region{read, write} {
			for _, box := range region {
				addLine("      which %s %s %s", []string{"needs", "writes"}[i], k.Slots[use.Parameter].Name,
					box.Format(k.Slots[use.Parameter].Type.Len))
			}
		}
	}
	if analysis.SerializationReason != nil {
		addLine("    runs each group on one thread of a GPU: %v", analysis.SerializationReason)
	}
	cpu := emit.GetCoarseningFactor(variant, emit.C)
	gpu := emit.GetCoarseningFactor(variant, emit.CUDA)
	if variant.HasLoops && len(variant.WorkGroupLoops) == 0 {
		addLine("    takes items through its loops %d at a time on a CPU, and %d in a GPU's thread", cpu, gpu)
	}
	for _, interior := range []bool{true, false} {
		checks, location := passes.ListInteriorChecks(variant), "in its interior "+analysis.Interior.Format(k.Dims)
		if !interior && analysis.Interior == analysis.Range {
			break
		} else if !interior {
			checks, location = passes.ListEdgeChecks(variant), "at its edges"
		}
		addLine("    has %d checks left %s", len(checks), location)
		for _, c := range checks {
			addLine("      %s:%d  %s", filepath.Base(c.Pos.Filename), c.Pos.Line,
				cmp.Or(c.Message, "index out of range"))
		}
	}
	if e.code != "none" || e.lastPass != "" {
		addLine("  %s", e.formatCode(variant))
	}
}

var targetsByName = map[string]schedule.Target{"c": schedule.C, "cuda": schedule.CUDA, "sycl": schedule.SYCL, "none": schedule.C}

// formatCode returns the generated code of variant, or its IR after the pass that -ir names.
func (e explainOptions) formatCode(variant *kernel.Variant) string {
	target := targetsByName[e.code]
	chosen := *passes.ChooseSchedule(variant, target)
	if e.lastPass != "" {
		unit, err := passes.Run(variant, target, chosen, e.lastPass)
		if err != nil {
			return err.Error()
		}
		return fmt.Sprintf("IR after the pass %s\n%s", e.lastPass, &unit.Program)
	}
	source, err := emit.Compile(variant, target, chosen)
	if err != nil {
		return err.Error()
	}
	return "generated code\n" + source
}
