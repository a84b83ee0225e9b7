// Package collective passes messages between the ranks of a collective host task.
//
// The functions have the semantics of the MPI functions with the same names. They take slices of numbers, bools, and
// arrays and structs of them, and return new slices. Every rank must call the same collective functions in the same
// order. If the run fails, blocked calls return an error.
package collective

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"reflect"
	"slices"

	"github.com/skein/skein/executor"
	"github.com/skein/skein/internal/comm"
	"github.com/skein/skein/internal/kernel"
)

// Comm connects the ranks that run one host task. Use it from one goroutine at a time.
type Comm struct {
	ctx          context.Context
	executor     *executor.Executor
	rankInfo     comm.Topology
	group        int
	getMPIHandle func() (int, error)
	pendingSends []*executor.Message
	// freeBuffers contains the reusable buffers of completed sends that are larger than a header.
	freeBuffers [][]byte
	// loopbackMessages queues the messages from this rank to itself.
	loopbackMessages [][]byte
}

// Each group has a channel for Send and Recv, and one for the other functions.
const (
	pointToPointChannel = iota
	collectiveChannel
	channelsPerGroup
)

// MaxGroups is the maximum number of groups, which the executor's channel count limits.
const MaxGroups = executor.Channels / channelsPerGroup

// Run calls task with a new Comm, and waits for its pending sends. It is for Skein's internal use.
func Run(ctx context.Context, e *executor.Executor, rankInfo comm.Topology, group int, getMPIHandle func() (int, error),
	task func(*Comm) error) error {
	c := &Comm{ctx: ctx, executor: e, rankInfo: rankInfo, group: group, getMPIHandle: getMPIHandle}
	err := task(c)
	for i := 0; i < len(c.pendingSends) && err == nil; i++ {
		err = c.pendingSends[i].Wait(ctx)
	}
	return err
}

// Rank returns the index of this rank.
func (c *Comm) Rank() int { return c.rankInfo.Rank }

// Ranks returns the number of ranks.
func (c *Comm) Ranks() int { return c.rankInfo.Ranks }

// MPI returns the group's own MPI communicator, for libraries such as parallel
// HDF5. It is a Fortran handle, which MPI_Comm_f2c turns into an MPI_Comm. The
// first call in a group is collective. It fails unless a launcher started the program.
func (c *Comm) MPI() (int, error) { return c.getMPIHandle() }

// A message consists of a header, with the payload length and the first payload bytes, and an optional body.
const headerBytes, lengthBytes = 128, 8

func (c *Comm) postMessage(send bool, peer, channel int, data []byte) *executor.Message {
	return c.executor.Post(executor.Message{Send: send, Peer: peer, Channel: c.group*channelsPerGroup + channel,
		Data: data})
}

func (c *Comm) validateArguments(peer int, elem reflect.Type) error {
	if err := c.rankInfo.CheckRank(peer); err != nil {
		return err
	}
	return kernel.CheckElement(elem)
}

func send[T any](c *Comm, channel, to int, data []T) error {
	if err := c.validateArguments(to, reflect.TypeFor[T]()); err != nil {
		return err
	}
	payload := kernel.Bytes(data)
	header := make([]byte, headerBytes)
	binary.NativeEndian.PutUint64(header, uint64(len(payload)))
	body := payload[copy(header[lengthBytes:], payload):]
	if to == c.Rank() {
		c.loopbackMessages = append(c.loopbackMessages, append(header, body...))
		return nil
	}
	c.reclaimSends()
	c.pendingSends = append(c.pendingSends, c.postMessage(true, to, channel, header))
	if len(body) > 0 {
		c.pendingSends = append(c.pendingSends, c.postMessage(true, to, channel, append(c.acquireBuffer(), body...)))
	}
	return nil
}

// reclaimSends removes the completed prefix of pendingSends, and adds its buffers to freeBuffers.
func (c *Comm) reclaimSends() {
	for len(c.pendingSends) > 0 && c.pendingSends[0].Done() {
		if buffer := c.pendingSends[0].Data; len(buffer) > headerBytes {
			c.freeBuffers = append(c.freeBuffers, buffer[:0])
		}
		c.pendingSends[0] = nil
		c.pendingSends = c.pendingSends[1:]
	}
}

func (c *Comm) acquireBuffer() (buffer []byte) {
	if last := len(c.freeBuffers) - 1; last >= 0 {
		buffer = c.freeBuffers[last]
		c.freeBuffers = c.freeBuffers[:last]
	}
	return buffer
}

func recv[T any](c *Comm, channel, from int) ([]T, error) { return appendRecv(c, channel, from, []T{}) }

func appendRecv[T any](c *Comm, channel, from int, buffer []T) ([]T, error) {
	elem := reflect.TypeFor[T]()
	if err := c.validateArguments(from, elem); err != nil {
		return nil, err
	}
	header := make([]byte, headerBytes)
	if from == c.Rank() {
		if len(c.loopbackMessages) == 0 {
			return nil, errors.New("a rank can receive from itself only what it has sent earlier in the task")
		}
		header = c.loopbackMessages[0]
		c.loopbackMessages = c.loopbackMessages[1:]
	} else if err := c.postMessage(false, from, channel, header).Wait(c.ctx); err != nil {
		return nil, err
	}
	length := uintptr(binary.NativeEndian.Uint64(header))
	if length%elem.Size() != 0 {
		return nil, fmt.Errorf("rank %d sent %d bytes, which are not values of %v; send and receive the same type",
			from, length, elem)
	}
	count := int(length / elem.Size())
	extended := slices.Grow(buffer, count)[:len(buffer)+count]
	data := extended[len(buffer):]
	if remainder := kernel.Bytes(data)[copy(kernel.Bytes(data), header[lengthBytes:]):]; len(remainder) > 0 {
		if err := c.postMessage(false, from, channel, remainder).Wait(c.ctx); err != nil {
			return nil, err
		}
	}
	return extended, nil
}

// Send sends a copy of data, without waiting for the receiver.
func Send[T any](c *Comm, to int, data []T) error { return send(c, pointToPointChannel, to, data) }

// Recv returns the next slice sent by the rank from.
func Recv[T any](c *Comm, from int) ([]T, error) { return recv[T](c, pointToPointChannel, from) }

// AppendRecv is like [Recv], but appends the values to buffer, so that a loop can reuse its memory.
// After an error, the transfer may still write to buffer's spare capacity.
func AppendRecv[T any](c *Comm, from int, buffer []T) ([]T, error) {
	return appendRecv(c, pointToPointChannel, from, buffer)
}
