package irregular

import (
	"errors"
	"fmt"
	"slices"
	"testing"

	"github.com/skein/skein"
)

type field = skein.Buffer3[float32]

func newShell(n int, thickness float64) skein.Space[skein.Range3] {
	all := skein.Span(0, n)
	outer := float64(n) / 2
	return skein.Where3(skein.Box(all, all, all), func(z, y, x int) bool {
		dz := float64(z) + 0.5 - outer
		dy := float64(y) + 0.5 - outer
		dx := float64(x) + 0.5 - outer
		square := dz*dz + dy*dy + dx*dx
		return square < outer*outer && square >= (outer-thickness)*(outer-thickness)
	})
}

func forEachPoint(s skein.Space[skein.Range3], visit func(z, y, x int)) {
	for r := range s.Ranges() {
		for z := r.Z.Lo; z < r.Z.Hi; z++ {
			for y := r.Y.Lo; y < r.Y.Hi; y++ {
				for x := r.X.Lo; x < r.X.Hi; x++ {
					visit(z, y, x)
				}
			}
		}
	}
}

func computeInitialValue(z, y, x int) float32 { return float32((z*31+y*17+x*7)%23) + 1 }

type initializeField struct{ U field }

func (k initializeField) Run(z, y, x int) { k.U.Set(z, y, x, computeInitialValue(z, y, x)) }

type diffuse struct{ Next, U field }

func (k diffuse) Run(z, y, x int) {
	// The accesses share one line, because a test expects that line in the error of any of them.
	neighbourSum := k.U.At(z-1, y, x) + k.U.At(z+1, y, x) + k.U.At(z, y-1, x) + k.U.At(z, y+1, x) + k.U.At(z, y, x-1) + k.U.At(z, y, x+1) // @diffuse
	k.Next.Set(z, y, x, 0.4*k.U.At(z, y, x)+0.1*neighbourSum)
}

type sumField struct {
	U   field
	Sum skein.Reduction[int]
}

func (k sumField) Run(z, y, x int) { k.Sum.Combine(int(k.U.At(z, y, x) * 16)) }

func computeReferenceDiffusion(n, steps int, s skein.Space[skein.Range3]) (u []float32, sum int) {
	u = make([]float32, n*n*n)
	forEachPoint(s, func(z, y, x int) { u[(z*n+y)*n+x] = computeInitialValue(z, y, x) })
	for range steps {
		next := slices.Clone(u)
		forEachPoint(s.Shrink(1), func(z, y, x int) {
			i := (z*n+y)*n + x
			next[i] = float32(0.4*u[i]) + float32(0.1*(u[i-n*n]+u[i+n*n]+u[i-n]+u[i+n]+u[i-1]+u[i+1]))
		})
		u = next
	}
	for _, v := range u {
		sum += int(v * 16)
	}
	return u, sum
}

func TestKernelAcceptsDenseAndCompactBuffers(t *testing.T) {
	const n, steps = 26, 4
	s := newShell(n, 6)
	expected, sum := computeReferenceDiffusion(n, steps, s)
	runOnAllConfigurations(t, func(t *testing.T, options ...skein.Option) {
		runProgram(t, func(q *skein.Queue) (err error) {
			kinds := []func() field{
				func() field { return skein.NewCompact3[float32](q, s) },
				func() field { return skein.NewBuffer3[float32](q, n, n, n) },
				func() field { return skein.NewCompact3[float32](q, s, skein.Padding(0.6)) },
			}
			for _, pair := range [][2]int{{0, 0}, {0, 1}, {2, 0}} {
				u := kinds[pair[0]]()
				next := kinds[pair[1]]()
				total := skein.NewScalar[int](q)
				q.Over3(s, initializeField{u})
				q.Over3(s, initializeField{next})
				for range steps {
					q.Over3(s.Shrink(1), diffuse{next, u})
					u, next = next, u
				}
				q.Over3(s, sumField{u, skein.Sum(total)})
				if actual, err := total.Fence().Wait(); err == nil && actual != sum {
					t.Errorf("the sum is %d, expected %d", actual, sum)
				}
				err = errors.Join(err, checkElements(t, u.Fence(), expected))
			}
			return err
		}, options...)
	})
}

type plane = skein.Buffer2[int]

func isInRing(y, x int) bool {
	return (y-20)*(y-20)+(x-20)*(x-20) >= 90 && (x+y)%11 != 3 && y >= 0 && x >= 0 && y < 41 && x < 41
}

type fillRing struct{ Out plane }

