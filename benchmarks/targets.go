package main

import (
	"fmt"
	"strings"
)

// A target applies to the cases whose names start with prefix. value is the minimum speedup over baseline, or the
// maximum time in microseconds if baseline is empty.
var targets = []struct {
	prefix, baseline string
	value            float64
}{
	{"cpu wave 8192", "C with OpenMP", 2},
	{"gpu wave 16384", "plain CUDA", 2},
	{"cpu heat3d", "C with OpenMP", 1.5},
	{"gpu heat3d", "plain CUDA", 1.3},
	{"cpu chain 67108864", "C with OpenMP", 2},
	{"gpu chain", "plain CUDA", 2},
	{"cpu wave 64", "C with OpenMP", 1},
	{"gpu wave 512", "plain CUDA", 2},
	{"cpu, fusion off, tiny", "", 0.5},
	{"gpu, fusion off, tiny", "", 1.2},
	{"cpu product 1024", "C with OpenMP", 4},
	{"gpu product", "plain CUDA", 2},
	{"2 ranks wave 64", "C with MPI", 1},
	{"cpu mesh 1000000", "C with OpenMP", 0.9},
	{"cpu scattered", "C with OpenMP", 0.9},
	{"cpu cg", "C with OpenMP", 0.9},
	{"2 ranks mesh 1000000", "C with MPI", 0.9},
	{"2 ranks scattered", "C with MPI", 0.9},
	{"2 ranks cg", "C with MPI", 0.9},
	{"gpu mesh 1000000", "plain CUDA", 0.9},
	{"gpu cg", "plain CUDA", 0.9},
	{"METG", "StarPU", 2},
}

func (r benchmarkCase) hasTarget() bool {
	for _, t := range targets {
		if strings.HasPrefix(r.name, t.prefix) {
			return true
		}
	}
	return false
}

func formatOutcome(isMet bool) string {
	if isMet {
		return "met"
	}
	return "missed"
}

// formatTargetStatus returns the target for the implementation at index and whether it is met, or "" if it has none.
func (r measurement) formatTargetStatus(index int) string {
	for _, t := range targets {
		switch {
		case !strings.HasPrefix(r.name, t.prefix):
		case t.baseline == "" && index <= 1:
			return fmt.Sprintf("%g µs, %s", t.value, formatOutcome(r.computeMedian(0)*1e6 < t.value))
		case t.baseline == r.implementations[index].name:
			return fmt.Sprintf("%g×, %s", t.value, formatOutcome(r.computeSpeedup(index) >= t.value))
		}
	}
	return ""
}
