package sycl

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/skein/skein/internal/cache"
)

// Compiler is a SYCL compiler, which need not be installed.
type Compiler struct {
	names []string
	// Flags are the user's additional flags.
	Flags []string
}

// NewCompiler parses command, a compiler with optional flags. An empty command selects icpx, or else acpp.
func NewCompiler(command string) Compiler {
	if words := strings.Fields(command); len(words) > 0 {
		return Compiler{words[:1], words[1:]}
	}
	return Compiler{names: []string{"icpx", "acpp"}}
}

// Find returns the compiler's path.
func (c Compiler) Find() (string, error) {
	for _, name := range c.names {
		if path, err := exec.LookPath(name); err == nil {
			return filepath.Abs(path)
		}
	}
	return "", fmt.Errorf("%w: tried %s; install DPC++ or AdaptiveCpp, or name its compiler in SKEIN_SYCL_CXX",
		cache.ErrNoCompiler, strings.Join(c.names, " and "))
}

// BuildLibrary returns the path of a shared library built from source. Unless fastMath
// is set, it preserves Go's rounding: no fused multiply-add, IEEE division and square root, and denormals.
func (c Compiler) BuildLibrary(outputCache cache.Cache, source string, fastMath bool) (string, error) {
	path, err := c.Find()
	if err != nil {
		return "", err
	}
	info, err := os.Stat(path)
	if err != nil {
		return "", err
	}
	// The toolchain's runtime libraries are usually not on the dynamic loader's search path.
	rpath := "-Wl,-rpath," + filepath.Join(path, "../../lib")
	command := []string{path, "-std=c++17", "-O3", "-w", "-fno-strict-aliasing", rpath}
	name := filepath.Base(path)
	if !strings.Contains(name, "acpp") {
		// With per-kernel code splitting, the JIT compiler compiles only the kernels that are launched.
		command = append(command, "-fsycl", "-fsycl-device-code-split=per_kernel",
			"-fno-sycl-id-queries-fit-in-int", "-fno-sycl-instrument-device-code")
		if strings.Contains(name, "icpx") {
			command = append(command, "-fp-model=precise")
		}
		if !fastMath {
			command = append(command, "-foffload-fp32-prec-div", "-foffload-fp32-prec-sqrt")
		}
	}
	rounding := []string{"-ffp-contract=off"}
	if fastMath {
		// -ffast-math would also make the whole process flush denormals.
		rounding = []string{"-ffp-contract=fast", "-fassociative-math", "-freciprocal-math", "-fno-signed-zeros"}
	}
	command = slices.Concat(command, rounding, c.Flags, []string{"-x", "c++"})
	return outputCache.BuildLibrary(command, source, fmt.Sprint(info.Size(), info.ModTime().Unix()))
}
