package autotune

import (
	"testing"
	"time"

	"github.com/skein/skein/backend"
)

func TestTheBestCandidateSampleMustBeatTheBaseline(t *testing.T) {
	for durations, expected := range map[[3]time.Duration]Result{
		{10, 9, 20}:  UseCandidate,
		{10, 500, 9}: UseCandidate,
		{10, 10, 10}: UseBaseline,
		{10, 11, 12}: UseBaseline,
	} {
		var trial Trial
		for i, duration := range durations {
			if !trial.NeedsSample() {
				t.Fatalf("NeedsSample is false after %d samples", i)
			}
			timing, isBaseline := trial.StartSample()
			if result := trial.ComputeResult(); result != Undecided || isBaseline != (i == 0) {
				t.Fatalf("during sample %d: result %v, isBaseline %t", i, result, isBaseline)
			}
			now := time.Now()
			*timing = backend.Timing{StartTime: now, EndTime: now.Add(duration)}
		}
		if result := trial.ComputeResult(); result != expected || trial.NeedsSample() {
			t.Errorf("durations %v: got %v, expected %v and no more samples", durations, result, expected)
		}
	}
}
