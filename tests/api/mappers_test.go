package api

import (
	"slices"
	"sync"
	"testing"

	"github.com/skein/skein"
	"github.com/skein/skein/collective"
	"github.com/skein/skein/internal/testenv"
	"github.com/skein/skein/mapping"
)

type gather struct{ Out, In, From vector }

func (k gather) Run(i int) {
	k.Out.Set(i, k.In.At(k.From.At(i))) // @gather
}

func TestRangeMapperLimitsTransfersAndIsEnforced(t *testing.T) {
	const n = 9000
	haloAndFirstElement := skein.MapFunc(func(chunk skein.Range1) []skein.Range1 {
		return []skein.Range1{skein.Span(chunk.Lo-1, chunk.Hi), skein.Span(0, 1)}
	})
	program := func(lastIndex int) func(*skein.Queue) error {
		return func(q *skein.Queue) error {
			sourceIndices := make([]int, n)
			for i := 1; i < n; i += 2 {
				sourceIndices[i] = i - 1
			}
			sourceIndices[n-1] = lastIndex
			k := gather{skein.NewBuffer1[int](q, n), skein.NewBuffer1[int](q, n), skein.Buffer1From(q, sourceIndices)}
			q.For1(k.In.Range(), count{k.In})
			q.For1(k.In.Range(), k, k.In.Read(haloAndFirstElement))
			if err := q.Wait(); err != nil {
				return err
			}
			if sent := q.Stats().SentBytes; sent > 64 {
				t.Errorf("rank %d sent %d bytes", q.Rank(), sent)
			}
			actual, err := k.Out.Fence().Wait()
			if !slices.Equal(actual, sourceIndices) {
				t.Error("the result is wrong")
			}
			return err
		}
	}
	testenv.EachBackend(t, func(t *testing.T, _ testenv.Backend) {
		runProgram(t, program(0), skein.WithRanks(3))
		expectError(t, skein.Run(program(7), skein.WithRanks(3)), findMarkedLine(t, "gather"),
			"outside the region that its range mapper")
	})
}

func TestWriteMapperSplitsScatter(t *testing.T) {
	testenv.EachBackend(t, func(t *testing.T, _ testenv.Backend) {
		for targetIndices, fault := range map[[6]int]string{
			{1, 0, 3, 2, 5, 4}: "",
			{1, 2, 3, 0, 5, 4}: "outside the region",
		} {
			err := skein.Run(func(q *skein.Queue) error {
				out := skein.NewBuffer1[int](q, 6)
				q.For1(out.Range(), scatter{out, skein.Buffer1From(q, targetIndices[:])}, skein.NoCollisions(),
					out.Write(skein.OneToOne()), skein.Granularity(2))
				actual, err := out.Fence().Wait()
				if err == nil && (!slices.Equal(actual, targetIndices[:]) || q.Stats().KernelLaunches != 1) {
					t.Errorf("got %v, with %+v", actual, q.Stats())
				}
				return err
			}, skein.WithRanks(3))
			if fault != "" {
				expectError(t, err, fault)
			} else if err != nil {
				t.Error(err)
			}
		}
	})
}

func TestMapperAndHintRegions(t *testing.T) {
	span, rect := skein.Span, skein.Rect
	for _, c := range []struct {
		hints         []skein.Hint
		mapper        skein.Mapper
		chunks        int
		chunk, window skein.Range2 // of the last chunk
	}{
		{nil, skein.OneToOne(), 4, rect(span(6, 12), span(6, 12)), rect(span(6, 12), span(6, 12))},
		{nil, skein.Neighbourhood(1, 2), 4, rect(span(6, 12), span(6, 12)), rect(span(5, 12), span(4, 12))},
		{nil, skein.AxisNeighbourhood(1, 1), 4, rect(span(6, 12), span(6, 12)), rect(span(5, 12), span(5, 12))},
		{[]skein.Hint{skein.Split1D()}, skein.Slice(0), 4, rect(span(9, 12), span(0, 12)),
			rect(span(0, 12), span(0, 12))},
		{[]skein.Hint{skein.SplitAxes(1), skein.Granularity(1, 5)}, skein.Slice(0), 3, rect(span(0, 12), span(10, 12)),
			rect(span(0, 12), span(10, 12))},
		{[]skein.Hint{skein.Split2D(), skein.Oversubscribe(2)}, skein.All(), 8, rect(span(9, 12), span(6, 12)),
			rect(span(0, 12), span(0, 12))},
		{[]skein.Hint{skein.Unsplit()}, skein.Fixed(rect(span(1, 2), span(3, 4))), 1, rect(span(0, 12), span(0, 12)),
			rect(span(1, 2), span(3, 4))},
	} {
		var windows sync.Map
		runProgram(t, func(q *skein.Queue) error {
			m := skein.NewBuffer2[int](q, 12, 12)
			in := m.Read(c.mapper)
			q.Host2(m.Range(), func(t *skein.Task, chunk skein.Range2) error {
				windows.Store(chunk, in.In(t).Range())
				return nil
			}, append(slices.Clip(c.hints), in)...)
			return nil
		}, skein.WithRanks(4))
		chunks := 0
		windows.Range(func(_, _ any) bool { chunks++; return true })
		if actual, _ := windows.Load(c.chunk); actual != c.window || chunks != c.chunks {
			t.Errorf("of %d chunks, %v has %v; want %d and %v", chunks, c.chunk, actual, c.chunks, c.window)
		}
	}
}

