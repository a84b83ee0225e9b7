package backend

import (
	"runtime"
	"sync"

	"github.com/skein/skein/internal/kernel"
)

// AsyncCompiler compiles each variant once, in the background, with at most GOMAXPROCS concurrent compilations.
type AsyncCompiler[T any] struct {
	compile    func(*kernel.Variant) (T, error)
	results    sync.Map // of *kernel.Variant to func() (T, error)
	semaphore  chan struct{}
	goroutines sync.WaitGroup
}

// NewAsyncCompiler returns a compiler that calls compile for each variant.
func NewAsyncCompiler[T any](compile func(*kernel.Variant) (T, error)) *AsyncCompiler[T] {
	return &AsyncCompiler[T]{compile: compile, semaphore: make(chan struct{}, runtime.GOMAXPROCS(0))}
}

// StartCompilation starts to compile variant, unless it has already started.
func (c *AsyncCompiler[T]) StartCompilation(variant *kernel.Variant) {
	if _, started := c.results.Load(variant); started {
		return
	}
	getResult := sync.OnceValues(func() (T, error) {
		c.semaphore <- struct{}{}
		defer func() { <-c.semaphore }()
		return c.compile(variant)
	})
	if _, started := c.results.LoadOrStore(variant, getResult); !started {
		c.goroutines.Go(func() { _, _ = getResult() })
	}
}

// GetResult blocks until variant is compiled. It starts the compilation if necessary.
func (c *AsyncCompiler[T]) GetResult(variant *kernel.Variant) (T, error) {
	getResult, started := c.results.Load(variant)
	if !started {
		c.StartCompilation(variant)
		getResult, _ = c.results.Load(variant)
	}
	return getResult.(func() (T, error))()
}

// Wait blocks until no compilation is running.
func (c *AsyncCompiler[T]) Wait() { c.goroutines.Wait() }
