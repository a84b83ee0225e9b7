package gpu

import (
	"cmp"

	"github.com/skein/skein/backend"
)

// stream implements backend.Stream on a Queue. It converts the result of each batch to one result for each operation.
type stream struct {
	name    string
	device  *Device
	queue   Queue
	isWaker bool
	// window is nil unless the direction is OnDevice.
	window *launchWindow

	batches backend.Queue[*Batch]
	// reportedCount is the number of operations of the oldest batch that Poll has reported as complete.
	reportedCount int
	// launchErr is the first error of a launch. All later launches return it.
	launchErr error
}

// wakingStream is a stream whose queue signals completions.
type wakingStream struct {
	*stream
	backend.Waker
}

func (s *stream) Name() string { return s.name }

func (s *stream) enqueueBatch(batch *Batch) {
	s.batches.Push(batch)
	s.queue.Enqueue(batch)
}

// countInFlight returns the number of batches that are not known to be complete.
func (s *stream) countInFlight() int { return s.batches.Len() - min(s.reportedCount, 1) }

func (s *stream) Poll() (backend.PollStatus, error) {
	isDelaying := false
	if s.window != nil {
		isDelaying = s.window.flush(s)
		if s.batches.Len() == 0 {
			return backend.Running, nil
		}
	}
	batch := *s.batches.At(0)
	if s.reportedCount == 0 {
		if !s.queue.PollOldest(batch) {
			if isDelaying && s.isWaker {
				// No completion signals the end of the delay, so the caller must not sleep.
				return backend.Running, nil
			}
			return backend.Pending, nil
		}
		s.completeBatch(batch)
	}
	err := batch.Err
	s.reportedCount++
	if s.reportedCount == len(batch.Operations) {
		s.reportedCount = 0
		s.device.batches.releaseBatch(s.batches.Pop())
	}
	return backend.Complete, err
}

// completeBatch publishes the timing of batch, and sets batch.Err to the result of its operations.
func (s *stream) completeBatch(batch *Batch) {
	if batch.IsTimed && batch.Err == nil {
		batch.distributeTiming()
	}
	if batch.Variant != nil {
		s.launchErr = cmp.Or(s.launchErr, s.device.Faults.DecodeError(batch))
		batch.Err = s.launchErr
	}
}
