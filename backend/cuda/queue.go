package cuda

import (
	"cmp"
	"time"

	"github.com/skein/skein/backend"
	"github.com/skein/skein/backend/internal/gpu"
	api "github.com/skein/skein/csrc/cuda"
)

// queue implements gpu.Queue on a CUDA stream. It records an event after each batch, and also before a timed one.
type queue struct {
	driver                     *driver
	stream                     api.Stream
	untimedEvents, timedEvents gpu.EventPool[api.Event]
	inFlight                   backend.Queue[eventPair]
	// referenceEvent is the end of the latest timed batch, and referenceTime its host time. The driver
	// returns float32 intervals, so each batch is measured from the previous one to limit rounding error.
	referenceEvent api.Event
	referenceTime  time.Time
}

// eventPair brackets a batch. An event that was not recorded is 0.
type eventPair struct{ start, end api.Event }

func (d *driver) openQueue(direction gpu.Direction) (gpu.Queue, error) {
	stream, err := d.context.NewStream()
	if err != nil {
		return nil, err
	}
	d.device.Cleanups.Push(func() error { return d.context.DestroyStream(stream) })
	newEventPool := func(isTimed bool) gpu.EventPool[api.Event] {
		createEvent := func() (api.Event, error) { return d.context.NewEvent(isTimed) }
		return gpu.NewEventPool(createEvent, d.context.DestroyEvent, &d.device.Cleanups)
	}
	q := &queue{driver: d, stream: stream, untimedEvents: newEventPool(false), timedEvents: newEventPool(true)}
	if direction == gpu.OnDevice {
		d.computeQueue = q
	}
	return q, nil
}

// Enqueue implements gpu.Queue.
func (q *queue) Enqueue(batch *gpu.Batch) {
	if batch.Variant != nil {
		// Loading first excludes the compilation from the timing. The launch reports any error.
		_, _ = q.driver.launcher.loadFunction(batch.Variant)
	}
	var events eventPair
	var startErr, endErr error
	if batch.IsTimed {
		events.start, startErr = q.recordEvent(true)
		batch.Timing.StartTime = time.Now()
	}
	err := q.enqueueCommands(batch)
	events.end, endErr = q.recordEvent(batch.IsTimed)
	batch.Err = cmp.Or(startErr, err, endErr)
	q.inFlight.Push(events)
}

func (q *queue) enqueueCommands(batch *gpu.Batch) error {
	d := q.driver
	operation := batch.Operations[0]
	switch batch.Kind {
	case gpu.NativeBatch:
		return d.context.RunInContext(func() error { return operation.Native(uintptr(q.stream)) })
	case gpu.LaunchBatch:
		return d.launcher.enqueueLaunches(q.stream, batch)
	case gpu.TiledBatch:
		return d.launcher.enqueueTiledLaunches(q.stream, batch)
	case gpu.GraphBatch:
		return d.graphs.enqueueSelected(q.stream, batch)
	default:
		return enqueueCopy(d.context, q.stream, operation, operation.Box)
	}
}

func (q *queue) recordEvent(isTimed bool) (api.Event, error) {
	pool := &q.untimedEvents
	if isTimed {
		pool = &q.timedEvents
	}
	event, err := pool.AcquireEvent()
	if err != nil {
		return 0, err
	}
	return event, q.driver.context.RecordEvent(event, q.stream)
}

// PollOldest implements gpu.Queue.
func (q *queue) PollOldest(batch *gpu.Batch) bool {
	events := *q.inFlight.At(0)
	if events.end != 0 {
		isComplete, err := q.driver.context.QueryEvent(events.end)
		if !isComplete {
			return false
		}
		batch.Err = cmp.Or(batch.Err, err)
		if !batch.IsTimed {
			q.untimedEvents.ReleaseEvent(events.end)
		} else if batch.Err == nil {
			batch.Err = q.readTiming(events, &batch.Timing)
		}
	}
	q.inFlight.Pop()
	return true
}

// readTiming sets timing from events. The queue's first timed batch keeps its enqueue time as its start time.
func (q *queue) readTiming(events eventPair, timing *backend.Timing) error {
	gpuContext := q.driver.context
	if q.referenceEvent != 0 {
		offset, err := gpuContext.GetElapsedTime(q.referenceEvent, events.start)
		if err != nil {
			return err
		}
		timing.StartTime = q.referenceTime.Add(offset)
		q.timedEvents.ReleaseEvent(q.referenceEvent)
	}
	duration, err := gpuContext.GetElapsedTime(events.start, events.end)
	timing.EndTime = timing.StartTime.Add(duration)
	q.timedEvents.ReleaseEvent(events.start)
	q.referenceEvent = events.end
	q.referenceTime = timing.EndTime
	return err
}
