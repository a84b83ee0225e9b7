package executor

import (
	"math"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/skein/skein/internal/comm"
	"github.com/skein/skein/internal/comm/cgroup"
)

var getSystemMemory = sync.OnceValues(func() (ramBytes, swapBytes int) {
	var info unix.Sysinfo_t
	if unix.Sysinfo(&info) != nil {
		return math.MaxInt, 0
	}
	return int(info.Totalram) * int(info.Unit), int(info.Totalswap) * int(info.Unit)
})

// HostMemory returns the maximum number of bytes that this process can commit. Linux overcommits beyond that, and then
// OOM-kills the process.
var HostMemory = sync.OnceValue(func() int {
	ramBytes, swapBytes := getSystemMemory()
	return min(ramBytes, cgroup.ComputeShare(cgroup.GetLimits(), nil).Bytes) + swapBytes
})

// GetHostMemoryShare returns the bytes available to rank if the host's memory is divided equally among its ranks.
func GetHostMemoryShare(rank comm.Topology) int {
	if rank.CgroupBytes == 0 {
		return HostMemory() / rank.HostRanks
	}
	ramBytes, swapBytes := getSystemMemory()
	return min(ramBytes/rank.HostRanks, rank.CgroupBytes) + swapBytes/rank.HostRanks
}

// GetHostMemoryLimit returns the bytes that a rank's process may allocate by default:
// its share of its cgroups' memory limits, or HostMemory if there are none.
func GetHostMemoryLimit(rank comm.Topology) int {
	if rank.CgroupBytes == 0 {
		return HostMemory()
	}
	_, swapBytes := getSystemMemory()
	return min(HostMemory(), rank.CgroupBytes+swapBytes/rank.HostRanks)
}
