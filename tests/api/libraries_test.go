package api

import (
	"errors"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/skein/skein"
	"github.com/skein/skein/collective"
	"github.com/skein/skein/internal/testenv"
	"github.com/skein/skein/npy"
	"github.com/skein/skein/sparse"
)

var errLibrary = errors.New("the library failed")

// callLibrary is a library function whose implementation is body.
func callLibrary(q *skein.Queue, body func()) {
	defer q.SetCallSite(skein.Caller())()
	body()
}

func getCallSite() skein.CallSite { return skein.Caller() }

func TestLibraryErrorsReportCallSite(t *testing.T) {
	absent := filepath.Join(t.TempDir(), "absent", "file.npy")
	addOutside := func(_ int, row *sparse.Row[int]) { row.Add(9, 1) }
	malformed := &sparse.CSR[int]{Rows: 2, Cols: 2, Starts: []int{0}}
	type matrix = sparse.Matrix[int]
	for marker, call := range map[string]func(*skein.Queue, matrix, vector){
		"load":            func(q *skein.Queue, _ matrix, v vector) { npy.Load(q, absent, v) },                           // @load
		"load empty":      func(q *skein.Queue, _ matrix, _ vector) { npy.Load(q, absent, skein.NewBuffer1[int](q, 0)) }, // @load empty
		"save":            func(q *skein.Queue, _ matrix, v vector) { npy.Save(q, absent, v) },                           // @save
		"save zero value": func(q *skein.Queue, _ matrix, _ vector) { npy.Save(q, absent, vector{}) },                    // @save zero value
		"prefix sum":      func(q *skein.Queue, _ matrix, v vector) { skein.ExclusivePrefixSum(q, v, vector{}) },         // @prefix sum
		"generate size":   func(q *skein.Queue, _ matrix, _ vector) { _, _ = sparse.Generate(q, -1, 3, addOutside) },     // @generate size
		"generate entry":  func(q *skein.Queue, _ matrix, _ vector) { _, _ = sparse.Generate(q, 3, 3, addOutside) },      // @generate entry
		"distribute":      func(q *skein.Queue, _ matrix, _ vector) { _, _ = sparse.Distribute(q, malformed) },           // @distribute
		"multiply size":   func(q *skein.Queue, a matrix, v vector) { a.Multiply(q, v, vector{}) },                       // @multiply size
		"multiply alias":  func(q *skein.Queue, a matrix, v vector) { a.Multiply(q, v, v) },                              // @multiply alias
		"row times":       func(_ *skein.Queue, a matrix, v vector) { a.RowTimes(0, v) },                                 // @row times
	} {
		for _, rankCount := range []int{1, 3} {
			expectError(t, skein.Run(func(q *skein.Queue) error {
				a, err := sparse.Generate(q, 3, 3, func(i int, row *sparse.Row[int]) { row.Add(2-i, 1) })
				if err == nil {
					call(q, a, skein.NewBuffer1[int](q, 3))
				}
				return err
			}, skein.WithRanks(rankCount)), findMarkedLine(t, marker))
		}
	}
}

func TestSetCallSiteCoversEveryCall(t *testing.T) {
	for _, body := range []func(*skein.Queue, vector){
		func(q *skein.Queue, _ vector) { q.Fail(errLibrary) },
		func(q *skein.Queue, _ vector) { skein.NewBuffer1[int](q, -1) },
		func(_ *skein.Queue, v vector) { v.Fence(skein.ToRank(5)) },
		func(q *skein.Queue, v vector) { q.For1(skein.Span(0, 9), count{v}) },
		func(q *skein.Queue, _ vector) { q.HostOn(0, func(*skein.Task) error { return errLibrary }) },
		func(q *skein.Queue, v vector) { skein.PrefixSum(q, v, vector{}) },
		func(q *skein.Queue, v vector) {
			skein.PrefixSum(q, v, v)
			q.HostOn(0, doNothing, getCallSite())
			q.Fail(errLibrary)
		},
	} {
		expectError(t, skein.Run(func(q *skein.Queue) error {
			v := skein.NewBuffer1[int](q, 3)
			callLibrary(q, func() { body(q, v) }) // @outermost call
			return nil
		}), findMarkedLine(t, "outermost call"))
	}
}

func TestCallSiteHintOverridesErrorLocation(t *testing.T) {
	site, outside := getCallSite(), skein.Span(0, 9) // @hinted line
	for _, submit := range []func(*skein.Queue, vector){
		func(q *skein.Queue, v vector) { q.For1(outside, count{v}, site, skein.CallSite{}) },
		func(q *skein.Queue, v vector) { q.Over1(skein.SpaceOf(outside), count{v}, site) },
		func(q *skein.Queue, _ vector) { q.HostOn(0, func(*skein.Task) error { return errLibrary }, site) },
		func(q *skein.Queue, _ vector) {
			q.Host1(outside, func(*skein.Task, skein.Range1) error { return errLibrary }, site)
		},
		func(q *skein.Queue, _ vector) {
			q.Collective(func(*skein.Task, *collective.Comm) error { return errLibrary }, site)
		},
	} {
		expectError(t, skein.Run(func(q *skein.Queue) error {
			callLibrary(q, func() { submit(q, skein.NewBuffer1[int](q, 3)) })
			return nil
		}), findMarkedLine(t, "hinted line"))
	}
}

func TestFailOnOneRankKeepsEarlierResults(t *testing.T) {
	err := skein.Run(func(q *skein.Queue) error {
		v := skein.NewBuffer1[int](q, 3)
		callLibrary(q, func() { q.For1(v.Range(), count{v}) })
		if q.Rank() == 0 {
			q.Fail(nil)
		}
		earlier := v.Fence()
		if q.Rank() == 1 {
			q.Fail(errLibrary) // @fail on one rank
		}
		err := q.Wait()
		expectError(t, err, findMarkedLine(t, "fail on one rank"), errLibrary.Error())
		if actual, err := earlier.Wait(); err != nil || !slices.Equal(actual, []int{0, 1, 2}) {
			t.Errorf("the earlier fence gave %v, %v", actual, err)
		}
		return err
	}, skein.WithRanks(3))
	if !errors.Is(err, errLibrary) {
		t.Errorf("got %v, expected it to wrap %v", err, errLibrary)
	}
}

func TestLibrariesAndExamplesImportNoImplementationPackage(t *testing.T) {
	const module = "github.com/skein/skein"
	allowed := []string{"", "collective", "mapping", "math32", "npy", "rng", "sparse", "examples", "internal"}
	command := testenv.Command(t, nil, "go", "list", "-f", `{{.ImportPath}} {{join .Imports " "}}`,
		module+"/npy", module+"/sparse", module+"/examples/...", module+"/internal/parallelfile",
		module+"/internal/textfile")
	for line := range strings.Lines(testenv.Output(t, command)) {
		paths := strings.Fields(line)
		for _, imported := range paths[1:] {
			relative, inModule := strings.CutPrefix(imported, module)
			topDirectory, _, _ := strings.Cut(strings.TrimPrefix(relative, "/"), "/")
			if inModule && !slices.Contains(allowed, topDirectory) {
				t.Errorf("%s imports %s", paths[0], imported)
			}
		}
	}
}
