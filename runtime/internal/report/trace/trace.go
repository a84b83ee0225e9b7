// Package trace records a timeline in the Trace Event format, which Perfetto opens.
package trace

import (
	"encoding/json"
	"fmt"
	"sync"
	"time"
)

// MaxEvents is the maximum number of events that a rank records.
const MaxEvents = 500_000

// Event is one entry of the format. Times are microseconds.
type Event struct {
	Name     string            `json:"name"`
	Phase    string            `json:"ph"`
	Process  int               `json:"pid"`
	Thread   int               `json:"tid"`
	Time     float64           `json:"ts"`
	Duration float64           `json:"dur,omitempty"`
	Category string            `json:"cat,omitempty"`
	ID       map[string]string `json:"id2,omitempty"`
	Args     map[string]string `json:"args,omitempty"`
}

// Recorder collects the events of one rank. It is safe for concurrent use.
type Recorder struct {
	mutex       sync.Mutex
	rank        int
	start       time.Time
	events      []Event
	tracks      map[string]int
	isTruncated bool
}

// New returns a recorder whose times count from start, by the wall clock.
func New(rank int, start time.Time) *Recorder {
	// Perfetto reserves process 0.
	name := Event{
		Name:    "process_name",
		Phase:   "M",
		Process: rank + 1,
		Args:    map[string]string{"name": fmt.Sprint("rank ", rank)},
	}
	return &Recorder{rank: rank, start: start, tracks: map[string]int{}, events: []Event{name}}
}

// AddSpan adds an interval to track. If mayOverlap is set it is an async event, which viewers stack in rows.
func (r *Recorder) AddSpan(track string, mayOverlap bool, name, detail string, start, end time.Time) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	r.isTruncated = len(r.events) >= MaxEvents
	if r.isTruncated {
		return
	}
	toMicroseconds := func(d time.Duration) float64 { return float64(d) / 1e3 }
	e := Event{Name: name, Phase: "X", Process: r.rank + 1, Time: toMicroseconds(start.Sub(r.start)), Category: track}
	if detail != "" {
		e.Args = map[string]string{"detail": detail}
	}
	if mayOverlap {
		e.Phase, e.ID = "b", map[string]string{"local": fmt.Sprint(len(r.events))}
		r.events = append(r.events, e)
		e.Phase, e.Time, e.Args = "e", toMicroseconds(end.Sub(r.start)), nil
	} else {
		e.Thread, e.Duration = r.getThreadID(track), toMicroseconds(end.Sub(start))
	}
	r.events = append(r.events, e)
}

func (r *Recorder) getThreadID(track string) int {
	if r.tracks[track] == 0 {
		r.tracks[track] = (r.rank+1)*1000 + len(r.tracks)
		r.events = append(
			r.events,
			Event{
				Name:    "thread_name",
				Phase:   "M",
				Process: r.rank + 1,
				Thread:  r.tracks[track],
				Args:    map[string]string{"name": track},
			},
		)
	}
	return r.tracks[track]
}

// Events returns the recorded events, and whether later events were dropped.
func (r *Recorder) Events() (events []Event, isTruncated bool) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	return r.events, r.isTruncated
}

// EncodeFile returns a trace with the events of any ranks.
func EncodeFile(events []Event) ([]byte, error) {
	return json.Marshal(map[string][]Event{"traceEvents": events})
}
