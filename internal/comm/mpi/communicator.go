package mpi

import (
	"bytes"
	"encoding/binary"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"
	"unsafe"

	bridge "github.com/skein/skein/csrc/mpi"
	"github.com/skein/skein/internal/comm"
)

// Tags below firstDataTag are reserved for control messages. terminationTag marks a rank's last message to a peer.
const (
	failureTag = iota
	terminationTag
	firstDataTag
)

const (
	// maxSegmentBytes keeps counts within a C int. The segments of a transfer share a tag, so MPI preserves their
	// order.
	maxSegmentBytes = 1 << 30
	// One in synchronousSendInterval sends to a peer is synchronous. This bounds the unexpected-message queue of a slow
	// receiver.
	synchronousSendInterval = 256
	// An failure message contains the rank, the step and the zero-padded text.
	failureHeaderBytes, failureBytes = 16, 2048

	noToken comm.Token = -1
)

type communicator struct {
	*World
	comm bridge.Comm
	// requests and operations are parallel slices.
	requests    []bridge.Request
	operations  []operation
	freeIndices []int
	indexBuffer []int32
	// extraSegments is the number of incomplete segments of each segmented transfer, minus one.
	extraSegments map[comm.Token]int
	requestCache  map[bridge.Transfer]*persistentRequest
	// sendCounts is the number of sends to each peer, modulo synchronousSendInterval.
	sendCounts map[int]int
	// libraryComms maps a group to the communicator that Duplicate created for it.
	libraryComms      map[int]*bridge.Comm
	libraryCommsMutex sync.Mutex
}

type operation struct {
	active     bool
	mode       bridge.Mode
	tag        int
	data       []byte
	token      comm.Token
	persistent *persistentRequest
}

// Open returns a communicator for one run. All ranks must call it.
func (w *World) Open() (comm.Communicator, error) {
	c := &communicator{
		World: w, indexBuffer: make([]int32, 1), extraSegments: map[comm.Token]int{},
		requestCache: map[bridge.Transfer]*persistentRequest{}, sendCounts: map[int]int{},
		libraryComms: map[int]*bridge.Comm{},
	}
	if err := w.synchronizeRanks(time.Time{}, phaseRun); err != nil {
		return nil, err
	}
	if err := w.duplicateWorld(&c.comm); err != nil {
		return nil, err
	}
	return c, c.postFailureReceive()
}

func (c *communicator) Tags() int { return c.maxTag + 1 - firstDataTag }

func (c *communicator) postFailureReceive() error {
	return c.postTransfer(bridge.Receive, bridge.AnyPeer, failureTag, make([]byte, failureBytes), noToken)
}

func (c *communicator) Send(peer, tag int, data []byte, token comm.Token) error {
	mode := bridge.Send
	c.sendCounts[peer] = (c.sendCounts[peer] + 1) % synchronousSendInterval
	if c.sendCounts[peer] == 0 {
		mode = bridge.SendSynchronous
	}
	return c.postTransfer(mode, peer, firstDataTag+tag, data, token)
}

func (c *communicator) Receive(peer, tag int, data []byte, token comm.Token) error {
	return c.postTransfer(bridge.Receive, peer, firstDataTag+tag, data, token)
}

func (c *communicator) postTransfer(mode bridge.Mode, peer, tag int, data []byte, token comm.Token) error {
	for {
		if len(c.freeIndices) == 0 {
			c.freeIndices = append(c.freeIndices, len(c.requests))
			c.requests = append(c.requests, c.session.NoRequest)
			c.operations = append(c.operations, operation{})
			c.indexBuffer = append(c.indexBuffer, 0)
		}
		index := c.freeIndices[len(c.freeIndices)-1]
		segment := data[:min(len(data), maxSegmentBytes)]
		persistent, err := c.startTransfer(&c.requests[index], bridge.Transfer{
			Mode: mode, Peer: peer, Tag: tag,
			Data: uintptr(unsafe.Pointer(unsafe.SliceData(segment))), Bytes: len(segment),
		})
		if err != nil {
			return err
		}
		c.freeIndices = c.freeIndices[:len(c.freeIndices)-1]
		c.operations[index] = operation{true, mode, tag, segment, token, persistent}
		data = data[len(segment):]
		if len(data) == 0 {
			return nil
		}
		c.extraSegments[token]++
	}
}

