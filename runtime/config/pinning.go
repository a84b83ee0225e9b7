package config

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/skein/skein/internal/comm"
)

const pinningSyntax = "off, auto, from:CORE or a comma-separated list of cores"

// Pinning is SKEIN_THREAD_PINNING: a list of cores, or else all allowed cores from firstCore on.
type Pinning struct {
	isEnabled bool
	firstCore int
	cores     []int
}

func parsePinning(text string) (p Pinning, isValid bool) {
	text = strings.ToLower(text)
	if isOn, isBoolean := booleans[text]; isBoolean || text == "auto" {
		return Pinning{isEnabled: isOn || !isBoolean}, true
	}
	list, isRange := strings.CutPrefix(text, "from:")
	var cores []int
	for entry := range strings.SplitSeq(list, ",") {
		core, err := strconv.ParseUint(strings.TrimSpace(entry), 10, 10)
		if err != nil {
			return p, false
		}
		cores = append(cores, int(core))
	}
	if isRange {
		return Pinning{isEnabled: true, firstCore: cores[0]}, len(cores) == 1
	}
	return Pinning{isEnabled: true, cores: cores}, true
}

// SelectCores returns the cores for a rank's workers, or nil if pinning is off.
// The list is rotated by threadCount for each earlier rank of the host, so that ranks start on different cores.
func (p Pinning) SelectCores(topology comm.Topology, threadCount int) ([]int, error) {
	var allowed unix.CPUSet
	if !p.isEnabled || unix.SchedGetaffinity(0, &allowed) != nil {
		return nil, nil
	}
	cores := p.cores
	for core := p.firstCore; core < 1024 && p.cores == nil; core++ {
		if allowed.IsSet(core) {
			cores = append(cores, core)
		}
	}
	if len(cores) == 0 || slices.ContainsFunc(cores, func(core int) bool { return !allowed.IsSet(core) }) {
		return nil, fmt.Errorf("SKEIN_THREAD_PINNING names cores that rank %d may not run on; "+
			"use auto, or unbind the ranks", topology.Rank)
	}
	first := topology.HostRank * threadCount % len(cores)
	return slices.Concat(cores[first:], cores[:first]), nil
}