func TestInvalidMappersHintsAndFences(t *testing.T) {
	doNothing := func(*skein.Task, skein.Range1) error { return nil }
	submitWithHint := func(hint func(vector) skein.Hint) func(*skein.Queue, vector) {
		return func(q *skein.Queue, v vector) { q.Host1(v.Range(), doNothing, hint(v)) }
	}
	submitWithReadMapper := func(m skein.Mapper) func(*skein.Queue, vector) {
		return submitWithHint(func(v vector) skein.Hint { return v.Read(m) })
	}
	for expected, misuse := range map[string]func(*skein.Queue, vector){
		`the mapper of buffer "v" reaches [5,99)`: submitWithReadMapper(skein.Fixed(skein.Span(5, 99))),
		"a distance from 0 for each of 1 axes":    submitWithReadMapper(skein.Neighbourhood(1, 1)),
		"slices along axis 1":                     submitWithReadMapper(skein.Slice(1)),
		"is a zero value; use one":                submitWithReadMapper(skein.Mapper{}),
		"must map 1 dimensions to 1": submitWithReadMapper(
			skein.MapFunc(func(skein.Range2) []skein.Range1 { return nil })),
		"is not made of its regions": func(q *skein.Queue, v vector) {
			first := skein.MapFunc(func(c skein.Range1) []skein.Range1 {
				return []skein.Range1{skein.Span(c.Lo, c.Lo+1)}
			})
			q.Host1(v.Range(), doNothing, v.Read(first), skein.Oversubscribe(2))
		},
		"give two chunks the same element": submitWithHint(func(v vector) skein.Hint {
			return v.Write(skein.MapFunc(func(skein.Range1) []skein.Range1 { return []skein.Range1{skein.Span(0, 1)} }))
		}),
		"has overlapping write regions": func(q *skein.Queue, v vector) {
			q.Collective(func(*skein.Task, *collective.Comm) error { return nil }, v.Write(skein.All()))
		},
		"only for collective tasks": submitWithReadMapper(skein.RankSplit()),
		"is in no field": func(q *skein.Queue, v vector) {
			q.For1(v.Range(), count{skein.NewBuffer1[int](q, 10)}, v.Read(skein.All()))
		},
		"has no axis 1":   submitWithHint(func(vector) skein.Hint { return skein.Split2D() }),
		"a positive size": submitWithHint(func(vector) skein.Hint { return skein.Granularity(0) }),
		"from 1 to 256":   submitWithHint(func(vector) skein.Hint { return skein.Oversubscribe(0) }),
		"there is no rank 2": func(q *skein.Queue, _ vector) {
			q.HostOn(2, func(*skein.Task) error { return nil })
		},
		"there is no rank 5":     func(_ *skein.Queue, v vector) { v.Fence(skein.ToRank(5)) },
		"reaches outside":        func(_ *skein.Queue, v vector) { v.Fence(skein.Within(skein.Span(5, 11))) },
		"a []int of 10 elements": func(_ *skein.Queue, v vector) { v.Fence(skein.Into(make([]int32, 10))) },
		"as many in its output":  func(q *skein.Queue, v vector) { skein.PrefixSum(q, skein.NewBuffer1[int](q, 9), v) },
		"start the program with mpirun": func(q *skein.Queue, _ vector) {
			q.Collective(func(_ *skein.Task, c *collective.Comm) error { _, err := c.MPI(); return err })
		},
	} {
		expectError(t, skein.Run(func(q *skein.Queue) error {
			misuse(q, skein.NewBuffer1[int](q, 10).Named("v"))
			return nil
		}, skein.WithRanks(2)), expected, "mappers_test.go:")
	}
}

func TestSplit3DSplitsEveryAxis(t *testing.T) {
	runProgram(t, func(q *skein.Queue) error {
		side := skein.Span(0, 8)
		q.Host3(skein.Box(side, side, side), func(_ *skein.Task, chunk skein.Range3) error {
			if chunk.Z.Len() != 4 || chunk.Y.Len() != 4 || chunk.X.Len() != 4 {
				t.Errorf("rank %d has %v", q.Rank(), chunk)
			}
			return nil
		}, skein.Split3D())
		return nil
	}, skein.WithRanks(8))
}

