// Package local connects ranks that are goroutines of one process.
//
// It uses the strictest semantics that MPI allows: a send completes only when it is received.
package local

import (
	"math"
	"math/rand/v2"
	"runtime"
	"slices"
	"sync"
	"time"

	"github.com/skein/skein/internal/comm"
	"github.com/skein/skein/internal/comm/cgroup"
)

// Delay configures a random latency of up to Max per message, which also reorders messages.
type Delay struct {
	Max  time.Duration
	Seed uint64
}

type world struct {
	mutex  sync.Mutex
	ranks  []*rank
	delay  time.Duration
	random *rand.Rand
	// activeGather is the GatherOnHost call in progress, or nil.
	activeGather *gatherState
}

type gatherState struct {
	parts        [][]byte
	pendingCount int
	done         chan struct{}
}

type rank struct {
	world *world
	info  comm.Topology
	// world.mutex guards the following fields.
	pendingSends, pendingReceives []transfer
	completedSends                []comm.Token
	failures                      []comm.RemoteFailure
}

type transfer struct {
	peer, tag    int
	data         []byte
	token        comm.Token
	deliveryTime time.Time
}

// World returns the communicators of size ranks.
func World(size int, delay Delay) []comm.Communicator {
	w := &world{delay: delay.Max, random: rand.New(rand.NewPCG(delay.Seed, 0))}
	communicators := make([]comm.Communicator, size)
	// GOMAXPROCS reflects only the quota of the innermost cgroup.
	coreCount := min(runtime.GOMAXPROCS(0), int(math.Ceil(cgroup.ComputeShare(cgroup.GetLimits(), nil).CPUs)))
	for i := range communicators {
		info := comm.Topology{Rank: i, Ranks: size, HostRank: i, HostRanks: size, Cores: max(1, coreCount/size)}
		w.ranks = append(w.ranks, &rank{world: w, info: info})
		communicators[i] = w.ranks[i]
	}
	return communicators
}

func (r *rank) Topology() comm.Topology { return r.info }

// GatherOnHost implements comm.HostGatherer.
func (r *rank) GatherOnHost(data []byte) ([][]byte, error) {
	w := r.world
	w.mutex.Lock()
	if w.activeGather == nil {
		w.activeGather = &gatherState{make([][]byte, len(w.ranks)), len(w.ranks), make(chan struct{})}
	}
	current := w.activeGather
	current.parts[r.info.Rank] = data
	current.pendingCount--
	if current.pendingCount == 0 {
		w.activeGather = nil
		close(current.done)
	}
	w.mutex.Unlock()
	<-current.done
	return current.parts, nil
}

// Tags returns only slightly more than the executor's channel count, so that tests exercise tag reuse.
func (r *rank) Tags() int { return 577 }

func (r *rank) Send(peer, tag int, data []byte, token comm.Token) error {
	w := r.world
	w.mutex.Lock()
	defer w.mutex.Unlock()
	message := transfer{peer: r.info.Rank, tag: tag, data: data, token: token}
	if w.delay > 0 {
		message.deliveryTime = time.Now().Add(time.Duration(w.random.Int64N(int64(w.delay))))
	}
	w.ranks[peer].pendingSends = append(w.ranks[peer].pendingSends, message)
	return nil
}

func (r *rank) Receive(peer, tag int, data []byte, token comm.Token) error {
	r.world.mutex.Lock()
	defer r.world.mutex.Unlock()
	r.pendingReceives = append(r.pendingReceives, transfer{peer: peer, tag: tag, data: data, token: token})
	return nil
}

func (r *rank) Poll(done []comm.Token) ([]comm.Token, error) {
	r.world.mutex.Lock()
	defer r.world.mutex.Unlock()
	done = append(done, r.completedSends...)
	r.completedSends = r.completedSends[:0]
	if len(r.failures) > 0 {
		failure := r.failures[0]
		r.failures = r.failures[1:]
		return done, &failure
	}
	for i := 0; i < len(r.pendingReceives); i++ {
		receive := r.pendingReceives[i]
		sendIndex := slices.IndexFunc(r.pendingSends, func(t transfer) bool {
			return t.peer == receive.peer && t.tag == receive.tag
		})
		if sendIndex < 0 || r.world.delay > 0 && time.Now().Before(r.pendingSends[sendIndex].deliveryTime) {
			continue
		}
		message := r.pendingSends[sendIndex]
		sender := r.world.ranks[receive.peer]
		r.pendingSends = slices.Delete(r.pendingSends, sendIndex, sendIndex+1)
		r.pendingReceives = slices.Delete(r.pendingReceives, i, i+1)
		copy(receive.data, message.data)
		done = append(done, receive.token)
		sender.completedSends = append(sender.completedSends, message.token)
		i--
	}
	return done, nil
}

func (r *rank) BroadcastFailure(failure comm.RemoteFailure) error {
	r.world.mutex.Lock()
	defer r.world.mutex.Unlock()
	for _, other := range r.world.ranks {
		if other != r {
			other.failures = append(other.failures, failure)
		}
	}
	return nil
}

func (r *rank) Close() error { return nil }

func (r *rank) Abort() error {
	r.world.mutex.Lock()
	defer r.world.mutex.Unlock()
	r.pendingReceives = nil
	for _, other := range r.world.ranks {
		// As with MPI, a posted send can still be received, so its data is copied.
		for i, t := range other.pendingSends {
			if t.peer == r.info.Rank {
				other.pendingSends[i].data = slices.Clone(t.data)
			}
		}
	}
	return nil
}
