package config

import (
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/agnivade/levenshtein"
	"github.com/rs/zerolog"

	"github.com/skein/skein/internal/comm/mpi"
	"github.com/skein/skein/mapping"
	"github.com/skein/skein/runtime/metrics"
	"github.com/skein/skein/scheduler"
)

// variable is an environment variable that is bound to a field of one Settings.
type variable struct {
	name string
	// syntax describes the valid values in error messages.
	syntax string
	assign func(value string) (isValid bool)
}

func (s *Settings) listVariables() []variable {
	return []variable{
		bindText("SKEIN_DEVICES", "a comma-separated list of devices", &s.Devices),
		bind("SKEIN_DEVICE_WEIGHTS", deviceWeightSyntax, &s.DeviceWeights, parseDeviceWeights),
		bindEnum("SKEIN_MEMORY", "device or zero-copy", &s.Memory, memoryKinds),
		bind("SKEIN_MEMORY_CAP", byteCountSyntax, &s.MemoryCap, parseByteCount),
		bind("SKEIN_HOST_MEMORY_LIMIT", byteCountSyntax, &s.HostMemoryLimit, parseByteCount),
		bind("SKEIN_GPU_AWARE_MPI", "auto, on or off", &s.GPUAwareMPI, parseGPUAwareMode),
		bindBool("SKEIN_MPI", new(bool)), // only validated here; IsMPIDisabled reads it
		bind("SKEIN_MPI_THREAD_LEVEL", "auto, serialized or multiple", &s.MPIThreadLevel, mpi.ParseThreadLevel),
		bindInt("SKEIN_RANKS", 1, 1024, &s.RankCount),
		bindInt("SKEIN_THREADS", 1, 4096, &s.ThreadCount),
		bindInt("SKEIN_HORIZON_STEP", 1, 1024, &s.Horizons.Step),
		bindInt("SKEIN_HORIZON_MAX_PARALLELISM", 1, 1024, &s.Horizons.Width),
		bindEnum("SKEIN_LOOKAHEAD", "none, auto or infinite", &s.Lookahead, lookaheadModes),
		bindEnum("SKEIN_LOG_LEVEL", "trace, debug, info, warn, error or off", &s.LogLevel, logLevels),
		bind("SKEIN_THREAD_PINNING", pinningSyntax, &s.Pinning, parsePinning),
		bind("SKEIN_STALL_REPORT", "a time such as 90s or 10m, or off", &s.StallTimeout, parseTimeout),
		bindBool("SKEIN_FUSION", &s.Fusion),
		bindBool("SKEIN_TILING", &s.Tiling),
		bindBool("SKEIN_REPLAY", &s.Replay),
		bindBool("SKEIN_PROFILE_KERNEL", &s.ProfileKernels),
		bindInt("SKEIN_DRY_RUN_NODES", 0, 1<<24, &s.DryRunRankCount),
		bindInt("SKEIN_DRY_RUN_RANK", 0, 1<<24, &s.DryRunRank),
		bindInt("SKEIN_DRY_RUN_DEVICES", 1, 63, &s.DryRunDeviceCount),
		bindBool("SKEIN_PRINT_GRAPHS", &s.PrintGraphs),
		bindText("SKEIN_GRAPH_DIR", "a directory", &s.GraphDirectory),
		bindText("SKEIN_TRACE", "a file", &s.TraceFile),
		bindText("SKEIN_METRICS_FILE", "a file", &s.MetricsFile),
		bind("SKEIN_METRICS_ADDRESS", "a port, or HOST:PORT", &s.MetricsAddress, metrics.ParseAddress),
		bindText("SKEIN_RECORD_FILE", "a file", &s.RecordFile),
		bindText("SKEIN_CPU_TARGET", "a name for the C compiler's -march", &s.CPUTarget),
		bindText("SKEIN_CACHE_DIR", "a directory", &s.CacheDirectory),
		bindText("SKEIN_CC", "a C compiler, with any flags", &s.CCompiler),
		bindText("SKEIN_MPICC", "an MPI's C compiler", &s.MPICompiler),
		bindText("SKEIN_SYCL_CXX", "a SYCL compiler, with any flags", &s.SYCLCompiler),
		bindText("SKEIN_BRIDGE_DIR", "a directory", &s.BridgeDirectory),
		bindText("SKEIN_NVRTC", "the path of libnvrtc.so", &s.NVRTCPath),
		bindText("SKEIN_CUDA_DRIVER", "the path of libcuda.so", &s.CUDADriverPath),
	}
}

