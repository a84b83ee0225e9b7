package skein

import (
	goruntime "runtime"

	"github.com/skein/skein/runtime/taskspec"
)

// CallSite is a source location. A library uses one so that errors and stall reports show its caller's line instead of
// its own.
//
// As a [Hint], it attributes one task to that line, and takes precedence over
// [Queue.SetCallSite]. The zero value has no effect.
type CallSite struct{ pc uintptr }

// Caller returns the line that called the function which calls Caller.
func Caller() CallSite {
	var pc [1]uintptr
	goruntime.Callers(3, pc[:])
	return CallSite{pc[0]}
}

// addTo adds nothing, because the runtime needs the call site before it reads any hints.
func (CallSite) addTo(*taskspec.Hints, int) {}

// SetCallSite attributes all calls on q and its buffers to site, until restore is
// called. If a call site is already set, it stays, so a library that calls another
// one still names the program's line. A library function starts with:
//
//	defer q.SetCallSite(skein.Caller())()
func (q *Queue) SetCallSite(site CallSite) (restore func()) {
	previous := q.queue.SwapCallSite(site.pc)
	if previous != 0 {
		q.queue.SwapCallSite(previous)
	}
	return func() { q.queue.SwapCallSite(previous) }
}

// Fail fails the run from this call on, on every rank, as an invalid submission
// does. Later waits return err, wrapped with the line of this call or the one from
// [Queue.SetCallSite]. Any subset of the ranks may call it. A nil err has no effect.
// A task returns its error instead.
func (q *Queue) Fail(err error) {
	if err != nil {
		q.queue.Fail(getCallerPC(), err)
	}
}

// submitWithCallSite calls submit, and attributes it to the last call site among hints, if any.
func (q *Queue) submitWithCallSite(hints []Hint, submit func()) {
	var pc uintptr
	for _, hint := range hints {
		if site, ok := hint.(CallSite); ok && site.pc != 0 {
			pc = site.pc
		}
	}
	if pc != 0 {
		previous := q.queue.SwapCallSite(pc)
		defer q.queue.SwapCallSite(previous)
	}
	submit()
}
