package launchopt

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/skein/skein/internal/compiler/ir"
	"github.com/skein/skein/internal/kernel"
)

func TestOnlyARepeatingSequenceIsCompiledAndNeverBlocks(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		lookupCount, compilationCount := 0, 0
		compile := func(ctx context.Context, _ *kernel.Variant) error {
			if ctx.Err() != nil {
				lookupCount++
			} else {
				compilationCount++
			}
			<-ctx.Done()
			return ctx.Err()
		}
		compiler := newCandidateCompiler(Config{Compile: compile, CompileDelay: time.Second})
		defer compiler.close()
		variant := &kernel.Variant{Kernel: &kernel.Kernel{Kernel: &ir.Kernel{Type: &ir.Type{}}}}
		sequence := candidate{stages: []kernel.FusedStage{{Variant: variant}}}
		repeatSequence := func(duration time.Duration, expectedLookups, expectedCompilations int) {
			for range duration / time.Millisecond {
				compiler.recordOccurrence(&sequence)
				time.Sleep(time.Millisecond)
			}
			synctest.Wait()
			if lookupCount != expectedLookups || compilationCount != expectedCompilations {
				t.Fatalf("got %d cache lookups and %d compilations, expected %d and %d",
					lookupCount, compilationCount, expectedLookups, expectedCompilations)
			}
		}
		repeatSequence(5*time.Millisecond, 0, 0)
		repeatSequence(900*time.Millisecond, 1, 0)
		repeatSequence(3*time.Second, 1, 1)
	})
}
