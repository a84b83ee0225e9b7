package access_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/skein/skein/internal/compiler/access"
	"github.com/skein/skein/internal/compiler/indirect"
	"github.com/skein/skein/internal/compiler/lower/lowertest"
	"github.com/skein/skein/internal/grid"
	"github.com/skein/skein/scheduler/partition"
)

var line = grid.NewBoxFromSize(grid.Point{1, 1, 1000})

// newLineLaunch returns a launch over line, for rank 0 of 2, of a kernel from package lowertest.
func newLineLaunch(declarations ...access.Declaration) *access.LaunchParameters {
	return &access.LaunchParameters{
		Range: line, Arguments: make([]byte, 24), Sizes: []grid.Point{line.Max, line.Max}, Aliases: []int{0, 1},
		Declarations: declarations, Policy: partition.Policy{Ranks: 2, Devices: 1},
	}
}

func analyzeBody(t testing.TB, body string, launch *access.LaunchParameters) *access.LaunchAnalysis {
	t.Helper()
	analysis, err := access.Summarize(lowertest.MustTranslateBody(t, body)).AnalyzeLaunch(launch)
	if err != nil {
		t.Fatal(err)
	}
	return analysis
}

func TestWriteClassification(t *testing.T) {
	type classification struct{ isPrivatized, isAtomic, requiresInjectivity bool }
	for body, expected := range map[string]classification{
		`k.A.Set(i, 1)`:         {},
		`k.A.Add(i, 1)`:         {},
		`k.A.Add(i/2, 1)`:       {isPrivatized: true, isAtomic: true},
		`k.A.Add(k.B.At(i), 1)`: {isPrivatized: true, isAtomic: true},
		`k.A.Set(k.B.At(i), 1)`: {isPrivatized: true, requiresInjectivity: true},
	} {
		analysis := analyzeBody(t, body, newLineLaunch())
		actual := classification{
			isPrivatized:        analysis.Buffers[analysis.FindBuffer(0)].IsPrivatized,
			isAtomic:            analysis.Plan.AtomicMask == 1,
			requiresInjectivity: len(analysis.IndirectGroups) > 0 && analysis.IndirectGroups[0].RequiresInjectivity,
		}
		if actual != expected {
			t.Errorf("%s: classification is %+v, expected %+v", body, actual, expected)
		}
	}
}

func TestAliasedParametersRace(t *testing.T) {
	summary := access.Summarize(lowertest.MustTranslateBody(t, `k.A.Set(i, k.B.At(999-i))`))
	launch := newLineLaunch()
	launch.Aliases = []int{0, 0}
	if _, err := summary.AnalyzeLaunch(launch); err == nil || !strings.Contains(err.Error(), "same buffer") {
		t.Errorf("error is %v, expected a race through aliased parameters", err)
	}
	launch.AssumeNoRaces = true
	if _, err := summary.AnalyzeLaunch(launch); err != nil {
		t.Errorf("error with NoCollisions is %v, expected nil", err)
	}
}

func TestInspectionResultNarrowsRegions(t *testing.T) {
	const body = `_ = k.A.At(k.B.At(i))`
	launch := newLineLaunch()
	initial := analyzeBody(t, body, launch)
	denseRange := line.Slice(2, 10, 20)
	launch.InspectionResults = []*indirect.InspectionResult{{
		ID: 1, Split: initial.Split, DenseRanges: []grid.Box{denseRange, denseRange}, Chunk: initial.Chunk,
		Requirements: []indirect.RowRequirement{{Items: initial.Chunk, DenseRange: denseRange}},
	}}
	narrowed := analyzeBody(t, body, launch)
	for analysis, expected := range map[*access.LaunchAnalysis]grid.Box{initial: line, narrowed: denseRange} {
		if read, _ := analysis.ComputeRankRegions(&analysis.Buffers[analysis.FindBuffer(0)]); read.BoundingBox() != expected {
			t.Errorf("read region is %v, expected %v", read, expected)
		}
	}
}

func TestDeclaredRegionIsCheckedOnlyIfAccessMayExceedIt(t *testing.T) {
	for halo, expected := range map[int]bool{1: true, 2: false} {
		mapper := access.Mapper{Kind: access.Neighbourhood, Halo: grid.Point{2: halo}}
		launch := newLineLaunch(access.Declaration{Mode: access.Read, Mapper: mapper})
		analysis := analyzeBody(t, `_ = k.A.At(i + 2)`, launch)
		actual := analysis.Buffers[0].NeedsRegionCheck
		if actual != expected || (analysis.Plan.RegionCheckBoxCount > 0) != expected {
			t.Errorf("halo %d: region check is %t, expected %t", halo, actual, expected)
		}
	}
}

func TestOverlappingWriteMappersAreRejected(t *testing.T) {
	mapper := access.Mapper{Kind: access.Function, Func: func(grid.Box) []grid.Box { return []grid.Box{line} }}
	launch := newLineLaunch(access.Declaration{Parameter: 1, Mode: access.Write, Mapper: mapper})
	_, err := access.HostSummary.AnalyzeLaunch(launch)
	if bufferError, ok := errors.AsType[*access.BufferError](err); !ok || bufferError.Parameter != 1 {
		t.Errorf("error is %v, expected a BufferError for parameter 1", err)
	}
}

func TestFootprintOfPeriodicStencil(t *testing.T) {
	analysis := analyzeBody(t, `k.A.Set(i, k.B.At((i+999)%1000) + k.B.At((i+2)%1000))`, newLineLaunch())
	footprints, isRegular := analysis.ComputeFootprints(func(int) grid.Point { return line.Max })
	read := footprints[analysis.FindBuffer(1)].Read
	const expected = "true {-1 2} 1000"
	if actual := fmt.Sprint(isRegular, read.Offsets[2], read.Period[2]); actual != expected {
		t.Errorf("regularity, offsets and period are %s, expected %s", actual, expected)
	}
}

func TestWorkItemRaceSerializesWorkGroup(t *testing.T) {
	for index, expected := range map[string]bool{"m": true, "m / 2": false} {
		body := `var a [8]int; for m := range skein.Members1(8) { a[` + index + `] = m }`
		if actual := analyzeBody(t, body, newLineLaunch()).Plan.HasParallelWorkGroups; actual != expected {
			t.Errorf("index %s: parallel execution is %t, expected %t", index, actual, expected)
		}
	}
}