func TestOverlappingHostTaskWritesAreRejected(t *testing.T) {
	type hints = []skein.Hint
	span, rect := skein.Span, skein.Rect
	for name, c := range map[string]struct {
		mapper              skein.Mapper
		hints               hints
		rowCount, rankCount int
		overlaps            bool
	}{
		"All":                     {skein.All(), nil, 6, 3, true},
		"Fixed":                   {skein.Fixed(rect(span(0, 1), span(0, 1))), nil, 6, 3, true},
		"Neighbourhood":           {skein.Neighbourhood(1, 1), nil, 6, 3, true},
		"AxisNeighbourhood":       {skein.AxisNeighbourhood(1, 1), nil, 6, 3, true},
		"Slice of the split axis": {skein.Slice(0), hints{skein.Split1D()}, 6, 3, true},
		"oversubscribed":          {skein.All(), hints{skein.Oversubscribe(2)}, 6, 1, true},
		"one rank":                {skein.All(), nil, 6, 1, false},
		"unsplit":                 {skein.All(), hints{skein.Unsplit()}, 6, 3, false},
		"one granule":             {skein.All(), hints{skein.Granularity(6, 6)}, 6, 3, false},
		"empty region":            {skein.Fixed(rect(span(0, 0), span(0, 0))), nil, 6, 3, false},
		"Slice":                   {skein.Slice(1), nil, 6, 3, false},
		"Slice of one row":        {skein.Slice(1), nil, 1, 3, false},
		"halo along one axis":     {skein.Neighbourhood(1, 0), nil, 6, 3, false},
	} {
		for _, submit := range []func(*skein.Queue, skein.Range2, func(*skein.Task, skein.Range2) error, ...skein.Hint){
			(*skein.Queue).Host2, (*skein.Queue).Native2,
		} {
			err := skein.Run(func(q *skein.Queue) error {
				m := skein.NewBuffer2[int](q, c.rowCount, 6)
				out := m.Write(c.mapper)
				submit(q, m.Range(), func(t *skein.Task, _ skein.Range2) error {
					w := out.In(t)
					for y := w.Range().Y.Lo; y < w.Range().Y.Hi; y++ {
						for x := range w.Row(y) {
							w.Row(y)[x]++
						}
					}
					return nil
				}, append(hints{out}, c.hints...)...)
				actual, err := m.Fence().Wait()
				if err == nil && name != "empty region" && !slices.Equal(actual, slices.Repeat([]int{1}, len(actual))) {
					t.Errorf("%s: the buffer has %v, expected ones", name, actual)
				}
				return err
			}, skein.WithRanks(c.rankCount), skein.WithLogLevel("off"))
			if c.overlaps {
				expectError(t, err, "give two chunks the same element", "mappers_test.go:")
			} else if err != nil {
				t.Errorf("%s: %v", name, err)
			}
		}
	}
}

// rankWeights gives rank i the weight i.
type rankWeights struct{ mapping.Default }

func (rankWeights) SliceOverRanks(task mapping.Task) (slicing mapping.Slicing) {
	for rank := range task.Ranks {
		slicing.Weights = append(slicing.Weights, float64(rank))
	}
	return slicing
}

type numberCells struct{ Out skein.Buffer3[int] }

func (k numberCells) Run(z, y, x int) { k.Out.Set(z, y, x, z*10000+y*100+x) }

func TestRankSplitMatchesKernelPartition(t *testing.T) {
	side := skein.Span(0, 12)
	cube := skein.Box(side, side, side)
	wedge := skein.Where3(cube, func(z, y, _ int) bool { return z > 1 && y < z })
	for _, rankCount := range []int{2, 6, 8, 13} {
		for _, mapper := range []mapping.Mapper{mapping.Default{}, rankWeights{}} {
			runProgram(t, func(q *skein.Queue) error {
				dense, compact := skein.NewBuffer3[int](q, 12, 12, 12), skein.NewCompact3[int](q, wedge)
				q.For3(cube, numberCells{dense})
				q.Over3(wedge, numberCells{compact})
				if err := q.Wait(); err != nil {
					return err
				}
				target := skein.NewBuffer3[int](q, 12, 12, 12)
				denseIn := dense.Read(skein.RankSplit())
				compactIn := compact.Read(skein.RankSplit())
				out := target.Overwrite(skein.RankSplit())
				sentBefore := q.Stats().SentBytes
				q.Collective(func(task *skein.Task, _ *collective.Comm) error {
					r := out.In(task).Range()
					for z := r.Z.Lo; z < r.Z.Hi; z++ {
						for y := r.Y.Lo; y < r.Y.Hi; y++ {
							for x := r.X.Lo; x < r.X.Hi; x++ {
								out.In(task).Set(z, y, x, denseIn.In(task).At(z, y, x))
							}
						}
					}
					return nil
				}, denseIn, compactIn, out)
				if err := q.Wait(); err != nil {
					return err
				}
				if sent := q.Stats().SentBytes - sentBefore; sent > 64 {
					t.Errorf("%T: rank %d of %d sent %d bytes", mapper, q.Rank(), rankCount, sent)
				}
				expected, _ := dense.Fence().Wait()
				actual, err := target.Fence().Wait()
				if !slices.Equal(actual, expected) {
					t.Errorf("%T on %d ranks: the copy differs", mapper, rankCount)
				}
				return err
			}, skein.WithRanks(rankCount), skein.WithDevices("go"), skein.WithMapper(mapper))
		}
	}
}
