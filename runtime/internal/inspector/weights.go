package inspector

import (
	"fmt"
	"math/bits"
	"slices"
	"unsafe"

	"github.com/skein/skein/collective"
	"github.com/skein/skein/internal/cachecheck"
	"github.com/skein/skein/internal/grid"
	"github.com/skein/skein/internal/grid/space"
	"github.com/skein/skein/internal/kernel"
	"github.com/skein/skein/runtime/internal/buffer"
)

// weightCache holds the weights that were computed from one version of a prefix sum, by index range.
type weightCache struct {
	version      int64
	byRange      kernel.BoundedCache[[2]int, *grid.Weights]
	verification verification
}

// PrefixSum is a buffer with the running total of the work along Axis, for the indices from Lo to Hi inclusive.
type PrefixSum struct {
	Buffer *buffer.Record
	// ReadElement converts the element at an address to an int.
	ReadElement  func(unsafe.Pointer) int
	Axis, Lo, Hi int
}

// FindPrefixWeights returns the cached weights for prefix, or else a request that computes them.
// newID identifies the weights if they are new. In a dry run the weights are uniform.
func (in *Inspector) FindPrefixWeights(prefix PrefixSum, newID int64) (*grid.Weights, *Request) {
	if in.isDryRun {
		quantiles := divideEvenly(prefix.Lo, prefix.Hi, grid.CountQuantiles(in.topology.Ranks))
		return &grid.Weights{Axis: prefix.Axis, Quantiles: quantiles}, nil
	}
	cache := in.prefixWeights[prefix.Buffer.ID]
	if cache == nil || cache.version != prefix.Buffer.Version {
		cache = &weightCache{version: prefix.Buffer.Version}
		in.prefixWeights[prefix.Buffer.ID] = cache
	}
	key := [2]int{prefix.Lo, prefix.Hi}
	cached := cache.byRange[key]
	if cached != nil && (!cachecheck.Enabled.Load() || !cache.verification.markIfDue(in.submission, 0)) {
		if cached.Axis != prefix.Axis {
			return &grid.Weights{ID: cached.ID, Axis: prefix.Axis, Quantiles: cached.Quantiles}, nil
		}
		return cached, nil
	}
	weights := &grid.Weights{ID: newID, Axis: prefix.Axis}
	if cached == nil {
		cache.byRange.Put(key, weights)
	}
	bounds := divideEvenly(prefix.Lo, prefix.Hi, in.topology.Ranks)
	getRegion := func(rank int) grid.Region { return grid.Region{grid.NewBox1D(bounds[rank], bounds[rank+1]+1)} }
	name, readElement := prefix.Buffer.String(), prefix.ReadElement
	run := func(c *collective.Comm, arrays []*grid.Array) (err error) {
		readPrefix := func(i int) int { return readElement(arrays[0].At(grid.Point{2: i})) }
		if weights.Quantiles, err = findQuantiles(c, bounds, readPrefix); err != nil {
			return fmt.Errorf("%s %w", name, err)
		}
		if cached != nil {
			cachecheck.Compare("weight", cached.Quantiles, weights.Quantiles)
		}
		return nil
	}
	return nil, &Request{Name: "WeightedBy", Reads: []Read{{prefix.Buffer, getRegion}}, Run: run}
}

// FindSpaceWeights returns the weights that give each rank an equal number of points, or nil if there are none.
func (in *Inspector) FindSpaceWeights(points *space.Set) *grid.Weights {
	if in.spaceWeights[points.Hash] == nil && points.Len() > 0 {
		in.spaceWeights.Put(points.Hash, points.ComputeWeights(in.topology.Ranks))
	}
	return in.spaceWeights[points.Hash]
}

// multiplyByFraction returns total·numerator/denominator without overflow.
func multiplyByFraction(total, numerator, denominator int) int {
	high, low := bits.Mul64(uint64(total), uint64(numerator))
	quotient, _ := bits.Div64(high, low, uint64(denominator))
	return int(quotient)
}

// divideEvenly returns the count+1 bounds of count equal intervals from lo to hi.
func divideEvenly(lo, hi, count int) []int {
	bounds := make([]int, count+1)
	for i := range bounds {
		bounds[i] = lo + multiplyByFraction(hi-lo, i, count)
	}
	return bounds
}

// findQuantiles returns the indices that divide the work evenly. Each rank searches its interval of bounds.
func findQuantiles(c *collective.Comm, bounds []int, readPrefix func(int) int) ([]int, error) {
	lo, hi := bounds[c.Rank()], bounds[c.Rank()+1]
	for i := lo; i < hi; i++ {
		if readPrefix(i) < 0 || readPrefix(i+1) < readPrefix(i) {
			return nil, fmt.Errorf("has %d and then %d at index %d; "+
				"give a prefix sum, which is not negative and never falls", readPrefix(i), readPrefix(i+1), i)
		}
	}
	endpoints, err := collective.AllGather(c, []int{readPrefix(lo), readPrefix(hi)})
	if err != nil {
		return nil, err
	}
	start := endpoints[0]
	total := endpoints[len(endpoints)-1] - start
	count := grid.CountQuantiles(c.Ranks())
	if total <= 0 {
		return divideEvenly(bounds[0], bounds[c.Ranks()], count), nil
	}
	var quantiles []int
	index := lo
	for quantile := 1; quantile < count; quantile++ {
		target := start + max(multiplyByFraction(total, quantile, count), 1)
		if target <= readPrefix(lo) || readPrefix(hi) < target {
			continue
		}
		for readPrefix(index+1) < target {
			index++
		}
		nearest := index
		if target-readPrefix(index) >= readPrefix(index+1)-target {
			nearest++
		}
		quantiles = append(quantiles, nearest)
	}
	quantiles, err = collective.AllGather(c, quantiles)
	return slices.Concat(bounds[:1], quantiles, bounds[c.Ranks():]), err
}
