package metrics

import (
	"strconv"
	"sync"

	"github.com/prometheus/client_golang/prometheus"
)

type sample struct {
	name  string
	kind  prometheus.ValueType
	value int64
	help  string
}

func listSamples(s Stats) []sample {
	return []sample{
		{"skein_sent_bytes_total", prometheus.CounterValue, s.SentBytes,
			"Bytes sent to other ranks."},
		{"skein_sent_messages_total", prometheus.CounterValue, s.SentMessages,
			"Messages sent to other ranks."},
		{"skein_kernel_launches_total", prometheus.CounterValue, s.KernelLaunches,
			"Kernel launches on this rank's devices."},
		{"skein_fused_launches_total", prometheus.CounterValue, s.FusedLaunches,
			"Launches that ran within a fused kernel."},
		{"skein_tiled_launches_total", prometheus.CounterValue, s.TiledLaunches,
			"Launches that ran within a temporal tile."},
		{"skein_graphed_launches_total", prometheus.CounterValue, s.GraphedLaunches,
			"Launches that ran within a CUDA graph."},
		{"skein_replayed_tasks_total", prometheus.CounterValue, s.ReplayedTasks,
			"Tasks whose instructions were copied from an earlier iteration of their loop."},
		{"skein_inspections_total", prometheus.CounterValue, s.Inspections,
			"Submissions for which index buffers were inspected."},
		{"skein_copies_total", prometheus.CounterValue, s.Copies,
			"Copies from one of this rank's memories to another."},
		{"skein_copied_bytes_total", prometheus.CounterValue, s.CopiedBytes,
			"Bytes copied from one of this rank's memories to another."},
		{"skein_evictions_total", prometheus.CounterValue, s.Evictions,
			"Allocations that were freed to stay under a memory cap."},
		{"skein_allocated_bytes", prometheus.GaugeValue, s.AllocatedBytes,
			"Bytes held in all of this rank's memories."},
		{"skein_allocated_bytes_peak", prometheus.GaugeValue, s.PeakAllocatedBytes,
			"The sum of the peak bytes of all memories."},
	}
}

// Collector gives Prometheus the metrics of the latest run that it was passed to.
type Collector struct {
	// omitsRankLabel is set where a file name or a port identifies the rank.
	omitsRankLabel bool
	sources        sync.Map // of rank to func() Stats
}

func (c *Collector) describeSample(s sample) *prometheus.Desc {
	if c.omitsRankLabel {
		return prometheus.NewDesc(s.name, s.help, nil, nil)
	}
	return prometheus.NewDesc(s.name, s.help, []string{"rank"}, nil)
}

// Describe implements prometheus.Collector.
func (c *Collector) Describe(out chan<- *prometheus.Desc) {
	for _, s := range listSamples(Stats{}) {
		out <- c.describeSample(s)
	}
}

// Collect implements prometheus.Collector.
func (c *Collector) Collect(out chan<- prometheus.Metric) {
	for rank, source := range c.sources.Range {
		var labels []string
		if !c.omitsRankLabel {
			labels = []string{strconv.Itoa(rank.(int))}
		}
		for _, s := range listSamples(source.(func() Stats)()) {
			out <- prometheus.MustNewConstMetric(c.describeSample(s), s.kind, float64(s.value), labels...)
		}
	}
}
