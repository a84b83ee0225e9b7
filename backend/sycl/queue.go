package sycl

import (
	"sync"
	"sync/atomic"

	"github.com/skein/skein/backend"
	"github.com/skein/skein/backend/internal/gpu"
)

// maxInFlightCount keeps a device busy, and bounds the delay before a completion is reported.
const maxInFlightCount = 32

// queue implements gpu.Queue with a goroutine that submits batches and waits for them. SYCL guarantees
// progress only while a thread waits, and a compilation on that goroutine does not block the executor.
type queue struct {
	mutex      sync.Mutex
	hasInput   sync.Cond
	input      backend.Queue[*gpu.Batch]
	isStopping bool

	// incomplete counts the batches from Enqueue until they complete.
	incomplete sync.WaitGroup
	// completedCount is the number of complete batches that PollOldest has not reported.
	completedCount atomic.Int64
	wake           func()

	goroutine sync.WaitGroup
	// submitter is used only by the goroutine.
	submitter submitter
}

func (d *driver) openQueue(direction gpu.Direction) (gpu.Queue, error) {
	q := &queue{wake: func() {}}
	q.hasInput.L = &q.mutex
	q.submitter.initialise(d, q.signalCompletion)
	q.goroutine.Go(q.processBatches)
	d.device.Cleanups.Push(q.close)
	if direction == gpu.OnDevice {
		d.computeQueue = q
	}
	return q, nil
}

func (q *queue) close() error {
	q.mutex.Lock()
	q.isStopping = true
	q.mutex.Unlock()
	q.hasInput.Signal()
	q.goroutine.Wait()
	return q.submitter.close()
}

// SetWakeCallback implements backend.Waker.
func (q *queue) SetWakeCallback(wake func()) { q.wake = wake }

// Enqueue implements gpu.Queue.
func (q *queue) Enqueue(batch *gpu.Batch) {
	q.incomplete.Add(1)
	q.mutex.Lock()
	q.input.Push(batch)
	q.mutex.Unlock()
	q.hasInput.Signal()
}

// PollOldest implements gpu.Queue.
func (q *queue) PollOldest(*gpu.Batch) bool {
	if q.completedCount.Load() == 0 {
		return false
	}
	q.completedCount.Add(-1)
	return true
}

// waitUntilIdle blocks until every enqueued batch has completed.
func (q *queue) waitUntilIdle() { q.incomplete.Wait() }

// signalCompletion passes the oldest batch back to the caller of PollOldest.
func (q *queue) signalCompletion() {
	q.completedCount.Add(1)
	q.incomplete.Done()
	q.wake()
}

func (q *queue) processBatches() {
	for {
		if batch := q.receiveBatch(); batch != nil {
			q.submitter.submitBatch(batch)
		} else if q.submitter.inFlight.Len() > 0 {
			q.submitter.completeOldest()
		} else {
			return
		}
	}
}

// receiveBatch returns the next batch to submit, or nil if the goroutine should wait for a completion or exit.
func (q *queue) receiveBatch() *gpu.Batch {
	inFlightCount := q.submitter.inFlight.Len()
	q.mutex.Lock()
	defer q.mutex.Unlock()
	for q.input.Len()+inFlightCount == 0 && !q.isStopping {
		q.hasInput.Wait()
	}
	if q.input.Len() == 0 || inFlightCount == maxInFlightCount {
		return nil
	}
	return q.input.Pop()
}
