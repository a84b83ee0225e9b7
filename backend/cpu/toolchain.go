package cpu

import (
	"cmp"
	"errors"
	"fmt"
	"runtime"
	"strings"

	"github.com/klauspost/cpuid/v2"

	"github.com/skein/skein/internal/cache"
	"github.com/skein/skein/internal/compiler/emit"
)

// Toolchain compiles kernels into a cache.
type Toolchain struct {
	Cache cache.Cache
	// Command is a C compiler with optional flags.
	Command string
	// Target is the value of -march, or empty for the host's CPU.
	Target string
}

// Build returns the path of the shared library of program. If the compiler is missing and Target
// is empty, it accepts a cached library for any x86-64 microarchitecture level that the host supports.
func (t Toolchain) Build(program emit.Program) (string, error) {
	path, err := t.buildForTarget(t.Target, program)
	for level := cpuid.CPU.X64Level(); level > 1 && t.Target == "" && errors.Is(err, cache.ErrNoCompiler); level-- {
		path, err = t.buildForTarget(fmt.Sprint("x86-64-v", level), program)
	}
	if err != nil {
		return "", fmt.Errorf("compiling kernel %s: %w", program.Name, err)
	}
	return path, nil
}

func (t Toolchain) buildForTarget(target string, program emit.Program) (string, error) {
	// Go neither contracts nor reassociates float operations. -fno-builtin prevents
	// constant folding of a math function that the C library would round differently.
	command := append(strings.Fields(t.Command), "-std=gnu11", "-O3", "-march="+cmp.Or(target, "native"),
		"-ffp-contract=off", "-fno-math-errno", "-fno-trapping-math", "-fno-builtin", "-fno-strict-aliasing", "-w")
	// Short loops with a constant trip count, such as work-group loops, are faster
	// fully unrolled, but inlined helpers make them exceed gcc's default size limit.
	command = append(command, "--param=max-completely-peeled-insns=400")
	if program.FastMath {
		// -ffast-math would also make the whole process flush denormals.
		command = append(command, "-ffp-contract=fast", "-fassociative-math", "-freciprocal-math", "-fno-signed-zeros")
	}
	if runtime.GOARCH == "amd64" {
		command = append(command, "-mprefer-vector-width=512")
	}
	machine := runtime.GOARCH
	if target == "" || target == "native" {
		machine = fmt.Sprint(machine, cpuid.CPU.VendorID, cpuid.CPU.Family, cpuid.CPU.Model, cpuid.CPU.FeatureSet())
	}
	return t.Cache.BuildLibrary(command, program.C, machine)
}
