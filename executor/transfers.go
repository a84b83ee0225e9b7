package executor

import (
	"errors"
	"slices"
	"unsafe"

	"github.com/skein/skein/instruction"
	"github.com/skein/skein/internal/comm"
	"github.com/skein/skein/internal/grid"
	"github.com/skein/skein/internal/grid/depend"
)

// transfers tracks the loop's in-flight messages. A contiguous box is transferred in place, and any other box through a
// packed copy.
type transfers struct {
	comm     comm.Communicator
	rankInfo comm.Topology
	// pending counts the messages, and pendingBytes their bytes.
	pending, pendingBytes int
	packed                map[depend.ID][]byte
	freeBuffers           [][]byte
	done                  []comm.Token
	messages              map[comm.Token]*Message
	lastToken             comm.Token
}

func newTransfers(c comm.Communicator) transfers {
	return transfers{comm: c, rankInfo: c.Topology(), packed: map[depend.ID][]byte{}, messages: map[comm.Token]*Message{},
		lastToken: firstPostToken}
}

func getMessageArray(in *instruction.Instruction) *grid.Array {
	if in.Kind == instruction.Send {
		return &in.Src.Array
	}
	return &in.Dst.Array
}

func newPackedArray(in *instruction.Instruction, data []byte) *grid.Array {
	return &grid.Array{Box: in.Box, ElemSize: getMessageArray(in).ElemSize, Data: unsafe.Pointer(&data[0])}
}

func (l *loop) startTransfer(in *instruction.Instruction) error {
	array := getMessageArray(in)
	var data []byte
	if array.IsContiguous(in.Box) {
		data = array.SliceBytes(in.Box.Min, in.Box.Volume())
	} else {
		data = l.acquireBuffer(in.Bytes())
		l.packed[in.ID] = data
		if in.Kind == instruction.Send {
			grid.Copy(newPackedArray(in, data), array, in.Box)
		}
	}
	return l.post(in.Kind == instruction.Send, in.Peer, in.Tag, data, comm.Token(in.ID))
}

func (t *transfers) post(send bool, peer, tag int, data []byte, token comm.Token) error {
	t.pending++
	t.pendingBytes += len(data)
	if send {
		return t.comm.Send(peer, tag, data, token)
	}
	return t.comm.Receive(peer, tag, data, token)
}

func (t *transfers) acquireBuffer(bytes int) []byte {
	i := slices.IndexFunc(t.freeBuffers, func(b []byte) bool { return bytes <= cap(b) && cap(b) <= 2*bytes })
	if i < 0 {
		return make([]byte, bytes)
	}
	data := t.freeBuffers[i][:bytes]
	t.freeBuffers = slices.Delete(t.freeBuffers, i, i+1)
	return data
}

func (t *transfers) releaseBuffer(data []byte) {
	const maxFreeBuffers = 32
	t.freeBuffers = append(t.freeBuffers, data)
	if len(t.freeBuffers) > maxFreeBuffers {
		t.freeBuffers = slices.Delete(t.freeBuffers, 0, 1)
	}
}

func (l *loop) pollTransfers() (busy bool) {
	var err error
	l.done, err = l.comm.Poll(l.done[:0])
	for _, token := range l.done {
		if token > firstPostToken && l.check.completeMessage(token) {
			continue
		}
		l.pending--
		if token > firstPostToken {
			l.pendingBytes -= len(l.messages[token].Data)
			close(l.messages[token].done)
			delete(l.messages, token)
			continue
		}
		in := l.engine.Instruction(depend.ID(token))
		if data, packed := l.packed[in.ID]; packed {
			if in.Kind == instruction.Receive {
				grid.Copy(getMessageArray(in), newPackedArray(in, data), in.Box)
			}
			delete(l.packed, in.ID)
			l.releaseBuffer(data)
		}
		l.pendingBytes -= in.Bytes()
		l.finish(in, nil)
	}
	if err == nil {
		return len(l.done) > 0
	}
	if failure, ok := errors.AsType[*comm.RemoteFailure](err); ok {
		l.shared.fail(failure.Step, failure, false)
		return true
	}
	l.shared.Fail(0, err)
	return false
}
