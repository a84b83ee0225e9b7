package main

import (
	"encoding/xml"
	"math"
	"os"
	"regexp"
	"testing"

	backend "github.com/skein/skein/backend/cuda"
	"github.com/skein/skein/csrc/cuda"
	"github.com/skein/skein/internal/testenv"
)

func TestGPUBaselinesCompile(t *testing.T) {
	compiler, err := cuda.OpenNVRTC(testenv.NVRTC(t), 12060, 90)
	if err != nil {
		t.Fatal(err)
	}
	for _, source := range []string{gpuSource, sparseCUDA} {
		if _, err := compiler.Compile(source, 90, backend.ListCompilerOptions(false)); err != nil {
			t.Error(err)
		}
	}
}

func TestResultComparisonSkipsOnlyNoResult(t *testing.T) {
	for pair, expected := range map[[2]string]bool{
		{"1.000001", "1"}: true,
		{noResult, "1"}:   true,
		{"1.001", "1"}:    false,
		{"NaN", "1"}:      false,
		{"NaN", "NaN"}:    false,
	} {
		if areResultsEqual(pair[0], pair[1]) != expected {
			t.Errorf("areResultsEqual%q is %t", pair, !expected)
		}
	}
}

func TestCPUBaselinesMatchSkeinAndAreReported(t *testing.T) {
	benchmarks := testenv.Build(t, ".")
	directory := t.TempDir()
	table := testenv.Output(t, testenv.Command(t, nil, benchmarks, "-rounds", "1", "-benchstat", directory+"/times",
		"-plot", directory+"/plot.svg",
		"-run", "^cpu (wave 64|wave 500|triad 100000|dot 100000|product 200|matmul 208)$"))
	times, _ := os.ReadFile(directory + "/times")
	svgText, _ := os.ReadFile(directory + "/plot.svg")
	var svg struct {
		Rectangles []struct{} `xml:"rect"`
	}
	const rows = 6
	if err := xml.Unmarshal(svgText, &svg); err != nil || len(svg.Rectangles) != 1+rows {
		t.Errorf("the plot has %d rectangles: %v", len(svg.Rectangles), err)
	}
	lines := regexp.MustCompile(`(?m)^BenchmarkSuite/row=\S+/by=\S+ 1 [\d.]+ ns/op$`).FindAll(times, -1)
	if len(lines) != 2*rows {
		t.Errorf("unexpected benchstat input:\n%s", times)
	}
	if !regexp.MustCompile(`cpu wave 64 .* 1×, (met|missed)`).MatchString(table) {
		t.Errorf("the table has no target status:\n%s", table)
	}
}

// With a fixed overhead, throughput is half of its peak where the work takes as long as the overhead.
func TestMETGIsTwiceFixedOverhead(t *testing.T) {
	const overhead = 3.0
	var seconds []float64
	for work := 4096.0; work > 0.1; work /= 2 {
		seconds = append(seconds, work+overhead)
	}
	if actual := computeMETG(seconds); math.Abs(actual/(2*overhead)-1) > 0.05 {
		t.Errorf("METG is %g, expected twice the overhead", actual)
	}
}
