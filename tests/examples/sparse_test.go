package examples

import (
	"flag"
	"fmt"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/skein/skein/internal/testenv"
)

var thorough = flag.Bool("thorough", false,
	"run CG for S, W and A on 1 to 4 ranks, and Cora for ten seeds in each setting")

// runAndParseMetric runs command, and returns the number on the output line that starts with name.
func runAndParseMetric(t *testing.T, command *exec.Cmd, name string) float64 {
	t.Helper()
	output := testenv.Output(t, command)
	line := regexp.MustCompile(`(?m)^` + name + ` (\S+)$`).FindStringSubmatch(output)
	if line == nil {
		t.Fatalf("%v printed no %s: %s", command, name, output)
	}
	value, err := strconv.ParseFloat(line[1], 64)
	if err != nil {
		t.Fatal(err)
	}
	return value
}

func expectMetric(t *testing.T, command *exec.Cmd, name string, expected float64) {
	t.Helper()
	if actual := runAndParseMetric(t, command, name); !(math.Abs(actual-expected) <= 1e-10*math.Abs(expected)) {
		t.Errorf("%v gave the %s %v, want %v", command, name, actual, expected)
	}
}

func TestCGMatchesPublishedValues(t *testing.T) {
	cg := testenv.Build(t, testenv.GetExamplePath("cg"))
	zetas := map[string]float64{"S": 8.5971775078648, "W": 10.362595087124, "A": 17.130235054029}
	testenv.EachBackend(t, func(t *testing.T, b testenv.Backend) {
		expectVerified(t, testenv.Command(t, b.Variables(2, 2), cg))
	})
	testenv.EachMPI(t, func(t *testing.T, m testenv.MPI) {
		defaultCases := map[testenv.MPI]string{testenv.OpenMPI: "A1 W2 S4", testenv.MPICH: "S3"}[m]
		for class, zeta := range zetas {
			for rankCount := 1; rankCount <= 4; rankCount++ {
				if *thorough || strings.Contains(defaultCases, fmt.Sprint(class, rankCount)) {
					expectMetric(t, m.Launch(t, rankCount, nil, cg, "-class", class), "zeta", zeta)
				}
			}
		}
	})
	testenv.Output(t, testenv.Command(t, []string{"SKEIN_DRY_RUN_NODES=5"}, cg))
}

func TestSpMVSumsOfMatrixMarketFiles(t *testing.T) {
	spmv, matrixPath := testenv.Build(t, testenv.GetExamplePath("spmv")), filepath.Join(t.TempDir(), "skew.mtx")
	err := os.WriteFile(matrixPath,
		[]byte("%%MatrixMarket matrix coordinate real skew-symmetric\n3 3 2\n2 1 5\n3 1 0.25\n"), 0o600)
	if err != nil {
		t.Fatal(err)
	}
	testenv.EachBackend(t, func(t *testing.T, b testenv.Backend) {
		expectMetric(t, testenv.Command(t, b.Variables(2, 2), spmv, matrixPath), "sum", 5*(1-2)+0.25*(1-3))
	})
	for name, sum := range map[string]float64{"494_bus": 2195.60284809891, "jagmesh7": 4237233, "lpi_galenet": 59} {
		t.Run(name, func(t *testing.T) {
			path := testenv.GetDatasetPath(t, "mtx/"+name+".mtx")
			expectMetric(t, testenv.Command(t, nil, spmv, path), "sum", sum)
			expectMetric(t, testenv.OpenMPI.Launch(t, 3, nil, spmv, path), "sum", sum)
		})
	}
}

func TestPageRankFromFile(t *testing.T) {
	// Pages 1 and 3 link to page 2, which has no outgoing link: a zero entry is not a link.
	path := filepath.Join(t.TempDir(), "web.mtx")
	err := os.WriteFile(path, []byte("%%MatrixMarket matrix coordinate integer general\n3 3 3\n1 2 7\n3 2 1\n2 1 0\n"),
		0o600)
	if err != nil {
		t.Fatal(err)
	}
	expectMetric(t, testenv.OpenMPI.Launch(t, 2, nil, testenv.Build(t, testenv.GetExamplePath("pagerank")), "-damping", "0.5",
		path), "page 2 rank", 0.5)
}

func TestGCNReachesTargetAccuracy(t *testing.T) {
	gcn := testenv.Build(t, testenv.GetExamplePath("gcn"))
	testenv.Output(t, testenv.Command(t, []string{"SKEIN_DRY_RUN_NODES=5"}, gcn, "-epochs", "2"))
	// A random classifier has an accuracy of 1/8.
	accuracy := runAndParseMetric(t, testenv.Command(t, nil, gcn, "-nodes", "3000"), "test accuracy")
	if accuracy < 0.8 {
		t.Errorf("the accuracy on a generated graph is %v", accuracy)
	}

	t.Run("Cora", func(t *testing.T) {
		cora := testenv.GetDatasetPath(t, "cora")
		train := func(rankCount, seedCount int, settings ...string) {
			var mean float64
			for seed := 1; seed <= seedCount; seed++ {
				arguments := []string{gcn, "-data", cora, "-seed", fmt.Sprint(seed)}
				command := testenv.Command(t, settings, arguments...)
				if rankCount > 1 {
					command = testenv.OpenMPI.Launch(t, rankCount, settings, arguments...)
				}
				accuracy := runAndParseMetric(t, command, "test accuracy")
				mean += accuracy / float64(seedCount)
				if accuracy < 0.79 {
					t.Errorf("seed %d reaches %v on %d ranks with %v", seed, accuracy, rankCount, settings)
				}
			}
			t.Logf("%d ranks, %v: mean %.4f of %d", rankCount, settings, mean, seedCount)
			if seedCount == 10 && mean < 0.805 {
				t.Error("the mean is too low")
			}
		}
		// readMetric returns a metric of rank 0 from the last run with metricsVariable set.
		file := filepath.Join(t.TempDir(), "metrics")
		metricsVariable, readMetric := "SKEIN_METRICS_FILE="+file+"{rank}", func(name string) float64 {
			return runAndParseMetric(t, exec.Command("cat", file+"0"), name)
		}
		seedCount := map[bool]int{false: 1, true: 10}[*thorough]
		for rankCount, baselineSeedCount := range map[int]int{1: 10, 3: seedCount} {
			train(rankCount, baselineSeedCount, metricsVariable)
			memoryCapVariable := fmt.Sprint("SKEIN_MEMORY_CAP=", int(readMetric("skein_allocated_bytes_peak"))/2)
			train(rankCount, seedCount, "SKEIN_MEMORY=zero-copy")
			train(rankCount, seedCount, metricsVariable, memoryCapVariable)
			if readMetric("skein_evictions_total") == 0 {
				t.Errorf("nothing was evicted with %s", memoryCapVariable)
			}
		}
	})
}