// forEachCompleted calls yield for each completed operation, and releases its request index.
func (c *communicator) forEachCompleted(yield func(operation)) error {
	completedIndices, err := c.bridge.Test(c.requests, c.indexBuffer)
	for _, index := range completedIndices {
		if cached := c.operations[index].persistent; cached != nil {
			*cached = persistentRequest{request: c.requests[index]}
			c.requests[index] = c.session.NoRequest
		}
		yield(c.operations[index])
		c.freeIndices = append(c.freeIndices, int(index))
		c.operations[index] = operation{}
	}
	return err
}

func (c *communicator) Poll(done []comm.Token) ([]comm.Token, error) {
	var failureMessage []byte
	err := c.forEachCompleted(func(op operation) {
		switch {
		case op.tag == failureTag && op.mode == bridge.Receive:
			failureMessage = op.data
		case op.token == noToken:
		case c.extraSegments[op.token] > 0:
			c.extraSegments[op.token]--
			if c.extraSegments[op.token] == 0 {
				delete(c.extraSegments, op.token)
			}
		default:
			done = append(done, op.token)
		}
	})
	if failureMessage == nil {
		return done, err
	}
	if err := c.postFailureReceive(); err != nil {
		return done, err
	}
	return done, &comm.RemoteFailure{
		Rank: int(binary.LittleEndian.Uint64(failureMessage)), Step: int64(binary.LittleEndian.Uint64(failureMessage[8:])),
		Text: string(bytes.TrimRight(failureMessage[failureHeaderBytes:], "\x00")),
	}
}

func (c *communicator) BroadcastFailure(failure comm.RemoteFailure) error {
	message := binary.LittleEndian.AppendUint64(nil, uint64(failure.Rank))
	message = binary.LittleEndian.AppendUint64(message, uint64(failure.Step))
	return c.sendToAll(failureTag, append(message, failure.Text[:min(len(failure.Text), failureBytes-failureHeaderBytes)]...))
}

func (c *communicator) sendToAll(tag int, message []byte) error {
	for peer := range c.rankInfo.Ranks {
		if peer != c.rankInfo.Rank {
			if err := c.postTransfer(bridge.Send, peer, tag, message, noToken); err != nil {
				return err
			}
		}
	}
	return nil
}

// Duplicate implements comm.Duplicator. It duplicates the world communicator, on which no MPI_ANY_TAG receive is ever posted.
func (c *communicator) Duplicate(group int) (int, error) {
	if !c.session.Threads {
		return 0, errors.New("a library can share MPI with Skein only at MPI_THREAD_MULTIPLE; " +
			"set SKEIN_MPI_THREAD_LEVEL=multiple, or request that level if the application starts MPI itself")
	}
	libraryComm := new(bridge.Comm)
	handle, err := c.bridge.Lend(&c.session.World, libraryComm, group)
	if err == nil {
		c.libraryCommsMutex.Lock()
		defer c.libraryCommsMutex.Unlock()
		c.libraryComms[group] = libraryComm
	}
	return handle, err
}

func (c *communicator) Close() (err error) {
	// MPI_Comm_free is collective, so all ranks must use the same order.
	for _, group := range slices.Sorted(maps.Keys(c.libraryComms)) {
		err = errors.Join(err, c.bridge.Free(c.libraryComms[group]))
	}
	return errors.Join(err, c.drainMessages(0))
}

// Abort implements comm.Communicator. MPI has deprecated the cancellation of sends, so each rank receives and
// discards messages until it has a termination message from every peer.
func (c *communicator) Abort() error {
	if err := c.sendToAll(terminationTag, nil); err != nil {
		return err
	}
	return c.drainMessages(c.rankInfo.Ranks - 1)
}

func (c *communicator) drainMessages(pendingTerminations int) error {
	for index, op := range c.operations {
		if op.active && op.mode == bridge.Receive {
			if err := c.bridge.Cancel(&c.requests[index]); err != nil {
				return err
			}
		}
	}
	for lastMessageTime := time.Now(); pendingTerminations > 0 || len(c.freeIndices) < len(c.operations); {
		size, peer, tag, err := c.bridge.Probe(&c.comm)
		if err == nil && size >= 0 {
			lastMessageTime = time.Now()
			if tag == terminationTag {
				pendingTerminations--
			}
			err = c.postTransfer(bridge.Receive, peer, tag, make([]byte, size), noToken)
		}
		if err := errors.Join(err, c.forEachCompleted(func(operation) {})); err != nil {
			return err
		}
		sleepWithBackoff(lastMessageTime)
	}
	return errors.Join(c.freeIdleRequests(), c.bridge.Free(&c.comm))
}
