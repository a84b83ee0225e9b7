package mpi

import (
	"math"
	"runtime"
	"slices"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"

	bridge "github.com/skein/skein/csrc/mpi"
	"github.com/skein/skein/internal/comm"
	"github.com/skein/skein/internal/comm/cgroup"
)

// GatherOnHost implements comm.HostGatherer. Each rank fills its own part of a zeroed array, and a bitwise OR merges
// them.
func (w *World) GatherOnHost(data []byte) ([][]byte, error) {
	mergeOnHost := func(words []int32) error {
		defer runtime.KeepAlive(words)
		return w.runCollective(time.Time{}, func(r *bridge.Request) error {
			return w.bridge.Unite(&w.hostComm, words, r)
		})
	}
	lengths := make([]int32, w.rankInfo.HostRanks)
	lengths[w.rankInfo.HostRank] = int32(len(data))
	if err := mergeOnHost(lengths); err != nil {
		return nil, err
	}
	const wordBytes = 4
	stride := int(slices.Max(lengths))/wordBytes + 1
	words := make([]int32, stride*len(lengths))
	parts := make([][]byte, len(lengths))
	for i, length := range lengths {
		parts[i] = unsafe.Slice((*byte)(unsafe.Pointer(&words[i*stride])), length)
	}
	copy(parts[w.rankInfo.HostRank], data)
	return parts, mergeOnHost(words)
}

// hostResources contains the CPU affinity and the cgroup limits of one rank.
type hostResources struct {
	Affinity unix.CPUSet
	Limits   []cgroup.Limit
}

// divideHostResources divides each core among the ranks whose affinity includes it, and each cgroup's limits among its
// ranks.
func (w *World) divideHostResources() (err error) {
	if err = w.bridge.SplitByHost(&w.session.World, &w.hostComm); err != nil {
		return err
	}
	if w.rankInfo.HostRank, w.rankInfo.HostRanks, err = w.bridge.Place(&w.hostComm); err != nil {
		return err
	}
	local := hostResources{Limits: cgroup.GetLimits()}
	if unix.SchedGetaffinity(0, &local.Affinity) != nil {
		local.Affinity.Fill()
	}
	resourcesByRank, err := comm.GatherOnHost(w, local)
	if err != nil {
		return err
	}
	const roundingMargin = 1e-6
	coreShare := 0.0
	for core := range 8 * int(unsafe.Sizeof(local.Affinity)) {
		if !local.Affinity.IsSet(core) {
			continue
		}
		rankCount := 0
		for i := range resourcesByRank {
			if resourcesByRank[i].Affinity.IsSet(core) {
				rankCount++
			}
		}
		coreShare += 1 / float64(rankCount)
	}
	var hostLimits [][]cgroup.Limit
	for i := range resourcesByRank {
		hostLimits = append(hostLimits, resourcesByRank[i].Limits)
	}
	share := cgroup.ComputeShare(local.Limits, hostLimits)
	w.rankInfo.Cores = max(1, min(int(min(coreShare, share.CPUs)+roundingMargin), runtime.GOMAXPROCS(0)))
	if share.Bytes != math.MaxInt {
		w.rankInfo.CgroupBytes = share.Bytes
	}
	return nil
}
