// Package shapes defines six task graph topologies, and measures the time that one rank takes to schedule them.
package shapes

import (
	"embed"
	"io"
	"slices"
	"time"

	"github.com/skein/skein"
)

//go:embed *.go
var source embed.FS

func init() { skein.RegisterSource(source) }

// Measure returns the scheduling time per task in microseconds, as the median of rounds dry runs.
func (w Workload) Measure(nodeCount, deviceCount, rounds int, options ...skein.Option) (float64, error) {
	options = append(options, skein.WithDryRun(0, nodeCount), skein.WithLogOutput(io.Discard),
		skein.WithDevices(slices.Repeat([]string{"cpu"}, deviceCount)...))
	times := make([]float64, max(rounds, 1))
	for i := range times {
		err := skein.Run(func(q *skein.Queue) error {
			startTime := time.Now()
			taskCount := w.submit(q, nodeCount)
			q.Flush()
			times[i] = time.Since(startTime).Seconds() * 1e6 / float64(taskCount)
			return nil
		}, options...)
		if err != nil {
			return 0, err
		}
	}
	slices.Sort(times)
	return times[len(times)/2], nil
}
