package api

import (
	"fmt"
	"strings"
	"testing"

	"github.com/skein/skein"
	"github.com/skein/skein/internal/testenv"
)

func runAndCaptureLog(t *testing.T, program func(*skein.Queue) error, options ...skein.Option) string {
	t.Helper()
	var log strings.Builder
	runProgram(t, program, append(options, skein.WithLogOutput(&log))...)
	return log.String()
}

func sumFirst100Indices(q *skein.Queue) error {
	v := skein.NewBuffer1[int](q, 100)
	q.For1(v.Range(), count{v})
	sum, err := computeSum(q, v)
	if err == nil && sum != 4950 {
		err = fmt.Errorf("the sum is %d", sum)
	}
	return err
}

func TestInvalidSettingsReportExpectedFormat(t *testing.T) {
	for _, c := range [][3]string{
		{"SKEIN_DEVICES", "gpu", "cpu, go, cuda"}, {"SKEIN_DEVICES", "cpu,", "comma-separated"},
		{"SKEIN_DEVICES", "cuda:-1", "cuda:INDEX"},
		{"SKEIN_THREADS", "0", "from 1 to"}, {"SKEIN_RANKS", "two", "whole number"},
		{"SKEIN_LOG_LEVEL", "loud", "debug, info"},
	} {
		t.Run(c[0], func(t *testing.T) {
			t.Setenv(c[0], c[1])
			expectError(t, skein.Run(sumFirst100Indices), c[0], c[1], c[2])
		})
	}
	t.Setenv("SKEIN_CUDA_DRIVER", "/no/such/libcuda.so")
	expectError(t, skein.Run(sumFirst100Indices, skein.WithDevices("cuda"), skein.WithRanks(2)),
		"SKEIN_DEVICES asks for cuda", "use cpu")
}

func TestLogIsEmptyByDefaultAndIncludesRank(t *testing.T) {
	if log := runAndCaptureLog(t, sumFirst100Indices, skein.WithRanks(2)); log != "" {
		t.Errorf("by default, the log is %q", log)
	}
	log := runAndCaptureLog(t, sumFirst100Indices, skein.WithRanks(2), skein.WithLogLevel("INFO"))
	if !strings.Contains(log, "rank=1") {
		t.Errorf("the log is %q", log)
	}
	t.Setenv("SKEIN_DEVICE", "go")
	if log := runAndCaptureLog(t, sumFirst100Indices); !strings.Contains(log, "did you mean SKEIN_DEVICES?") {
		t.Errorf("the log is %q", log)
	}
}

func TestMissingCompilerFallsBackToCacheOrGo(t *testing.T) {
	warm, cold := skein.WithCacheDir(t.TempDir()), skein.WithCacheDir(t.TempDir())
	runProgram(t, sumFirst100Indices, warm)
	t.Setenv("PATH", "")
	if log := runAndCaptureLog(t, sumFirst100Indices, warm); log != "" {
		t.Errorf("with a warm cache, the log is %q", log)
	}
	if log := runAndCaptureLog(t, sumFirst100Indices, cold); strings.Count(log, "run as Go") != 1 {
		t.Errorf("with a cold cache, the log is %q", log)
	}
}

func TestGPUsAreDistributedOverRanks(t *testing.T) {
	testenv.MockCUDA.Use(t)
	t.Setenv("SKEIN_DEVICES", "")
	for rankCount, expected := range map[int][]string{1: {"01"}, 2: {"0", "1"}, 4: {"0", "0", "1", "1"}} {
		runProgram(t, func(q *skein.Queue) error {
			actual := strings.NewReplacer("cuda:", "", " (mock)", "").Replace(strings.Join(q.Devices(), ""))
			if actual != expected[q.Rank()] {
				t.Errorf("rank %d of %d has %v", q.Rank(), rankCount, q.Devices())
			}
			return sumFirst100Indices(q)
		}, skein.WithRanks(rankCount))
	}
	expectError(t, skein.Run(sumFirst100Indices, skein.WithDevices("cuda:2")), "last GPU is cuda:1")
}
