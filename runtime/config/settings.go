// Package config parses and validates the SKEIN_* variables and the options of a run.
package config

import (
	"errors"
	"io"
	"os"
	"time"

	"github.com/rs/zerolog"
	"golang.org/x/term"

	"github.com/skein/skein/internal/cache"
	"github.com/skein/skein/internal/comm/local"
	"github.com/skein/skein/internal/comm/mpi"
	"github.com/skein/skein/mapping"
	"github.com/skein/skein/runtime/metrics"
	"github.com/skein/skein/scheduler"
	"github.com/skein/skein/scheduler/task"
)

// Settings holds every value that a variable or an option can change. docs/settings.md defines them.
type Settings struct {
	// Devices is the text of SKEIN_DEVICES, which package devices parses. It is empty for the default.
	Devices                string
	RankCount, ThreadCount int
	Pinning                Pinning
	Horizons               task.Horizons
	Lookahead              scheduler.Lookahead
	Fusion, Tiling, Replay bool

	// MemoryCap and HostMemoryLimit are in bytes, and 0 for the default.
	MemoryCap, HostMemoryLimit int64
	Memory                     mapping.Memory
	DeviceWeights              []DeviceWeight
	GPUAwareMPI                GPUAwareMode
	MPIThreadLevel             mpi.ThreadLevel

	DryRunRankCount, DryRunRank, DryRunDeviceCount int

	LogLevel zerolog.Level
	// StallTimeout is 0 if stalls are not reported.
	StallTimeout                                       time.Duration
	ProfileKernels, PrintGraphs                        bool
	GraphDirectory, TraceFile, MetricsFile, RecordFile string
	MetricsAddress                                     metrics.Address

	CacheDirectory, BridgeDirectory                 string
	CCompiler, CPUTarget, MPICompiler, SYCLCompiler string
	NVRTCPath, CUDADriverPath                       string

	// Only options set the remaining fields.
	LogOutput io.Writer
	Delay     local.Delay
	Collector *metrics.Collector
	Mapper    mapping.Mapper
	Selector  mapping.Selector
}

// Option changes the settings, or returns an error for an invalid value.
type Option func(*Settings) error

// Read applies the environment to the defaults, and then the options. The error lists every invalid value.
func Read(options ...Option) (*Settings, error) {
	s := &Settings{
		RankCount:      1,
		Horizons:       task.Horizons{Step: 16, Width: 64},
		Fusion:         true,
		Tiling:         true,
		Replay:         true,
		LogLevel:       zerolog.WarnLevel,
		LogOutput:      os.Stderr,
		StallTimeout:   time.Minute,
		CCompiler:      "cc",
		CUDADriverPath: "libcuda.so.1",
	}
	errs := s.readEnvironment()
	for _, option := range options {
		errs = append(errs, option(s))
	}
	if !s.IsDryRun() {
		s.DryRunRank = 0
	}
	return s, errors.Join(errs...)
}

// IsDryRun reports whether the run builds its graphs without executing them.
func (s *Settings) IsDryRun() bool { return s.DryRunRankCount > 0 }

// Cache returns the cache of compiled code.
func (s *Settings) Cache() cache.Cache { return cache.New(s.CacheDirectory) }

// NewLogger returns a logger that labels each line with rank.
func (s *Settings) NewLogger(rank int) zerolog.Logger {
	file, isFile := s.LogOutput.(*os.File)
	isTerminal := isFile && term.IsTerminal(int(file.Fd()))
	console := zerolog.ConsoleWriter{Out: s.LogOutput, TimeFormat: "15:04:05", NoColor: !isTerminal}
	return zerolog.New(console).Level(s.LogLevel).With().Timestamp().Int("rank", rank).Logger()
}
