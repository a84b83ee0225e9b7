package launchopt

import "time"

// BatchDelay delays a long launch while its queue is still growing, so that
// the launches that follow it can be optimised together with it.
type BatchDelay struct {
	queueLength int
	changeTime  time.Time
}

// ShouldWaitForLaunches returns true until queueLength has been constant for
// about 1% of launchDuration, the estimated run time of the first launch.
func (d *BatchDelay) ShouldWaitForLaunches(queueLength int, launchDuration time.Duration) bool {
	const (
		minLaunchDuration = 50 * time.Microsecond
		minDelay          = 3 * time.Microsecond
		maxDelay          = 100 * time.Microsecond
	)
	if launchDuration < minLaunchDuration {
		return false
	}
	if d.queueLength != queueLength {
		*d = BatchDelay{queueLength, time.Now()}
	}
	if time.Since(d.changeTime) < min(max(launchDuration/100, minDelay), maxDelay) {
		return true
	}
	d.queueLength = 0
	return false
}