func (k fillRing) Run(y, x int) {
	if isInRing(y, x) {
		k.Out.Set(y, x, 100*y+x)
	}
}

// mixedAccesses has guarded neighbour reads, transposed reads of two fields, a dynamically selected field, and atomic
// updates.
type mixedAccesses struct {
	Out, Hits plane
	In        [2]plane
}

func (k mixedAccesses) Run(y, x int) {
	sum := k.In[0].At(x, y) + k.In[1].At(x, y) + k.In[(y+x)&1].At(y, x)
	if isInRing(y, x+2) {
		sum += k.In[0].At(y, x+2)
	}
	if isInRing(y-1, x) {
		k.Hits.Add(y-1, x, 1)
	}
	k.Hits.Add(x, y, 10)
	k.Out.Set(y, x, sum)
}

func TestCompactBoundaryAndLookupAccesses(t *testing.T) {
	const n = 41
	all := skein.Rect(skein.Span(0, n), skein.Span(0, n))
	ring := skein.Where2(all, isInRing)
	out := make([]int, n*n)
	hits := make([]int, n*n)
	for i := range out {
		if y, x := i/n, i%n; isInRing(y, x) {
			out[i] = 2*(100*x+y) + 100*y + x
			hits[i] = 10
			if isInRing(y, x+2) {
				out[i] += 100*y + x + 2
			}
			if isInRing(y+1, x) {
				hits[i]++
			}
		}
	}
	runOnAllConfigurations(t, func(t *testing.T, options ...skein.Option) {
		runProgram(t, func(q *skein.Queue) error {
			k := mixedAccesses{
				skein.NewCompact2[int](q, ring),
				skein.NewCompact2[int](q, ring),
				[2]plane{skein.NewCompact2[int](q, ring), skein.NewBuffer2[int](q, n, n)},
			}
			q.For2(all, fillRing{k.In[0]})
			q.For2(all, fillRing{k.In[1]})
			q.Over2(ring, k)
			q.Over2(skein.Space[skein.Range2]{}, k)
			part := slices.Repeat([]int{-1}, 2*n)
			return errors.Join(checkElements(t, k.Out.Fence(), out), checkElements(t, k.Hits.Fence(), hits),
				checkElements(t, k.Out.Fence(skein.Within(skein.Rect(skein.Span(20, 22), all.X)), skein.Into(part)),
					out[20*n:22*n]))
		}, options...)
	})
}

type fillIndices struct{ Out vector }

func (k fillIndices) Run(i int) { k.Out.Set(i, i) }

type sumElements struct {
	In  vector
	Sum skein.Reduction[int]
}

func (k sumElements) Run(i int) { k.Sum.Combine(k.In.At(i) - i/2) }

func TestSparseTilesShareOneLaunch(t *testing.T) {
	var tiles []skein.Range1
	expected := 0
	for i := range 5000 {
		tiles = append(tiles, skein.Span(i*i*20, i*i*20+1+i%3+i/4999*40000))
		for j := tiles[i].Lo; j < tiles[i].Hi; j++ {
			expected += j - j/2
		}
	}
	s := skein.SpaceOf(tiles...)
	runOnAllConfigurations(t, func(t *testing.T, options ...skein.Option) {
		runProgram(t, func(q *skein.Queue) error {
			v := skein.NewCompact1[int](q, s)
			total := skein.NewScalar[int](q)
			q.Over1(s, fillIndices{v})
			q.Over1(s, sumElements{v, skein.Sum(total)})
			actual, err := total.Fence().Wait()
			launches := q.Stats().KernelLaunches
			if err == nil && (actual != expected || launches > int64(4*len(q.Devices()))) {
				t.Errorf("sum is %d after %d launches, expected %d", actual, launches, expected)
			}
			return err
		}, options...)
	})
}

func TestCompactMemoryScalesWithPointCount(t *testing.T) {
	const n, ranks = 192, 3
	s := newShell(n, 3.2)
	if fraction := float64(s.Len()) / (n * n * n); fraction < 0.045 || fraction > 0.055 {
		t.Fatalf("the shell fills %v of its box", fraction)
	}
	runProgram(t, func(q *skein.Queue) error {
		u := skein.NewCompact3[float32](q, s)
		next := skein.NewCompact3[float32](q, s)
		q.Over3(s, initializeField{u})
		inside := s.Shrink(1, 0, 0).Intersection(s.Shrink(0, 1, 0)).Intersection(s.Shrink(0, 0, 1))
		q.Over3(inside, diffuse{next, u})
		q.Over3(inside, diffuse{u, next})
		u.Release()
		next.Release()
		err := q.Wait()
		stats := q.Stats()
		points := int64(2 * 4 * s.Len() / ranks)
		if stats.PeakAllocatedBytes > points*3/2 || stats.AllocatedBytes > 1024 {
			t.Errorf("rank %d peaked at %d bytes for %d bytes of elements, and retains %d", q.Rank(),
				stats.PeakAllocatedBytes, points, stats.AllocatedBytes)
		}
		return err
	}, skein.WithRanks(ranks))
}

