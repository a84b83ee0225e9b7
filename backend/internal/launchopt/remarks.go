package launchopt

import (
	"github.com/rs/zerolog"

	"github.com/skein/skein/internal/kernel"
)

// Optimisation is the name of an optimisation in log messages.
type Optimisation string

// The optimisations that log remarks.
const (
	Fusion         Optimisation = "fusion"
	TemporalTiling Optimisation = "temporal tiling"
	GraphCapture   Optimisation = "graph capture"
)

// RejectReason explains why a launch cannot extend a sequence. It is empty if the launch is accepted.
type RejectReason string

const (
	irregularAccess  RejectReason = "the kernel has indirect, atomic or sparse accesses"
	dynamicBuffer    RejectReason = "the kernel selects a buffer at run time"
	tooManyArguments RejectReason = "the combined kernel arguments exceed the size limit"
	aliasedArrays    RejectReason = "two allocations of the sequence overlap in memory"
	distanceTooLarge RejectReason = "the accumulated dependence distance exceeds the tile size"
)

// Remarks logs missed optimisations at debug level, once for each reason and pair of kernels.
type Remarks struct {
	Log    zerolog.Logger
	logged map[remark]bool
}

type remark struct {
	first, rejected *kernel.Kernel
	optimisation    Optimisation
	reason          RejectReason
}

// LogMissed logs why optimisation did not add rejected to the sequence that starts with first.
func (r *Remarks) LogMissed(optimisation Optimisation, first, rejected *kernel.Launch, reason RejectReason) {
	if reason == "" || r.Log.GetLevel() > zerolog.DebugLevel {
		return
	}
	key := remark{first.Variant.Kernel, rejected.Variant.Kernel, optimisation, reason}
	if r.logged[key] {
		return
	}
	if r.logged == nil {
		r.logged = map[remark]bool{}
	}
	r.logged[key] = true
	r.Log.Debug().Msgf("%s rejected: kernel=%s sequence_start=%s: %s",
		optimisation, key.rejected.Name, key.first.Name, reason)
}
