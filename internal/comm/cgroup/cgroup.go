// Package cgroup reads the CPU and memory limits of a process's control groups,
// and divides them among the ranks that share them.
package cgroup

import (
	"fmt"
	"io/fs"
	"math"
	"os"
	"path"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
)

// Limit is the CPU quota and the memory limit of one cgroup.
type Limit struct {
	// ID is equal in all processes of a host, whatever their cgroup namespaces.
	ID string
	// CPUs is the quota divided by its period. Unlimited fields are math.MaxInt32 and math.MaxInt.
	CPUs  float64
	Bytes int
}

var unlimited = Limit{CPUs: math.MaxInt32, Bytes: math.MaxInt}

// GetLimits returns the limits of all cgroups that contain this process.
var GetLimits = sync.OnceValue(func() []Limit { return readLimits(os.DirFS("/")) })

// readLimits supports cgroup v1 and v2 at their standard mount points under root.
func readLimits(root fs.FS) (limits []Limit) {
	memberships, _ := fs.ReadFile(root, "proc/self/cgroup")
	for line := range strings.Lines(string(memberships)) {
		_, rest, _ := strings.Cut(strings.TrimSpace(line), ":")
		controllers, group, _ := strings.Cut(rest, ":")
		for controller := range strings.SplitSeq(controllers, ",") {
			if controller != "" && controller != "cpu" && controller != "memory" {
				continue
			}
			mount := path.Join("sys/fs/cgroup", controller)
			for directory := path.Join(mount, group); strings.HasPrefix(directory,
				mount); directory = path.Dir(directory) {
				if limit := readLimit(root, directory); limit != unlimited {
					limit.ID = identifyDirectory(root, directory)
					limits = append(limits, limit)
				}
			}
		}
	}
	return limits
}

func readLimit(root fs.FS, directory string) Limit {
	readFiles := func(names ...string) (text string) {
		for _, name := range names {
			content, _ := fs.ReadFile(root, path.Join(directory, name))
			text += strings.TrimSpace(string(content)) + " "
		}
		return strings.TrimSpace(text)
	}
	// A directory has the files of only one version. No limit is "max" in v2, and -1 or nearly math.MaxInt in v1.
	limit := unlimited
	if bytes, err := strconv.Atoi(readFiles("memory.max", "memory.limit_in_bytes")); err == nil &&
		bytes < math.MaxInt/2 {
		limit.Bytes = bytes
	}
	var quota, period float64
	if _, err := fmt.Sscan(readFiles("cpu.max", "cpu.cfs_quota_us", "cpu.cfs_period_us"), &quota,
		&period); err == nil && quota > 0 && period > 0 {
		limit.CPUs = quota / period
	}
	return limit
}

func identifyDirectory(root fs.FS, directory string) string {
	if info, err := fs.Stat(root, directory); err == nil {
		if stat, ok := info.Sys().(*syscall.Stat_t); ok {
			return fmt.Sprint(stat.Dev, ":", stat.Ino)
		}
	}
	return directory
}

// ComputeShare returns the minimum of limits, after dividing each equally among the ranks
// that it applies to. hostLimits contains the limits of each rank of the host. If it is nil, nothing is divided.
func ComputeShare(limits []Limit, hostLimits [][]Limit) Limit {
	share := unlimited
	for _, limit := range limits {
		rankCount := 0
		for _, others := range hostLimits {
			if slices.ContainsFunc(others, func(other Limit) bool { return other.ID == limit.ID }) {
				rankCount++
			}
		}
		rankCount = max(rankCount, 1)
		if limit.CPUs != unlimited.CPUs {
			share.CPUs = min(share.CPUs, limit.CPUs/float64(rankCount))
		}
		if limit.Bytes != unlimited.Bytes {
			share.Bytes = min(share.Bytes, limit.Bytes/rankCount)
		}
	}
	return share
}
