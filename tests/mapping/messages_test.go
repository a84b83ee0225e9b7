package mapping

import (
	"os"
	"testing"

	"github.com/skein/skein"
	"github.com/skein/skein/internal/comm/mpi"
	"github.com/skein/skein/internal/testenv"
	"github.com/skein/skein/mapping"
)

func TestLargeMessagesAreSegmented(t *testing.T) {
	testenv.MockCUDA.Use(t)
	const n, segmentCount = 3 << 20, 3
	oneDevicePerRank := skein.WithDeviceSelector(func(rank int, offered []mapping.Device) []mapping.Device {
		return offered[rank : rank+1]
	})
	runAndGetStats(t, func(q *skein.Queue) error {
		a := skein.NewBuffer1[int](q, n)
		b := skein.NewBuffer1[int](q, n)
		q.For1(a.Range(), fillIndices{a})
		q.For1(a.Range(), mirror{b, a})
		// The barrier in Wait sends one more message. The rank with the GPU downloads and uploads each segment.
		err := q.Wait()
		s := q.Stats()
		if err != nil || s.SentMessages != segmentCount+1 || s.Copies != int64(2*segmentCount*(1-q.Rank())) {
			t.Errorf("rank %d: %+v (%v)", q.Rank(), s, err)
		}
		return checkElements(t, b.Fence(skein.ToRank(1)), func(i int) int { return n - 1 - i })
	}, skein.WithRanks(2), skein.WithDevices("cuda:0", "cpu"), oneDevicePerRank)
}

// The mock's device memory is host memory, so an MPI that only reports CUDA support can access it.
func TestGPUAwareMPISkipsHostStaging(t *testing.T) {
	const name = "TestGPUAwareMPISkipsHostStaging"
	if _, launched := mpi.DetectLauncher(); !launched {
		testenv.MockCUDA.Use(t)
		variables := append(testenv.MockCUDA.Variables(1, 1), testenv.ClaimCUDA(t), "SKEIN_GPU_AWARE_MPI=on")
		testenv.EachMPI(t, func(t *testing.T, m testenv.MPI) { m.Relaunch(t, 4, name, variables...) })
		return
	}
	copies := func(steps int) (copies int64) {
		runAndGetStats(t, func(q *skein.Queue) error {
			err := newRollProgram(t, steps)(q)
			copies = q.Stats().Copies
			return err
		})
		return copies
	}
	err := skein.Job(func() error {
		if shortRunCopies, longRunCopies := copies(4), copies(10); shortRunCopies != longRunCopies {
			t.Errorf("6 more steps made %d more copies through the host", longRunCopies-shortRunCopies)
		}
		runAndGetStats(t, newRollProgram(t, 4), skein.WithMemoryCap(matrixSize*matrixSize/4*intBytes*2+5000))
		err := os.Setenv("SKEIN_GPU_AWARE_MPI", "off")
		if shortRunCopies, longRunCopies := copies(4), copies(10); shortRunCopies >= longRunCopies {
			t.Errorf("staged steps made %d copies, and then %d", shortRunCopies, longRunCopies)
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
}
