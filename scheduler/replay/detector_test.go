package replay

import (
	"testing"

	"github.com/skein/skein/internal/grid"
)

func TestDetectorsFindPeriod(t *testing.T) {
	for _, expected := range []int{1, 3, MaxExactPeriod} {
		var detector Detector
		var exact ExactDetector
		var period, exactPeriod int
		for i := range 200 {
			period = detector.Add(grid.Digest(1).With(i % expected))
			exactPeriod, _ = exact.Add(func(distance int) bool { return distance <= i && distance%expected == 0 })
		}
		if period != expected || exactPeriod != expected {
			t.Errorf("got periods %d and %d, expected %d", period, exactPeriod, expected)
		}
		if period, _ := exact.Add(func(int) bool { return false }); period != 0 {
			t.Errorf("got period %d after a mismatch, expected 0", period)
		}
	}
}
