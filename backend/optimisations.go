package backend

import (
	"sync/atomic"
	"time"

	"github.com/rs/zerolog"

	"github.com/skein/skein/internal/grid"
)

// Optimisations selects the optimisations that span several tasks. Results are bitwise identical under all values.
type Optimisations struct {
	Fusion, Tiling, Replay bool
	// HasMemoryLimit forbids scratch allocations for tiling, which the memory limit would not account for.
	HasMemoryLimit bool
	Thresholds     Thresholds
}

// Thresholds overrides the cost models that decide when fusion and tiling are profitable.
// A zero field selects the device's default.
type Thresholds struct {
	// CompileSynchronously compiles a launch sequence at its second occurrence, on the calling
	// thread. By default it is compiled in the background, after it has repeated for some time.
	CompileSynchronously bool

	// MinTiledItemCount is the size of the smallest launch that a GPU tiles.
	MinTiledItemCount int
	// IgnoreAutotuning makes a GPU use a tiled kernel even if it measured slower than the untiled launches.
	IgnoreAutotuning bool

	// MinTiledDuration is the estimated run time above which a CPU tiles a launch.
	MinTiledDuration time.Duration
	// MaxTiledItemNanoseconds is the largest cost per item of a launch that a CPU tiles.
	MaxTiledItemNanoseconds float64
	// TileItemCount is the target number of items in one step of a CPU tile.
	TileItemCount int
	// CacheBytes is the working set size that a CPU tile must not exceed.
	CacheBytes int
	// MinTileSize is the smallest extent of a CPU tile along each axis.
	MinTileSize grid.Point
}

// Optimiser is a device that can fuse or tile queued launches.
type Optimiser interface {
	// Optimise is called before the first Submit. Missed optimisations are written to log at debug level.
	Optimise(options Optimisations, log zerolog.Logger)
}

// OptimisationCounters counts the launches that ran in a fused kernel, in a temporal
// tiling, and in a graph. A device exposes its counters by embedding this type.
type OptimisationCounters struct{ Fused, Tiled, Graphed atomic.Int64 }

func (c *OptimisationCounters) getCounters() *OptimisationCounters { return c }

// SumCounters sums the counters of devices. It is safe to call while they run.
func SumCounters(devices []Device) (fused, tiled, graphed int64) {
	for _, device := range devices {
		if owner, ok := device.(interface{ getCounters() *OptimisationCounters }); ok {
			counters := owner.getCounters()
			fused += counters.Fused.Load()
			tiled += counters.Tiled.Load()
			graphed += counters.Graphed.Load()
		}
	}
	return fused, tiled, graphed
}
