package skein

import (
	"errors"
	"io"
	"strconv"
	"strings"
	"time"

	"github.com/rs/zerolog"

	"github.com/skein/skein/internal/comm/local"
	"github.com/skein/skein/runtime/config"
	"github.com/skein/skein/runtime/metrics"
)

// Option is a setting for one [Run]. It overrides the variable that its comment names.
type Option struct{ apply config.Option }

func newIntOption(variable string, n int) Option {
	return Option{config.Set(variable, strconv.Itoa(n))}
}

// WithDevices chooses each rank's devices (SKEIN_DEVICES): "cpu", "go", "cuda" or "sycl" for the
// rank's share of its host's GPUs, "cuda:INDEX" or "sycl:INDEX". Repeats are separate devices.
func WithDevices(devices ...string) Option {
	return Option{config.Set("SKEIN_DEVICES", strings.Join(devices, ","))}
}

// WithRanks runs the program on n ranks within this process, each on its own
// goroutine (SKEIN_RANKS). It tests a program's distribution without MPI.
func WithRanks(n int) Option { return newIntOption("SKEIN_RANKS", n) }

// WithMessageDelay delays each message between the ranks of [WithRanks] by a random duration of up to maxDelay.
func WithMessageDelay(maxDelay time.Duration, seed uint64) Option {
	return Option{func(s *config.Settings) error {
		s.Delay = local.Delay{Max: maxDelay, Seed: seed}
		return nil
	}}
}

// WithThreads sets how many threads run a rank's CPU work (SKEIN_THREADS).
func WithThreads(n int) Option { return newIntOption("SKEIN_THREADS", n) }

// WithHorizonStep places a horizon whenever the critical path has grown by n
// tasks (SKEIN_HORIZON_STEP). Work runs out of order within two horizons.
func WithHorizonStep(n int) Option { return newIntOption("SKEIN_HORIZON_STEP", n) }

// WithHorizonMaxParallelism places a horizon whenever n tasks have no successor
// (SKEIN_HORIZON_MAX_PARALLELISM).
func WithHorizonMaxParallelism(n int) Option { return newIntOption("SKEIN_HORIZON_MAX_PARALLELISM", n) }

// WithLookahead sets how long tasks are buffered so that buffers are allocated once, at their final size
// (SKEIN_LOOKAHEAD): "none", "auto", or "infinite" to buffer them until a fence, [Queue.Wait] or [Queue.Flush].
func WithLookahead(mode string) Option { return Option{config.Set("SKEIN_LOOKAHEAD", mode)} }

// WithCacheDir sets the directory for compiled code (SKEIN_CACHE_DIR).
func WithCacheDir(dir string) Option { return Option{config.Set("SKEIN_CACHE_DIR", dir)} }

// WithLogLevel sets what is logged (SKEIN_LOG_LEVEL): "trace", "debug", "info",
// "warn", "error" or "off".
func WithLogLevel(level string) Option { return Option{config.Set("SKEIN_LOG_LEVEL", level)} }

// WithLogOutput sends the log to w instead of standard error. Writes do not overlap.
func WithLogOutput(w io.Writer) Option {
	return Option{func(s *config.Settings) error {
		s.LogOutput = zerolog.SyncWriter(w)
		return nil
	}}
}

// WithStallReport sets how long a rank waits without progress before it logs what
// it is waiting for (SKEIN_STALL_REPORT).
func WithStallReport(timeout time.Duration) Option {
	return Option{config.Set("SKEIN_STALL_REPORT", timeout.String())}
}

// WithThreadPinning binds each CPU worker to a core (SKEIN_THREAD_PINNING): "off",
// "auto", "from:CORE", or a list of cores such as "0,2,4".
func WithThreadPinning(cores string) Option {
	return Option{config.Set("SKEIN_THREAD_PINNING", cores)}
}

// WithKernelProfile logs each kernel's launches and time at the end (SKEIN_PROFILE_KERNEL).
func WithKernelProfile() Option { return Option{config.Set("SKEIN_PROFILE_KERNEL", "on")} }

func combineOptions(options ...Option) Option {
	return Option{func(s *config.Settings) (err error) {
		for _, o := range options {
			err = errors.Join(err, o.apply(s))
		}
		return err
	}}
}

// WithDryRun schedules the work of rank in a job of nodes ranks without executing it, and prints a summary
// (SKEIN_DRY_RUN_RANK and SKEIN_DRY_RUN_NODES).
func WithDryRun(rank, nodes int) Option {
	return combineOptions(newIntOption("SKEIN_DRY_RUN_RANK", rank), newIntOption("SKEIN_DRY_RUN_NODES", nodes))
}

// WithGraphs writes the three graphs to a directory (SKEIN_PRINT_GRAPHS and SKEIN_GRAPH_DIR).
func WithGraphs(dir string) Option {
	return combineOptions(Option{config.Set("SKEIN_PRINT_GRAPHS", "on")}, Option{config.Set("SKEIN_GRAPH_DIR", dir)})
}

// WithTrace writes a timeline of all ranks for Perfetto (SKEIN_TRACE).
func WithTrace(file string) Option { return Option{config.Set("SKEIN_TRACE", file)} }

// WithMetricsFile writes each rank's metrics at the end (SKEIN_METRICS_FILE).
func WithMetricsFile(file string) Option { return Option{config.Set("SKEIN_METRICS_FILE", file)} }

// WithMetricsAddress serves metrics on a loopback port, or at "HOST:PORT"
// (SKEIN_METRICS_ADDRESS). Additional ranks on a host use consecutive ports.
func WithMetricsAddress(address string) Option {
	return Option{config.Set("SKEIN_METRICS_ADDRESS", address)}
}

// Collector is a prometheus.Collector for an application's own registry. It has the
// metrics of the latest run that it was passed to, with the label "rank". The zero value is ready.
type Collector = metrics.Collector

// WithCollector exports the run's metrics through c.
func WithCollector(c *Collector) Option {
	return Option{func(s *config.Settings) error {
		s.Collector = c
		return nil
	}}
}
