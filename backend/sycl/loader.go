package sycl

import (
	"cmp"
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/skein/skein/csrc/native"
	"github.com/skein/skein/internal/compiler/emit"
	"github.com/skein/skein/internal/kernel"
)

// A compilation takes seconds, so it starts only after debounceInterval
// has passed with no new variant, or else after maxDebounceDuration.
const (
	debounceInterval    = 100 * time.Millisecond
	maxDebounceDuration = time.Second
)

// kernelLoader compiles lazily: on a cache miss, it compiles all enqueued variants in one translation unit.
type kernelLoader struct {
	toolchain Toolchain
	// loadMutex serialises loadKernel.
	loadMutex sync.Mutex

	// mutex guards the fields below.
	mutex       sync.Mutex
	wasEnqueued map[*kernel.Variant]bool
	pending     []*kernel.Variant
}

// enqueueVariant adds variant to the next compilation, unless it has been enqueued before.
func (l *kernelLoader) enqueueVariant(variant *kernel.Variant) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	if !l.wasEnqueued[variant] {
		l.wasEnqueued[variant] = true
		l.pending = append(l.pending, variant)
	}
}

func (l *kernelLoader) takePendingPrograms() (programs []emit.Program) {
	l.mutex.Lock()
	pending := l.pending
	l.pending = nil
	l.mutex.Unlock()
	for _, variant := range pending {
		// The launch of variant reports any error.
		if program, err := emit.NewProgram(variant, emit.SYCL); err == nil {
			programs = append(programs, program)
		}
	}
	return programs
}

// compileWithPending compiles required together with the enqueued variants.
func (l *kernelLoader) compileWithPending(required emit.Program) error {
	programs := append(l.takePendingPrograms(), required)
	startTime := time.Now()
	for previousCount := 0; previousCount < len(programs) && time.Since(startTime) < maxDebounceDuration; {
		time.Sleep(debounceInterval)
		previousCount = len(programs)
		programs = append(programs, l.takePendingPrograms()...)
	}
	return l.toolchain.Build(programs...)
}

// compileVariant compiles only variant into the disk cache, unless ctx is done first. It does not block loadKernel.
func (l *kernelLoader) compileVariant(ctx context.Context, variant *kernel.Variant) error {
	program, err := emit.NewProgram(variant, emit.SYCL)
	if err != nil {
		return err
	}
	toolchain := l.toolchain
	toolchain.cache = toolchain.cache.WithContext(ctx)
	return toolchain.Build(program)
}

// loadKernel returns the entry point of variant, which it compiles if it is not cached.
func (l *kernelLoader) loadKernel(variant *kernel.Variant) (entry native.Func, err error) {
	l.loadMutex.Lock()
	defer l.loadMutex.Unlock()
	program, err := emit.NewProgram(variant, emit.SYCL)
	if err != nil {
		return entry, err
	}
	path, err := l.toolchain.findCached(program)
	if err != nil {
		// compileErr may concern another kernel, whose own launch then reports it.
		compileErr := l.compileWithPending(program)
		if path, err = l.toolchain.findCached(program); err != nil {
			return entry, cmp.Or(compileErr, err)
		}
	}
	library, err := native.Open(path, false)
	if err != nil {
		return entry, fmt.Errorf("loading kernel %s: %w; run skein cache clear", variant.Name, err)
	}
	err = library.Bind(map[string]*native.Func{l.toolchain.getEntrySymbol(program): &entry})
	return entry, err
}
