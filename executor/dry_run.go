package executor

import (
	"time"

	"github.com/skein/skein/backend"
	"github.com/skein/skein/instruction"
)

// completeDryRun completes batch synchronously on the program's goroutine. batch is in topological order.
func (e *Executor) completeDryRun(batch []*instruction.Instruction) {
	for _, in := range batch {
		if e.Failed(in.Step) {
			continue
		}
		e.updateCounters(in)
		if e.observe != nil {
			in.Timing = &backend.Timing{StartTime: time.Now(), EndTime: time.Now()}
			e.observe(in, "")
		}
		if in.Promise != nil {
			e.fulfillPromise(in.Promise)
		}
		in.ClearReferences()
	}
}
