package comm_test

import (
	"bytes"
	"errors"
	"fmt"
	"runtime"
	"sync"
	"testing"
	"time"

	"github.com/skein/skein/internal/cache"
	"github.com/skein/skein/internal/comm"
	"github.com/skein/skein/internal/comm/local"
	"github.com/skein/skein/internal/comm/mpi"
	"github.com/skein/skein/internal/testenv"
)

// conformanceTests must pass on every implementation. Each test gets a new communicator.
var conformanceTests = []func(comm.Communicator) error{exchangeAllToAll, failWithMessagesInFlight, exchangeAllToAll,
	repeatRingExchange}

func makePayload(from, to, tag int) []byte {
	return bytes.Repeat([]byte{byte(from), byte(to), byte(tag)}, 1<<(3*tag))
}

// exchangeAllToAll sends short and long messages to all peers, and posts the receives in reverse tag order.
func exchangeAllToAll(c comm.Communicator) (err error) {
	const tagCount = 7
	rankInfo := c.Topology()
	pending := map[comm.Token]func() bool{}
	for peer := range rankInfo.Ranks {
		for tag := 0; tag < tagCount && peer != rankInfo.Rank; tag++ {
			token := comm.Token(len(pending))
			expected := makePayload(peer, rankInfo.Rank, tagCount-1-tag)
			actual := make([]byte, len(expected))
			pending[token] = func() bool { return true }
			pending[token+1] = func() bool { return bytes.Equal(actual, expected) }
			err = errors.Join(err, c.Send(peer, tag, makePayload(rankInfo.Rank, peer, tag), token),
				c.Receive(peer, tagCount-1-tag, actual, token+1))
		}
	}
	for ; len(pending) > 0 && err == nil; runtime.Gosched() {
		var done []comm.Token
		done, err = c.Poll(nil)
		for _, token := range done {
			if pending[token] == nil || !pending[token]() {
				return fmt.Errorf("transfer %d of rank %d has an unknown token or incorrect data", token, rankInfo.Rank)
			}
			delete(pending, token)
		}
	}
	return errors.Join(err, c.Close())
}

// repeatRingExchange sends messages around a ring, reusing the same buffers in each iteration. Some messages exceed the
// receive buffer, and the last receive has no matching send.
func repeatRingExchange(c comm.Communicator) (err error) {
	const iterationCount, size = 600, 2000
	rankInfo := c.Topology()
	sendBuffer := make([]byte, size+8)
	receiveBuffer := make([]byte, size)
	next, previous := (rankInfo.Rank+1)%rankInfo.Ranks, (rankInfo.Rank+rankInfo.Ranks-1)%rankInfo.Ranks
	for iteration := 0; iteration < iterationCount && err == nil; iteration++ {
		copy(sendBuffer, bytes.Repeat([]byte{byte(iteration), byte(rankInfo.Rank)}, size/2))
		length := size
		fitsReceiveBuffer := iteration%100 != 50
		if !fitsReceiveBuffer {
			length += 8
		}
		err = errors.Join(c.Receive(previous, iteration%3, receiveBuffer, 0),
			c.Send(next, iteration%3, sendBuffer[:length], 1))
		for done := []comm.Token{}; len(done) < 2 && err == nil; comm.SleepPrecisely(time.Microsecond) {
			done, err = c.Poll(done)
		}
		if fitsReceiveBuffer && !bytes.Equal(receiveBuffer,
			bytes.Repeat([]byte{byte(iteration), byte(previous)}, size/2)) {
			return errors.Join(err, fmt.Errorf("iteration %d: rank %d received %v", iteration, rankInfo.Rank,
				receiveBuffer[:2]))
		}
	}
	return errors.Join(err, c.Receive(previous, 0, receiveBuffer, 0), c.Abort())
}

func failWithMessagesInFlight(c comm.Communicator) error {
	rankInfo := c.Topology()
	next := (rankInfo.Rank + 1) % rankInfo.Ranks
	expected := comm.RemoteFailure{Rank: 1, Step: 42, Text: "test failure"}
	err := errors.Join(c.Send(next, 0, makePayload(9, 9, 0), 0), c.Send(next, 6, makePayload(9, 9, 6), 1),
		c.Receive(next, 3, make([]byte, 5), 2))
	if rankInfo.Rank == expected.Rank {
		return errors.Join(err, c.BroadcastFailure(expected), c.Abort())
	}
	for ; err == nil; runtime.Gosched() {
		_, err = c.Poll(nil)
	}
	if failure, ok := errors.AsType[*comm.RemoteFailure](err); !ok || *failure != expected {
		return fmt.Errorf("rank %d: expected an failure, got %w", rankInfo.Rank, err)
	}
	return c.Abort()
}