var memoryKinds = map[string]mapping.Memory{"device": mapping.DeviceMemory, "zero-copy": mapping.ZeroCopy}

var lookaheadModes = map[string]scheduler.Lookahead{
	"none": scheduler.None, "auto": scheduler.Auto, "infinite": scheduler.Infinite,
}

var logLevels = map[string]zerolog.Level{
	"trace": zerolog.TraceLevel, "debug": zerolog.DebugLevel, "info": zerolog.InfoLevel,
	"warn": zerolog.WarnLevel, "error": zerolog.ErrorLevel, "off": zerolog.Disabled,
	"err": zerolog.ErrorLevel, "critical": zerolog.FatalLevel,
}

var booleans = map[string]bool{
	"on": true, "true": true, "yes": true, "1": true,
	"off": false, "false": false, "no": false, "0": false,
}

// celeritySuffixes lists the variables that are also read with Celerity's prefix, so that its job scripts work.
var celeritySuffixes = []string{
	"LOG_LEVEL", "DRY_RUN_NODES", "PRINT_GRAPHS", "HORIZON_STEP", "HORIZON_MAX_PARALLELISM",
	"LOOKAHEAD", "THREAD_PINNING", "PROFILE_KERNEL",
}

func bind[T any](name, syntax string, field *T, parse func(string) (T, bool)) variable {
	return variable{name, syntax, func(value string) (isValid bool) {
		*field, isValid = parse(value)
		return isValid
	}}
}

func bindEnum[T any](name, syntax string, field *T, values map[string]T) variable {
	return bind(name, syntax, field, func(text string) (T, bool) {
		value, found := values[strings.ToLower(text)]
		return value, found
	})
}

func bindBool(name string, field *bool) variable { return bindEnum(name, "on or off", field, booleans) }

func bindInt(name string, minimum, maximum int, field *int) variable {
	syntax := fmt.Sprintf("a whole number from %d to %d", minimum, maximum)
	return bind(name, syntax, field, func(text string) (int, bool) {
		value, err := strconv.Atoi(text)
		return value, err == nil && minimum <= value && value <= maximum
	})
}

func bindText(name, syntax string, field *string) variable {
	return bind(name, syntax, field, func(text string) (string, bool) { return text, text != "" })
}

func parseTimeout(text string) (time.Duration, bool) {
	timeout, err := time.ParseDuration(text)
	return timeout, err == nil && timeout >= time.Millisecond || strings.EqualFold(text, "off")
}

// set assigns value. The error refers to the variable as displayName.
func (v variable) set(displayName, value string) error {
	if !v.assign(strings.TrimSpace(value)) {
		return fmt.Errorf("%s is %q, but takes %s", displayName, value, v.syntax)
	}
	return nil
}

// Set returns an option with the effect of the variable name set to value.
func Set(name, value string) Option {
	return func(s *Settings) error {
		variables := s.listVariables()
		index := slices.IndexFunc(variables, func(v variable) bool { return v.name == name })
		return variables[index].set(name, value)
	}
}

func (s *Settings) readEnvironment() (errs []error) {
	for _, v := range s.listVariables() {
		name := v.name
		suffix := strings.TrimPrefix(name, "SKEIN_")
		if os.Getenv(name) == "" && slices.Contains(celeritySuffixes, suffix) {
			name = "CELERITY_" + suffix
		}
		if value := os.Getenv(name); strings.TrimSpace(value) != "" {
			errs = append(errs, v.set(name, value))
		}
	}
	return errs
}

// IsMPIDisabled reports whether SKEIN_MPI is off. It is needed before the options of a run are known.
func IsMPIDisabled() bool {
	isOn, isBoolean := booleans[strings.ToLower(strings.TrimSpace(os.Getenv("SKEIN_MPI")))]
	return isBoolean && !isOn
}

// WarnOfUnknownVariables logs each SKEIN_* variable that is not a setting, with the most similar valid name.
func WarnOfUnknownVariables(log zerolog.Logger) {
	for _, entry := range os.Environ() {
		name, _, _ := strings.Cut(entry, "=")
		upperName := strings.ToUpper(name)
		if !strings.HasPrefix(upperName, "SKEIN_") {
			continue
		}
		nearest := slices.MinFunc(new(Settings).listVariables(), func(a, b variable) int {
			return levenshtein.ComputeDistance(upperName, a.name) - levenshtein.ComputeDistance(upperName, b.name)
		})
		if nearest.name != name {
			log.Warn().Msgf("%s is not a setting, and has no effect; did you mean %s?", name, nearest.name)
		}
	}
}
