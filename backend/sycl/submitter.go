package sycl

import (
	"cmp"
	"errors"
	"time"

	"github.com/skein/skein/backend"
	"github.com/skein/skein/backend/internal/gpu"
	api "github.com/skein/skein/csrc/sycl"
)

// submitter submits batches to one in-order SYCL queue, and waits for them in order.
type submitter struct {
	driver *driver
	// onCompletion is called after each batch completes. The submitter must not use the batch afterwards.
	onCompletion func()

	queue       *api.Queue
	isProfiling bool
	inFlight    backend.Queue[submission]
	events      gpu.EventPool[api.Event]
	cleanups    gpu.CleanupStack
	staging     stagingBuffer
	// clockOrigin is the host time at which the device's clock was zero.
	clockOrigin time.Time
}

// submission is a batch whose commands are in the SYCL queue.
type submission struct {
	*gpu.Batch
	// firstEvent belongs to the first command, and lastEvent to the latest command after it.
	firstEvent, lastEvent api.Event
	commandCount          int
	submitTime            time.Time
}

// addCommand returns the event for the next command of s.
func (s *submission) addCommand() api.Event {
	s.commandCount++
	return s.getLatestEvent()
}

func (s *submission) getLatestEvent() api.Event {
	if s.commandCount > 1 {
		return s.lastEvent
	}
	return s.firstEvent
}

func (s *submitter) initialise(d *driver, onCompletion func()) {
	s.driver = d
	s.onCompletion = onCompletion
	s.events = gpu.NewEventPool(d.context.NewEvent, d.context.DeleteEvent, &s.cleanups)
}

func (s *submitter) close() (err error) {
	if s.queue != nil {
		err = s.queue.Close()
	}
	return errors.Join(err, s.cleanups.Close(), s.staging.free(s.driver.context))
}

// submitBatch submits the commands of batch. An autotuning sample runs alone and is timed
// on the host, because profiling would replace the SYCL queue and slow every later command.
func (s *submitter) submitBatch(batch *gpu.Batch) {
	if batch.IsAutotuningSample() {
		s.drainQueue()
	}
	current := submission{Batch: batch}
	batch.Err = s.submitCommands(&current)
	s.inFlight.Push(current)
	if batch.IsAutotuningSample() {
		s.completeOldest()
	}
}

func (s *submitter) submitCommands(current *submission) (err error) {
	if err := s.openQueue(current.IsTimed && !current.IsAutotuningSample()); err != nil {
		return err
	}
	if current.firstEvent, err = s.events.AcquireEvent(); err != nil {
		return err
	}
	if current.lastEvent, err = s.events.AcquireEvent(); err != nil {
		return err
	}
	current.submitTime = time.Now()
	switch current.Kind {
	case gpu.CopyBatch:
		return s.submitCopy(current)
	case gpu.NativeBatch:
		return s.submitNative(current)
	default:
		return s.driver.launcher.submitKernels(s, current)
	}
}

// openQueue creates the SYCL queue on first use, and replaces it the first time that needsProfiling is set.
func (s *submitter) openQueue(needsProfiling bool) error {
	if s.queue != nil && (s.isProfiling || !needsProfiling) {
		return nil
	}
	s.drainQueue()
	newQueue, err := s.driver.context.NewQueue(s.driver.deviceInfo.Index, needsProfiling)
	if err != nil {
		return err
	}
	if s.queue != nil {
		err = s.queue.Close()
	}
	s.queue = newQueue
	s.isProfiling = needsProfiling
	return err
}

// submitNative brackets a native call with markers, because the events of its commands are not accessible.
func (s *submitter) submitNative(current *submission) error {
	if current.IsTimed {
		if err := s.queue.EnqueueMarker(current.addCommand()); err != nil {
			return err
		}
	}
	s.driver.system.nativeMutex.Lock()
	defer s.driver.system.nativeMutex.Unlock()
	err := current.Operations[0].Native(s.queue.Handle)
	return cmp.Or(err, s.queue.EnqueueMarker(current.addCommand()))
}

// drainQueue completes every batch in s.inFlight.
func (s *submitter) drainQueue() {
	for s.inFlight.Len() > 0 {
		s.completeOldest()
	}
}

// completeOldest waits for the oldest batch, and sets its Err and Timing.
func (s *submitter) completeOldest() {
	oldest := s.inFlight.Pop()
	if oldest.commandCount > 0 {
		oldest.Err = cmp.Or(oldest.Err, s.driver.context.Wait(oldest.getLatestEvent()))
	}
	if oldest.IsAutotuningSample() {
		oldest.Timing = backend.Timing{StartTime: oldest.submitTime, EndTime: time.Now()}
	} else if oldest.IsTimed && oldest.Err == nil {
		oldest.Err = s.readTiming(&oldest)
	}
	if oldest.Variant != nil {
		s.driver.launcher.recordResult(oldest.Batch)
	}
	for _, event := range [...]api.Event{oldest.firstEvent, oldest.lastEvent} {
		if event != 0 {
			s.events.ReleaseEvent(event)
		}
	}
	s.onCompletion()
}

// readTiming sets completed.Timing from its events. The first timed batch aligns the device's clock with the host's.
func (s *submitter) readTiming(completed *submission) error {
	first, err := s.driver.context.QueryTimestamps(completed.firstEvent)
	if err != nil {
		return err
	}
	last, err := s.driver.context.QueryTimestamps(completed.getLatestEvent())
	if s.clockOrigin.IsZero() {
		s.clockOrigin = completed.submitTime.Add(-first.Submit)
	}
	completed.Timing = backend.Timing{StartTime: s.clockOrigin.Add(first.Start), EndTime: s.clockOrigin.Add(last.End)}
	return err
}
