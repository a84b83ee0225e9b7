package metrics

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"github.com/rs/zerolog"

	"github.com/skein/skein/internal/comm"
)

// Address is where metrics are served. The zero value disables the server.
type Address struct {
	host string
	port int
}

// ParseAddress accepts PORT, for the loopback interface, or HOST:PORT.
func ParseAddress(text string) (address Address, isValid bool) {
	host, port, err := net.SplitHostPort(text)
	if err != nil {
		port = text
	}
	number, err := strconv.ParseUint(port, 10, 16)
	return Address{cmp.Or(host, "127.0.0.1"), int(number)}, err == nil
}

// Publisher publishes the metrics of one rank to a collector, an HTTP server and a file, each of which is optional.
type Publisher struct {
	Topology  comm.Topology
	GetStats  func() Stats
	Collector *Collector
	Address   Address
	Path      string

	server  http.Server
	serving sync.WaitGroup
}

// Start registers the rank with the collector, and starts the server. Stop must be called even after an error.
func (p *Publisher) Start(log zerolog.Logger) error {
	if p.Collector != nil {
		for rank := range p.Collector.sources.Range {
			if rank.(int) >= p.Topology.Ranks {
				p.Collector.sources.Delete(rank)
			}
		}
		p.Collector.sources.Store(p.Topology.Rank, p.GetStats)
	}
	if p.Address == (Address{}) {
		return nil
	}
	port := p.Address.port
	if port != 0 {
		port += p.Topology.HostRank
	}
	listener, err := net.Listen("tcp", net.JoinHostPort(p.Address.host, strconv.Itoa(port)))
	if err != nil {
		return fmt.Errorf("serving metrics: %w; give another port in SKEIN_METRICS_ADDRESS", err)
	}
	log.Info().Msgf("metrics are at http://%s/metrics", listener.Addr())
	p.server.ReadHeaderTimeout = 10 * time.Second
	p.server.Handler = promhttp.HandlerFor(p.newRegistry(), promhttp.HandlerOpts{})
	p.serving.Go(func() { _ = p.server.Serve(listener) })
	return nil
}

// Stop closes the server, leaves the final values with the collector, and writes the file.
func (p *Publisher) Stop() error {
	err := p.server.Close()
	p.serving.Wait()
	if p.Collector != nil {
		final := p.GetStats()
		p.Collector.sources.Store(p.Topology.Rank, func() Stats { return final })
	}
	return errors.Join(err, p.WriteFile())
}

// WriteFile writes the current values to Path, unless that is empty.
func (p *Publisher) WriteFile() error {
	if p.Path == "" {
		return nil
	}
	return errors.Join(os.MkdirAll(filepath.Dir(p.Path), 0o777), prometheus.WriteToTextfile(p.Path, p.newRegistry()))
}

// newRegistry returns a registry with the metrics of this rank only.
func (p *Publisher) newRegistry() *prometheus.Registry {
	collector := &Collector{omitsRankLabel: true}
	collector.sources.Store(p.Topology.Rank, p.GetStats)
	registry := prometheus.NewRegistry()
	registry.MustRegister(collector)
	return registry
}