func TestHostTasksIterateOverTiles(t *testing.T) {
	const n = 20
	s := newShell(n, 4)
	expected, _ := computeReferenceDiffusion(n, 1, s)
	for _, padding := range []float64{0, 0.5, 9} {
		runProgram(t, func(q *skein.Queue) error {
			u := skein.NewCompact3[float32](q, s, skein.Padding(padding))
			next := skein.NewCompact3[float32](q, s)
			out := u.Overwrite(skein.OneToOne())
			in := next.Read(skein.OneToOne())
			q.Host3(u.Range(), func(task *skein.Task, _ skein.Range3) error {
				for tile := range out.In(task).Tiles() {
					r := tile.Range
					forEachPoint(skein.SpaceOf(r), func(z, y, x int) {
						offset := (z-r.Z.Lo)*tile.PlaneStride + (y-r.Y.Lo)*tile.RowStride + x - r.X.Lo
						tile.Data[offset] = computeInitialValue(z, y, x)
					})
				}
				return nil
			}, out)
			q.Over3(s, initializeField{next})
			q.Over3(s.Shrink(1), diffuse{next, u})
			q.Host3(u.Range(), func(task *skein.Task, chunk skein.Range3) error {
				forEachPoint(s.Intersection(skein.SpaceOf(chunk)), func(z, y, x int) {
					if actual := in.In(task).At(z, y, x); actual != expected[(z*n+y)*n+x] {
						t.Errorf("(%d, %d, %d) is %v", z, y, x, actual)
					}
				})
				return nil
			}, in)
			return nil
		}, skein.WithRanks(4))
	}
}

func TestAccessToAbsentElementFails(t *testing.T) {
	s := newShell(20, 4)
	runOnAllConfigurations(t, func(t *testing.T, options ...skein.Option) {
		expectError(t, skein.Run(func(q *skein.Queue) error {
			// An access to a padding element is also an error.
			u := skein.NewCompact3[float32](q, s, skein.Padding(9))
			q.Over3(s.Intersection(skein.SpaceOf(u.Range()).Shrink(1)), diffuse{skein.NewCompact3[float32](q, s), u})
			return nil
		}, options...), "@diffuse", "hole")
	})
}

func TestInvalidSpacesAreRejected(t *testing.T) {
	line := skein.SpaceOf(skein.Span(0, 5), skein.Span(7, 9))
	for expected, program := range map[string]func(*skein.Queue){
		"indices start at 0": func(q *skein.Queue) { skein.NewCompact1[int](q, line.Grow(1)) },
		"one distance from 0": func(q *skein.Queue) {
			q.Over1(line.Grow(-1).Union(line), fillIndices{skein.NewBuffer1[int](q, 9)})
		},
		"up to ±2^29":       func(q *skein.Queue) { skein.NewCompact1[int](q, line.Shift(1<<40)) },
		"cannot be below 0": func(q *skein.Queue) { skein.NewCompact1[int](q, line, skein.Padding(-1)) },
		"remove the mapper": func(q *skein.Queue) {
			v := skein.NewCompact1[int](q, line)
			q.Over1(line, fillIndices{v}, v.Write(skein.OneToOne()))
		},
		"use Tiles": func(q *skein.Queue) {
			in := skein.NewCompact1[int](q, line).Read(skein.All())
			q.HostOn(0, func(task *skein.Task) error {
				return fmt.Errorf("Row unexpectedly returned %v", in.In(task).Row())
			}, in)
		},
	} {
		expectError(t, skein.Run(func(q *skein.Queue) error {
			program(q)
			return nil
		}), expected)
	}
}

func TestWhereInOneDimension(t *testing.T) {
	actual := skein.Where1(skein.Span(3, 20), func(i int) bool { return i%10 < 5 })
	expected := skein.SpaceOf(skein.Span(3, 5), skein.Span(10, 15))
	if actual.Len() != 7 || actual.Difference(expected).Len() != 0 {
		t.Errorf("Where1 returned %v, expected %v", actual, expected)
	}
}
