package executor

import (
	"slices"
	"time"

	"github.com/skein/skein/instruction"
)

// submissionBatcher delays reads of the submission queue during a stream of short tasks, to avoid contention on its
// cache lines.
type submissionBatcher struct {
	// batchCount is the number of consecutive non-empty batches without a promise.
	batchCount    int
	delayDeadline time.Duration
}

var processStartTime = time.Now()

func (p *submissionBatcher) recordBatch(batch []*instruction.Instruction) {
	const minBatchCount, readDelay = 8, 12 * time.Microsecond
	p.batchCount++
	if len(batch) == 0 || slices.ContainsFunc(batch, func(in *instruction.Instruction) bool {
		return in.Promise != nil
	}) {
		p.batchCount = 0
	}
	p.delayDeadline = 0
	if p.batchCount >= minBatchCount {
		p.delayDeadline = time.Since(processStartTime) + readDelay
	}
}

func (p *submissionBatcher) isDelaying() bool {
	return p.delayDeadline != 0 && time.Since(processStartTime) < p.delayDeadline
}
