package cuda

import (
	"errors"
	"unsafe"
)

// Graph is a CUgraphExec.
type Graph uintptr

// CaptureGraph returns a graph of the launches that enqueue makes on s. They are recorded and not executed.
func (c *Context) CaptureGraph(s Stream, enqueue func() error) (g Graph, err error) {
	// The other modes tie a capture to its thread, and forbid calls on other threads.
	const relaxed = 2
	if err := c.callInContext(c.beginCapture, uintptr(s), relaxed); err != nil {
		return 0, err
	}
	var template uintptr
	enqueueErr := enqueue()
	if err := c.callInContext(c.endCapture, uintptr(s), uintptr(unsafe.Pointer(&template))); err != nil {
		return 0, errors.Join(enqueueErr, err)
	}
	err = enqueueErr
	if err == nil {
		err = c.callInContext(c.instantiate, uintptr(unsafe.Pointer(&g)), template, 0)
	}
	return g, errors.Join(err, c.callInContext(c.destroyGraph, template))
}

// LaunchGraph enqueues g on s.
func (c *Context) LaunchGraph(g Graph, s Stream) error {
	return c.callInContext(c.launchGraph, uintptr(g), uintptr(s))
}

// DestroyGraph releases g once its enqueued launches have completed.
func (c *Context) DestroyGraph(g Graph) error {
	return c.callInContext(c.destroyExecutable, uintptr(g))
}
