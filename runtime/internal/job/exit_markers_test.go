package job

import (
	"errors"
	"os"
	"testing"
	"time"
)

func TestMarkersOfOtherJobsAreIgnored(t *testing.T) {
	t.Setenv("SKEIN_CACHE_DIR", t.TempDir())
	createMarker := func(jobID string, rank int, age time.Duration) string {
		path, exitTime := openExitMarkers(jobID, rank).getPath(startupPhase), time.Now().Add(-age)
		if err := errors.Join(os.WriteFile(path, nil, 0o600), os.Chtimes(path, exitTime, exitTime)); err != nil {
			t.Fatal(err)
		}
		return path
	}
	expired := createMarker("other", 5, 2*markerLifetime)
	createMarker("other", 1, 0)
	createMarker("job", 2, 2*maxLaunchSkew)
	createMarker("job", 3, 0)
	createMarker("job", 4, 0)
	openExitMarkers("job", 3) // rank 3 of a later job with the same ID

	markers := openExitMarkers("job", 0)
	if exits := markers.listExits(
		startupPhase,
	); len(exits) != 1 || exits[4] == 0 ||
		len(markers.listExits(runPhase)) != 0 {
		t.Errorf("the exits are %v, expected only that of rank 4 at startup", exits)
	}
	if _, err := os.Stat(expired); err == nil {
		t.Error("an expired marker remains")
	}
}
