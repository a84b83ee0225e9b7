// Package autotune compares a candidate schedule with a baseline by timing both on a program's own launches.
package autotune

import "github.com/skein/skein/backend"

// candidateSampleCount exceeds 1 because the first run of a kernel may include loading it.
const candidateSampleCount = 2

// Trial holds one timing of the baseline, followed by those of the candidate. The zero value has no samples.
type Trial struct {
	samples      [1 + candidateSampleCount]backend.Timing
	startedCount int
}

// Result is the outcome of a Trial.
type Result uint8

const (
	// Undecided means that a sample has not completed.
	Undecided Result = iota
	// UseCandidate means that the candidate's best sample is shorter than the baseline's.
	UseCandidate
	// UseBaseline means that no sample of the candidate is shorter than the baseline's.
	UseBaseline
)

// NeedsSample reports whether StartSample may be called.
func (t *Trial) NeedsSample() bool { return t.startedCount < len(t.samples) }

// StartSample returns where to store the next timing, and whether that run must use the baseline.
func (t *Trial) StartSample() (timing *backend.Timing, isBaseline bool) {
	index := t.startedCount
	t.startedCount++
	return &t.samples[index], index == 0
}

// ComputeResult compares the samples.
func (t *Trial) ComputeResult() Result {
	result := UseBaseline
	for _, sample := range t.samples {
		if sample.EndTime.IsZero() {
			return Undecided
		}
		if sample.Duration() < t.samples[0].Duration() {
			result = UseCandidate
		}
	}
	return result
}
