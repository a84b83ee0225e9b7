package main

import (
	"errors"
	"fmt"
	"log"
	"runtime"
	"sync"
	"time"
	"unsafe"
)

// These cases stream a triad through a device whose memory limit is one sixth of its three vectors. Two vectors are
// uploaded and one is downloaded; the link baseline times only those transfers.
func init() {
	roles["host link"] = timeHostLink
	roles["gpu link"] = timeGPULink
	registerCases(func(s *suite) error {
		add := func(prefix, devices string, size, repeats int, link implementation) {
			s.addCase(prefix, "triad", size, repeats,
				s.newSkeinImplementation("", devices, fmt.Sprint("SKEIN_MEMORY_CAP=", 2*size)), link,
				s.newSkeinImplementation("zero-copy", devices, "SKEIN_MEMORY=zero-copy", "SKEIN_FUSION=off",
					"SKEIN_TILING=off"))
		}
		add("streamed cpu", "cpu", 1<<25, 10,
			implementation{"plain copies of as many bytes", s.newRoleCommand("", "host link")})
		if _, err := openDriver(); err != nil {
			log.Printf("skipping streaming on a GPU: %v", err)
		} else {
			add("streamed gpu", "cuda:0", 1<<28, 10,
				implementation{"pinned copies of as many bytes", s.newRoleCommand("", "gpu link")})
		}
		return nil
	})
}

// timeHostLink times all cores copying two vectors into a cache-sized block, and one vector out of it.
func timeHostLink(_ string, size, repeats int) error {
	const blockLength = 64 << 10
	a := make([]float32, size)
	b := make([]float32, size)
	c := make([]float32, size)
	for i := range size {
		b[i], c[i] = 1, 2
	}
	var startTime time.Time
	for _, count := range []int{warmUpCount, repeats} {
		startTime = time.Now()
		var cores sync.WaitGroup
		for core := range runtime.NumCPU() {
			cores.Go(func() {
				cached := make([]float32, blockLength)
				end := (core + 1) * size / runtime.NumCPU()
				for range count {
					for i := core * size / runtime.NumCPU(); i < end; i += blockLength {
						copy(cached, b[i:end])
						copy(cached, c[i:end])
						copy(a[i:end], cached)
					}
				}
			})
		}
		cores.Wait()
	}
	_, err := fmt.Println(time.Since(startTime).Seconds()/float64(repeats), noResult)
	return err
}

// timeGPULink times the upload of two vectors from pinned memory, concurrent with the download of one. Its resources
// are released at process exit.
func timeGPULink(_ string, size, repeats int) error {
	g, err := newGPURunner()
	if err != nil {
		return err
	}
	bytes := 4 * size
	downloadStream, streamErr := g.NewStream()
	host, hostErr := g.AllocPinned(3 * bytes)
	g.err = errors.Join(streamErr, hostErr)
	device := g.allocate(3 * bytes)
	// The upload has twice as many bytes as the download, so it completes last.
	seconds := g.measureSeconds(repeats, func() {
		if g.err == nil {
			g.err = g.Copy(downloadStream, host, device, bytes)
		}
		g.copy(unsafe.Add(device, bytes), unsafe.Add(host, bytes), 2*bytes)
	})
	if g.err == nil {
		fmt.Println(seconds, noResult)
	}
	return g.err
}
