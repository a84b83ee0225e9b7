// Package comm defines the message transport between the ranks of a run.
package comm

import (
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"golang.org/x/sys/unix"
)

// Token is a caller-chosen identifier of a send or receive.
type Token int64

// Topology contains a rank's index in its job and on its host, and its resource limits.
type Topology struct {
	Rank, Ranks int
	// HostRank is the rank's index among the HostRanks ranks on this host.
	HostRank, HostRanks int
	// Cores is the number of CPU cores for this rank, after dividing shared cores equally among the ranks.
	Cores int
	// CgroupBytes is this rank's share of the memory limits of its cgroups, or 0 if there is
	// no limit or the ranks are in one process.
	CgroupBytes int
}

// CheckRank returns an error unless rank is in [0, p.Ranks).
func (p Topology) CheckRank(rank int) error {
	if rank < 0 || rank >= p.Ranks {
		return fmt.Errorf("there is no rank %d; ranks go from 0 to %d", rank, p.Ranks-1)
	}
	return nil
}

// Communicator transfers bytes between ranks. Only Abort blocks on other ranks. A Communicator is not safe for
// concurrent use.
type Communicator interface {
	Topology() Topology
	// Tags returns the number of valid tags, which start at 0.
	Tags() int
	// Send and Receive start a transfer, and retain data until Poll returns token. Sends and receives with the same tag
	// match in order. If their lengths differ, the transfer is truncated to the shorter one, which happens only after
	// ranks have diverged.
	Send(peer, tag int, data []byte, token Token) error
	Receive(peer, tag int, data []byte, token Token) error
	// Poll advances pending transfers, and appends the tokens of completed ones to done in any order. It returns the
	// failure of another rank as a *RemoteFailure error.
	Poll(done []Token) ([]Token, error)
	// BroadcastFailure broadcasts failure to all other ranks.
	BroadcastFailure(failure RemoteFailure) error
	// Close ends a run in which all transfers have completed on all ranks.
	Close() error
	// Abort ends a failed run, and must be called on every rank. It cancels all transfers, and returns when none
	// can access its data.
	Abort() error
}

// Duplicator is an MPI-based communicator that can duplicate its MPI communicator for a library.
type Duplicator interface {
	// Duplicate returns the Fortran handle of a new communicator with the same ranks, which is valid until the run ends. All
	// ranks call it once per group, from any goroutine.
	Duplicate(group int) (int, error)
}

// DeviceAware is a communicator that may support transfers from and to device memory.
type DeviceAware interface {
	// AcceptsMemoryOf reports whether a transfer's data may be in the memory of a device of the given kind, as named in
	// SKEIN_DEVICES. Go code never dereferences such data.
	AcceptsMemoryOf(kind string) bool
	// VerifyDeviceSupport returns an error unless the result of AcceptsMemoryOf, which the MPI library reports, is
	// known to be valid for the active transports.
	VerifyDeviceSupport() error
}

// HostGatherer is a communicator whose ranks may share a host.
type HostGatherer interface {
	// GatherOnHost waits for all ranks of this host to call it, and returns their data
	// by HostRank. It may be called while another goroutine uses the communicator.
	GatherOnHost(data []byte) ([][]byte, error)
}

// GatherOnHost gathers a value from each rank of this host, encoded as JSON.
func GatherOnHost[T any](g HostGatherer, value T) ([]T, error) {
	data, encodeErr := json.Marshal(value)
	parts, err := g.GatherOnHost(data)
	if err = errors.Join(encodeErr, err); err != nil {
		return nil, err
	}
	values := make([]T, len(parts))
	for i, part := range parts {
		if err := json.Unmarshal(part, &values[i]); err != nil {
			return nil, fmt.Errorf("decoding the data of this host's rank %d: %w", i, err)
		}
	}
	return values, nil
}

// RemoteFailure reports that Rank has failed at the collective call with index Step. Text is the error message.
type RemoteFailure struct {
	Rank int
	Step int64
	Text string
}

func (a *RemoteFailure) Error() string { return fmt.Sprintf("on rank %d: %s", a.Rank, a.Text) }

// SleepPrecisely sleeps for duration with nanosleep, which has a finer resolution than Go's timers.
func SleepPrecisely(duration time.Duration) {
	spec := unix.NsecToTimespec(int64(duration))
	_ = unix.Nanosleep(&spec, nil) // EINTR only shortens the sleep
}
