// Package replay detects periods in a sequence of tasks, and decides which tasks have equivalent instructions.
package replay

import "github.com/skein/skein/internal/grid"

const (
	// MaxPeriod is the longest period, in tasks, that a Detector reports.
	MaxPeriod = 1024
	// windowLength is the number of consecutive keys that must repeat.
	windowLength = 32
	tableSize    = 4 * MaxPeriod
	// hashBase is the base of the polynomial rolling hash.
	hashBase grid.Digest = 0x9e3779b97f4a7c15
)

// oldestKeyFactor is hashBase to the power windowLength.
var oldestKeyFactor = func() grid.Digest {
	power := grid.Digest(1)
	for range windowLength {
		power *= hashBase
	}
	return power
}()

// Detector finds periods up to MaxPeriod in constant time per key. Hash table collisions can delay a detection, so
// ranks may get different results. The zero value is ready to use.
type Detector struct {
	// Count is the number of keys added so far.
	Count int

	keys       [windowLength]grid.Digest
	windowHash grid.Digest
	// records is a direct-mapped table with the latest occurrence of each windowHash.
	records []windowRecord
}

type windowRecord struct {
	windowHash grid.Digest
	count      int
}

// Add appends key and returns the distance to the previous occurrence of the latest window, or 0 if there is none.
func (d *Detector) Add(key grid.Digest) (period int) {
	if d.records == nil {
		d.records = make([]windowRecord, tableSize)
	}
	d.Count++
	oldest := &d.keys[d.Count%windowLength]
	d.windowHash = d.windowHash*hashBase + key - *oldest*oldestKeyFactor
	*oldest = key
	record := &d.records[d.windowHash>>32%tableSize]
	period = d.Count - record.count
	if record.windowHash != d.windowHash || period > MaxPeriod {
		period = 0
	}
	*record = windowRecord{d.windowHash, d.Count}
	return period
}

// MaxExactPeriod is the longest period that an ExactDetector reports.
const MaxExactPeriod = 16

// minRepeatCount is the minimum number of consecutive matches before an ExactDetector reports a period.
const minRepeatCount = 6

// ExactDetector finds short periods by comparing elements, so all ranks get the same result at the same element.
// The zero value is ready to use.
type ExactDetector struct {
	period int
	// matchCounts has, by period, the number of consecutive elements that equal the element one period earlier.
	matchCounts [MaxExactPeriod + 1]int
}

// Add processes the next element and returns the current period, or 0. isNew is true if the period starts at this
// element. matches reports whether the element equals the one at the given distance before it.
func (d *ExactDetector) Add(matches func(distance int) bool) (period int, isNew bool) {
	if d.period > 0 {
		if matches(d.period) {
			return d.period, false
		}
		*d = ExactDetector{}
	}
	for period := 1; period <= MaxExactPeriod; period++ {
		if !matches(period) {
			d.matchCounts[period] = 0
			continue
		}
		d.matchCounts[period]++
		if d.matchCounts[period] >= max(minRepeatCount, period) {
			d.period = period
			return period, true
		}
	}
	return 0, false
}