func TestLocal(t *testing.T) {
	for _, runTest := range conformanceTests {
		var ranks sync.WaitGroup
		for _, c := range local.World(3, local.Delay{Max: time.Millisecond}) {
			ranks.Go(func() {
				if err := runTest(c); err != nil {
					t.Error(err)
				}
			})
		}
		ranks.Wait()
	}
}

// sendOver2GiB sends a message that exceeds MPI's count limit of 2^31. It writes one byte per stride, so most pages are
// never allocated.
func sendOver2GiB(c comm.Communicator) (err error) {
	const size, stride = 1<<31 + 12345, 1 << 27
	rankInfo := c.Topology()
	data := make([]byte, size)
	for i := size - 1; i >= 0 && rankInfo.Rank == 0; i -= stride {
		data[i] = byte(1 + i/stride)
	}
	if rankInfo.Rank == 0 {
		err = c.Send(1, 0, data, 7)
	} else {
		err = c.Receive(0, 0, data, 7)
	}
	for done := []comm.Token{}; len(done) == 0 && err == nil; {
		done, err = c.Poll(nil)
	}
	for i := size - 1; i >= 0; i -= stride {
		if data[i] != byte(1+i/stride) {
			return fmt.Errorf("byte %d is %d", i, data[i])
		}
	}
	return errors.Join(err, c.Close())
}

func startWorld(t *testing.T, launcher mpi.Launcher) *mpi.World {
	world, err := mpi.Start(launcher, mpi.Site{Cache: cache.Cache{Root: testenv.CacheDir()}})
	if err != nil {
		t.Fatal(err)
	}
	return world
}

func openCommunicator(t *testing.T, world *mpi.World) comm.Communicator {
	c, err := world.Open()
	if err != nil {
		t.Fatal(err)
	}
	return c
}

func TestMessageOver2GiB(t *testing.T) {
	launcher, launched := mpi.DetectLauncher()
	if !launched && !testing.Short() {
		testenv.EachMPI(t, func(t *testing.T, m testenv.MPI) { m.Relaunch(t, 2, "TestMessageOver2GiB") })
	} else if launched {
		world := startWorld(t, launcher)
		c := openCommunicator(t, world)
		if err := errors.Join(sendOver2GiB(c), world.Finish(false)); err != nil {
			t.Fatal(err)
		}
	}
}

func TestMPIReportsDeviceMemorySupport(t *testing.T) {
	launcher, launched := mpi.DetectLauncher()
	if name := t.Name(); !launched {
		testenv.EachMPI(t, func(t *testing.T, m testenv.MPI) { m.Relaunch(t, 1, name, testenv.ClaimCUDA(t)) })
		return
	}
	world := startWorld(t, launcher)
	c := openCommunicator(t, world)
	if aware := c.(comm.DeviceAware); !aware.AcceptsMemoryOf("cuda") || aware.AcceptsMemoryOf("sycl") {
		t.Error("AcceptsMemoryOf must be true for cuda and false for sycl")
	}
	if err := errors.Join(c.Close(), world.Finish(false)); err != nil {
		t.Fatal(err)
	}
}

type pointee struct{ n int }

var nilPointer *pointee

func TestMPI(t *testing.T) {
	launcher, launched := mpi.DetectLauncher()
	if !launched {
		testenv.EachMPI(t, func(t *testing.T, m testenv.MPI) { m.Relaunch(t, 3, "TestMPI") })
		return
	}
	world := startWorld(t, launcher)
	for _, runTest := range conformanceTests {
		c := openCommunicator(t, world)
		if rankInfo := c.Topology(); rankInfo.Ranks != 3 || rankInfo.HostRanks != 3 ||
			rankInfo.Cores > max(1, runtime.NumCPU()) {
			t.Errorf("unexpected rank information %+v", rankInfo)
		}
		if err := runTest(c); err != nil {
			t.Fatal(err)
		}
	}
	defer func() {
		if recover() == nil {
			t.Error("a nil dereference did not panic")
		}
		if err := world.Finish(false); err != nil {
			t.Error(err)
		}
	}()
	nilPointer.n++ // Go's signal handlers must still be installed
}
