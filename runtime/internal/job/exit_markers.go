package job

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/skein/skein/internal/cache"
)

// exitMarkers is the empty files JOB.PHASE.RANK that record the abnormal exits of one job's ranks.
// They are in the cache directory, which a cluster's nodes usually share. A job that ends normally creates none.
type exitMarkers struct {
	directory, jobDigest string
	rank                 int
	// notBefore excludes the markers of earlier jobs with the same ID.
	notBefore time.Time
}

// exitPhase says whether a rank exited before or after MPI had started.
type exitPhase string

const startupPhase, runPhase exitPhase = "startup", "run"

const (
	// maxLaunchSkew bounds how much later than a peer's exit a process may start, and still notice that exit.
	maxLaunchSkew = 10 * time.Minute
	// confirmationDelay lets a rank retract its marker, or remove that of an earlier job.
	confirmationDelay = 3 * time.Second
	markerLifetime    = 24 * time.Hour
)

// openExitMarkers returns nil if jobID is empty, or no cache directory is writable.
// It runs before any options of Run are known, and so reads SKEIN_CACHE_DIR itself.
func openExitMarkers(jobID string, rank int) *exitMarkers {
	if jobID == "" {
		return nil
	}
	for _, root := range []string{strings.TrimSpace(os.Getenv("SKEIN_CACHE_DIR")), ""} {
		parent, err := cache.New(root).EnsureDirectory()
		directory := filepath.Join(parent, "exits")
		if err != nil || os.MkdirAll(directory, 0o700) != nil || unix.Access(directory, unix.W_OK) != nil {
			continue
		}
		m := &exitMarkers{directory, fmt.Sprintf("%.12x", sha256.Sum256([]byte(jobID))), rank, time.Now().Add(-maxLaunchSkew)}
		m.removeStale()
		return m
	}
	return nil
}

// getPath returns the path of this rank's marker.
func (m *exitMarkers) getPath(phase exitPhase) string {
	return filepath.Join(m.directory, fmt.Sprintf("%s.%s.%d", m.jobDigest, phase, m.rank))
}

func (m *exitMarkers) getClaimPath() string {
	return filepath.Join(m.directory, m.jobDigest+".reported")
}

// removeStale removes what an earlier job with the same ID left for this rank. Rank 0 also removes some expired
// markers.
func (m *exitMarkers) removeStale() {
	_, _ = os.Remove(m.getPath(startupPhase)), os.Remove(m.getPath(runPhase))
	if m.rank != 0 {
		return
	}
	_ = os.Remove(m.getClaimPath())
	directory, err := os.Open(m.directory)
	if err != nil {
		return
	}
	defer directory.Close()
	const maxFileCount = 256
	files, _ := directory.Readdir(maxFileCount)
	for _, file := range files {
		if time.Since(file.ModTime()) > markerLifetime {
			_ = os.Remove(filepath.Join(m.directory, file.Name()))
		}
	}
}

// claimReport returns true on only one rank of the job, or on all if the directory has become unwritable.
func (m *exitMarkers) claimReport() bool {
	file, err := os.OpenFile(m.getClaimPath(), os.O_CREATE|os.O_EXCL|os.O_WRONLY, 0o600)
	if err == nil {
		_ = file.Close()
	}
	return !errors.Is(err, fs.ErrExist)
}

// listExits returns the time at which each other rank with a marker exited, in nanoseconds.
// It opens the directory, which makes an NFS client revalidate its cached entries.
func (m *exitMarkers) listExits(phase exitPhase) map[int]int64 {
	exitTimes := map[int]int64{}
	entries, _ := os.ReadDir(m.directory)
	for _, entry := range entries {
		suffix, matches := strings.CutPrefix(entry.Name(), m.jobDigest+"."+string(phase)+".")
		if rank, err := strconv.Atoi(suffix); matches && err == nil && rank != m.rank {
			if info, err := entry.Info(); err == nil && info.ModTime().After(m.notBefore) {
				exitTimes[rank] = info.ModTime().UnixNano()
			}
		}
	}
	return exitTimes
}

// waitForExit returns the lowest rank whose marker has lasted for confirmationDelay, or false once ctx has ended.
// The interval grows with rankCount, so that a whole job polls the file system about 10 times a second at most.
func (m *exitMarkers) waitForExit(ctx context.Context, phase exitPhase, rankCount int) (rank int, found bool) {
	interval := max(time.Second, time.Duration(rankCount)*100*time.Millisecond)
	for delay := rand.N(interval); Sleep(ctx, delay); delay = interval {
		before := m.listExits(phase)
		if len(before) == 0 || !Sleep(ctx, confirmationDelay) {
			continue
		}
		for peer, exitTime := range m.listExits(phase) {
			if before[peer] == exitTime && (!found || peer < rank) {
				rank, found = peer, true
			}
		}
		if found {
			return rank, ctx.Err() == nil
		}
	}
	return 0, false
}
