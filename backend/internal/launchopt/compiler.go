package launchopt

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rs/zerolog"

	"github.com/skein/skein/internal/kernel"
)

// Config sets how a planner compiles the kernels that it generates.
type Config struct {
	// Compile makes variant ready to launch. If ctx is done, it returns
	// immediately, and succeeds only if variant is in the disk cache.
	Compile func(ctx context.Context, variant *kernel.Variant) error
	// CompileDelay is how long a sequence must repeat before it is
	// compiled, and the minimum interval between two compilations.
	CompileDelay time.Duration
	// CompileSynchronously compiles a sequence at its second occurrence, on the calling goroutine.
	CompileSynchronously bool
	Log                  zerolog.Logger
}

const (
	// cacheLookupDelay is how long a sequence must repeat before it is looked up in the disk cache.
	cacheLookupDelay    = 10 * time.Millisecond
	maxCompilationCount = 64
	// After clockReadInterval occurrences of a sequence, only one in that many reads the clock.
	clockReadInterval = 64
)

// compileState is the last attempt that has been started for a candidate.
type compileState uint8

const (
	notAttempted compileState = iota
	cacheLookupStarted
	compilationStarted
)

// candidateCompiler compiles repeating candidates one at a time in the background, so a stream never blocks on it.
type candidateCompiler struct {
	config Config

	ctx                 context.Context
	cancel              context.CancelFunc
	goroutines          sync.WaitGroup
	isBusy              atomic.Bool
	compilationCount    int
	lastCompilationTime time.Time
}

func newCandidateCompiler(config Config) *candidateCompiler {
	ctx, cancel := context.WithCancel(context.Background())
	return &candidateCompiler{config: config, ctx: ctx, cancel: cancel}
}

// close cancels any running compilation and waits for its goroutine.
func (c *candidateCompiler) close() {
	c.cancel()
	c.goroutines.Wait()
}

// recordOccurrence counts one unoptimised run of sequence, and starts a cache lookup or a compilation if one is due.
func (c *candidateCompiler) recordOccurrence(sequence *candidate) {
	sequence.occurrenceCount++
	count := sequence.occurrenceCount
	isSkipped := count > clockReadInterval && count%clockReadInterval != 0
	if sequence.state == compilationStarted || isSkipped || c.isBusy.Load() || sequence.isCompiled.Load() {
		return
	}
	switch {
	case count == 1:
		sequence.firstOccurrenceTime = time.Now()
	case c.config.CompileSynchronously:
		sequence.state = compilationStarted
		c.compileCandidate(c.ctx, sequence)
	case sequence.state == notAttempted && time.Since(sequence.firstOccurrenceTime) > cacheLookupDelay:
		cacheOnly, cancel := context.WithCancel(c.ctx)
		cancel()
		sequence.state = cacheLookupStarted
		c.compileInBackground(cacheOnly, sequence)
	case sequence.state == cacheLookupStarted && c.isCompilationDue(sequence):
		c.compilationCount++
		c.lastCompilationTime = time.Now()
		sequence.state = compilationStarted
		c.compileInBackground(c.ctx, sequence)
	}
}

func (c *candidateCompiler) isCompilationDue(sequence *candidate) bool {
	elapsed := min(time.Since(sequence.firstOccurrenceTime), time.Since(c.lastCompilationTime))
	return elapsed > c.config.CompileDelay && c.compilationCount < maxCompilationCount
}

func (c *candidateCompiler) compileInBackground(ctx context.Context, sequence *candidate) {
	c.isBusy.Store(true)
	c.goroutines.Go(func() {
		defer c.isBusy.Store(false)
		c.compileCandidate(ctx, sequence)
	})
}

func (c *candidateCompiler) compileCandidate(ctx context.Context, sequence *candidate) {
	variant := kernel.Fuse(sequence.stages)
	variant.Tile = sequence.tile
	optimisation := Fusion
	if sequence.tile != nil {
		optimisation = TemporalTiling
	}
	err := c.config.Compile(ctx, variant)
	log := &c.config.Log
	switch {
	case err == nil:
		sequence.variant = variant
		sequence.isCompiled.Store(true)
		log.Debug().Msgf("%s compiled: kernel=%s", optimisation, variant.Name)
	case ctx.Err() == nil:
		log.Debug().Err(err).Msgf("%s failed to compile: kernel=%s", optimisation, variant.Name)
	case c.ctx.Err() == nil:
		log.Debug().Msgf("%s deferred: kernel=%s is not cached, and is compiled after it has repeated for %v",
			optimisation, variant.Name, c.config.CompileDelay)
	}
}
