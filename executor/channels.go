package executor

import (
	"context"

	"github.com/skein/skein/internal/comm"
)

// Channels is the number of channels for Post, which use the communicator's highest tags. ReservedTagCount also
// includes the tag of the divergence check.
const (
	Channels         = 512
	ReservedTagCount = Channels + 1
)

// firstPostToken is greater than any instruction ID.
const firstPostToken comm.Token = 1 << 62

// Message is a transfer that goes through the executor, but is not an instruction. Messages on one channel between
// two ranks match in order.
type Message struct {
	Send          bool
	Peer, Channel int
	Data          []byte
	done          chan struct{}
}

// Post starts the transfer m, and is safe for concurrent use. After a failure, m.Data may be in use until the run ends.
func (e *Executor) Post(m Message) *Message {
	m.done = make(chan struct{})
	e.mutex.Lock()
	defer e.mutex.Unlock()
	e.posted = append(e.posted, &m)
	e.completedCount++
	e.notifyLoop()
	return &m
}

// Wait returns when the transfer has completed, or ctx has ended.
func (m *Message) Wait(ctx context.Context) error {
	select {
	case <-m.done:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (l *loop) startMessage(m *Message) {
	l.lastToken++
	l.messages[l.lastToken] = m
	if err := l.post(m.Send, m.Peer, l.comm.Tags()-Channels+m.Channel, m.Data, l.lastToken); err != nil {
		l.shared.Fail(0, err)
	}
}

// Done reports whether the transfer has completed.
func (m *Message) Done() bool {
	select {
	case <-m.done:
		return true
	default:
		return false
	}
}
