package gpu

import (
	"errors"
	"slices"
	"unsafe"
)

// CleanupStack releases resources in the reverse order of their acquisition.
type CleanupStack struct{ cleanups []func() error }

// Push adds cleanup to the stack.
func (s *CleanupStack) Push(cleanup func() error) { s.cleanups = append(s.cleanups, cleanup) }

// Close calls and removes every cleanup, and joins their errors.
func (s *CleanupStack) Close() (err error) {
	for _, cleanup := range slices.Backward(s.cleanups) {
		err = errors.Join(err, cleanup())
	}
	s.cleanups = nil
	return err
}

// EventPool reuses a driver's events. It is not safe for concurrent use.
type EventPool[Event any] struct {
	create   func() (Event, error)
	destroy  func(Event) error
	cleanups *CleanupStack
	freeList []Event
}

// NewEventPool returns a pool that creates events on demand, and pushes their destruction onto cleanups.
func NewEventPool[Event any](
	create func() (Event, error), destroy func(Event) error, cleanups *CleanupStack,
) EventPool[Event] {
	return EventPool[Event]{create: create, destroy: destroy, cleanups: cleanups}
}

// AcquireEvent returns the most recently released event, or else a new one.
func (p *EventPool[Event]) AcquireEvent() (Event, error) {
	if last := len(p.freeList) - 1; last >= 0 {
		event := p.freeList[last]
		p.freeList = p.freeList[:last]
		return event, nil
	}
	event, err := p.create()
	if err == nil {
		p.cleanups.Push(func() error { return p.destroy(event) })
	}
	return event, err
}

// ReleaseEvent makes event available to AcquireEvent.
func (p *EventPool[Event]) ReleaseEvent(event Event) { p.freeList = append(p.freeList, event) }

// Scratch is device memory that the kernels of the OnDevice queue share. Its contents last for one batch.
type Scratch struct {
	driver Driver
	data   unsafe.Pointer
	bytes  int
}

// Reserve grows the scratch memory to at least bytes, and returns its address.
func (s *Scratch) Reserve(bytes int) (unsafe.Pointer, error) {
	if bytes <= s.bytes {
		return s.data, nil
	}
	if err := s.free(); err != nil {
		return nil, err
	}
	data, err := s.driver.Alloc(bytes)
	if err != nil {
		return nil, err
	}
	s.data, s.bytes = data, bytes
	return data, nil
}

// tryReserve is Reserve for an optional use. It fails if bytes exceeds half of the available memory.
func (s *Scratch) tryReserve(bytes int) (data unsafe.Pointer, ok bool) {
	if bytes > s.bytes {
		freeBytes, err := s.driver.QueryFreeBytes()
		if err != nil || bytes > (freeBytes+s.bytes)/2 {
			return nil, false
		}
	}
	data, err := s.Reserve(bytes)
	return data, err == nil
}

// free waits for the kernels that may use the scratch memory, and frees it.
func (s *Scratch) free() error {
	if s.data == nil {
		return nil
	}
	err := errors.Join(s.driver.WaitForKernels(), s.driver.Free(s.data, s.bytes))
	s.data, s.bytes = nil, 0
	return err
}
