// Package testhook lets tests override values that have no public setting.
package testhook

import (
	"math"
	"sync/atomic"
	"time"

	"github.com/skein/skein/backend"
	"github.com/skein/skein/internal/grid"
)

var thresholds atomic.Pointer[backend.Thresholds]

// MinimalThresholds fuses and tiles launches that are too small and too few for that to be profitable.
var MinimalThresholds = backend.Thresholds{
	CompileSynchronously:    true,
	MinTiledItemCount:       1,
	IgnoreAutotuning:        true,
	MinTiledDuration:        time.Nanosecond,
	MaxTiledItemNanoseconds: math.MaxFloat64,
	TileItemCount:           64,
	CacheBytes:              32 << 10,
	MinTileSize:             grid.Point{4, 4, 32},
}

// SetThresholds applies override to the devices that are opened afterwards.
func SetThresholds(override backend.Thresholds) { thresholds.Store(&override) }

// GetThresholds returns the value of the last SetThresholds, or else the zero value, which selects the defaults.
func GetThresholds() backend.Thresholds {
	if override := thresholds.Load(); override != nil {
		return *override
	}
	return backend.Thresholds{}
}
