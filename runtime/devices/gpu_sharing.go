package devices

import (
	"cmp"
	"slices"
)

// The ranks of a host identify GPUs by ID, since CUDA_VISIBLE_DEVICES and cgroups
// give each process its own indices.

// gpuRequest is what a rank tells the others of its host about its GPUs of one kind, before it opens any.
type gpuRequest struct {
	// Visible has the ID of each GPU that the rank could open, by index.
	Visible []string
	// Candidates has those of which it asks for a share, or else those that it has chosen by index.
	Candidates []string
}

// gpuUsage is what a rank tells the others of its host about one device that it will run on.
type gpuUsage struct {
	ID        string
	FreeBytes int
}

// assignGPUs returns the share of the rank with index hostRank, given each rank's candidates.
// Each rank with a candidate gets a GPU, and each candidate a rank. All ranks compute the same assignment.
func assignGPUs(candidates [][]string, hostRank int) []string {
	own := candidates[hostRank]
	var competitors []int
	isUniform := true
	for rank, others := range candidates {
		if slices.ContainsFunc(others, func(id string) bool { return slices.Contains(own, id) }) {
			competitors = append(competitors, rank)
			isUniform = isUniform && slices.Equal(slices.Sorted(slices.Values(others)), slices.Sorted(slices.Values(own)))
		}
	}
	if len(competitors) == 0 {
		return nil
	} else if !isUniform {
		return assignOverlappingGPUs(candidates)[hostRank]
	}
	// Consecutive ranks get consecutive GPUs, which usually share a socket with them.
	ids, index := candidates[competitors[0]], slices.Index(competitors, hostRank)
	first := index * len(ids) / len(competitors)
	return ids[first:max(first+1, (index+1)*len(ids)/len(competitors))]
}

// assignOverlappingGPUs gives each rank its least used candidate, starting with the ranks that
// have the fewest. Each remaining GPU then goes to the eligible rank with the smallest share.
func assignOverlappingGPUs(candidates [][]string) [][]string {
	var ranks []int
	for rank := range candidates {
		if len(candidates[rank]) > 0 {
			ranks = append(ranks, rank)
		}
	}
	slices.SortStableFunc(ranks, func(a, b int) int { return cmp.Compare(len(candidates[a]), len(candidates[b])) })
	shares, rankCounts := make([][]string, len(candidates)), map[string]int{}
	assignGPU := func(id string, rank int) {
		shares[rank] = append(shares[rank], id)
		rankCounts[id]++
	}
	for _, rank := range ranks {
		assignGPU(
			slices.MinFunc(candidates[rank], func(a, b string) int { return cmp.Compare(rankCounts[a], rankCounts[b]) }),
			rank,
		)
	}
	for _, rank := range ranks {
		for _, id := range candidates[rank] {
			if rankCounts[id] == 0 {
				eligible := slices.DeleteFunc(
					slices.Clone(ranks),
					func(other int) bool { return !slices.Contains(candidates[other], id) },
				)
				assignGPU(id, slices.MinFunc(eligible, func(a, b int) int { return cmp.Compare(len(shares[a]), len(shares[b])) }))
			}
		}
	}
	return shares
}

// divideGPUMemory returns the free bytes of the GPU with id for each device on it, and the number of ranks that use it,
// or zeros.
// The least measurement of free memory is the latest, and so allows for the most ranks' contexts.
func divideGPUMemory(hostUsage [][]gpuUsage, id string) (bytesPerDevice, rankCount int) {
	var freeBytes []int
	for _, usages := range hostUsage {
		previousCount := len(freeBytes)
		for _, usage := range usages {
			if usage.ID == id {
				freeBytes = append(freeBytes, usage.FreeBytes)
			}
		}
		if len(freeBytes) > previousCount {
			rankCount++
		}
	}
	if rankCount == 0 {
		return 0, 0
	}
	return slices.Min(freeBytes) / len(freeBytes), rankCount
}
