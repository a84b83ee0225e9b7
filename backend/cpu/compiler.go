package cpu

import (
	"context"
	"fmt"
	"sync"

	"github.com/rs/zerolog"

	"github.com/skein/skein/backend"
	"github.com/skein/skein/csrc/native"
	"github.com/skein/skein/internal/compiler/emit"
	"github.com/skein/skein/internal/kernel"
)

// Compiler compiles and loads kernels for all the cpu devices of a rank.
type Compiler struct {
	toolchain     Toolchain
	log           zerolog.Logger
	asyncCompiler *backend.AsyncCompiler[native.Func]
	fusedEntries  sync.Map // of *kernel.Variant to native.Func
	warnOnce      sync.Once
}

// NewCompiler returns a compiler that builds kernels with toolchain.
func NewCompiler(toolchain Toolchain, log zerolog.Logger) *Compiler {
	c := &Compiler{toolchain: toolchain, log: log}
	c.asyncCompiler = backend.NewAsyncCompiler(func(variant *kernel.Variant) (native.Func, error) {
		return c.loadKernel(toolchain, variant)
	})
	return c
}

func (c *Compiler) warnMissingCompiler() {
	c.warnOnce.Do(func() {
		c.log.Warn().Msgf("the C compiler %s was not found, so kernels that are not cached run as Go, "+
			"many times slower; install it, name another in SKEIN_CC, or use skein cache warm", c.toolchain.Command)
	})
}

// loadKernel builds variant with toolchain, and returns its entry point.
func (c *Compiler) loadKernel(toolchain Toolchain, variant *kernel.Variant) (entry native.Func, err error) {
	program, err := emit.NewProgram(variant, emit.C)
	if err != nil {
		return entry, err
	}
	path, err := toolchain.Build(program)
	if err != nil {
		return entry, err
	}
	c.log.Debug().Str("kernel", variant.Name).Str("file", path).Msg("loading")
	library, err := native.Open(path, false)
	if err != nil {
		return entry, fmt.Errorf("loading kernel %s: %w; run skein cache clear, "+
			"or set SKEIN_CACHE_DIR to a directory that is not mounted noexec", variant.Name, err)
	}
	err = library.Bind(map[string]*native.Func{emit.Entry: &entry})
	return entry, err
}

// compileFused implements launchopt.Config.Compile.
func (c *Compiler) compileFused(ctx context.Context, variant *kernel.Variant) error {
	toolchain := c.toolchain
	toolchain.Cache = toolchain.Cache.WithContext(ctx)
	entry, err := c.loadKernel(toolchain, variant)
	if err == nil {
		c.fusedEntries.Store(variant, entry)
	}
	return err
}

// getEntry returns the entry point of variant. It blocks until the compilation has finished.
func (c *Compiler) getEntry(variant *kernel.Variant) (native.Func, error) {
	if entry, isFused := c.fusedEntries.Load(variant); isFused {
		return entry.(native.Func), nil
	}
	return c.asyncCompiler.GetResult(variant)
}
