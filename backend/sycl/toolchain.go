package sycl

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"

	api "github.com/skein/skein/csrc/sycl"
	"github.com/skein/skein/internal/cache"
	"github.com/skein/skein/internal/compiler/emit"
)

// Extension is the file extension of a kernel's cache entry: a hard link to a library that may contain other kernels.
const Extension = ".sycl"

// Toolchain compiles kernels into a cache.
type Toolchain struct {
	cache    cache.Cache
	compiler api.Compiler
	bridge   *api.Bridge
}

// NewToolchain loads the bridge from bridgeDirectory, or else builds it. command is a
// compiler with optional flags. An empty command or bridgeDirectory selects the default.
func NewToolchain(c cache.Cache, command, bridgeDirectory string) (Toolchain, error) {
	compiler := api.NewCompiler(command)
	bridge, err := api.Load(c, compiler, bridgeDirectory)
	return Toolchain{cache: c, compiler: compiler, bridge: bridge}, err
}

// getEntrySymbol returns the symbol that program exports, which is also its cache key.
// The compiler version comes from the bridge, so a node with no compiler can compute it.
func (t Toolchain) getEntrySymbol(program emit.Program) string {
	return hashSymbol(emit.Entry, append([]string{program.SYCL, t.bridge.Compiler}, t.compiler.Flags...))
}

// hashSymbol returns prefix followed by a hash of key.
func hashSymbol(prefix string, key []string) string {
	return fmt.Sprintf("%s_%.16x", prefix, sha256.Sum256([]byte(strings.Join(key, "\x00"))))
}

// findCached returns the path of the library that contains program, or fs.ErrNotExist.
func (t Toolchain) findCached(program emit.Program) (path string, err error) {
	return t.cache.Get([]string{t.getEntrySymbol(program)}, Extension, nil)
}

// Build compiles the programs that are not cached. Parsing the SYCL header dominates
// the compile time, so all programs with equal flags share one translation unit.
func (t Toolchain) Build(programs ...emit.Program) error {
	for _, fastMath := range []bool{false, true} {
		var names []string
		sources := map[string]string{}
		for _, program := range programs {
			if program.FastMath != fastMath {
				continue
			}
			if _, err := t.findCached(program); err != nil {
				names = append(names, program.Name)
				sources[t.getEntrySymbol(program)] = program.SYCL
			}
		}
		if len(sources) == 0 {
			continue
		}
		if err := t.buildTranslationUnit(sources, fastMath); err != nil {
			slices.Sort(names)
			return fmt.Errorf("compiling %s for SYCL: %w", strings.Join(slices.Compact(names), ", "), err)
		}
	}
	return nil
}

// buildTranslationUnit compiles sources, which is keyed by entry symbol, and adds a cache entry for each symbol.
func (t Toolchain) buildTranslationUnit(sources map[string]string, fastMath bool) error {
	const mismatchMessage = "another compiler built the bridge; " +
		"name that one in SKEIN_SYCL_CXX, or install the bridge again"
	symbols := slices.Sorted(maps.Keys(sources))
	unit := "#include <string_view>\n" + emit.JoinSYCL(hashSymbol("unit", symbols), sources) +
		fmt.Sprintf("static_assert(std::string_view(__VERSION__) == %q, %q);\n", t.bridge.Compiler, mismatchMessage)
	library, err := t.compiler.BuildLibrary(t.cache, unit, fastMath)
	if err != nil {
		return err
	}
	linkLibrary := func(path string) error { return os.Link(library, path) }
	for _, symbol := range symbols {
		if _, err := t.cache.Get([]string{symbol}, Extension, linkLibrary); err != nil {
			return err
		}
	}
	return nil
}
