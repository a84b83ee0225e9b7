package irregular

import (
	"slices"
	"testing"

	"github.com/skein/skein"
)

func computePrefixSums(weights []int) []int {
	prefix := []int{0}
	for _, w := range weights {
		prefix = append(prefix, prefix[len(prefix)-1]+w)
	}
	return prefix
}

type differences struct{ Out, In vector }

func (k differences) Run(i int) { k.Out.Set(i, k.In.At(i+1)-k.In.At(i)) }

func TestRanksGetEqualWeight(t *testing.T) {
	ramp := make([]int, 4000)
	huge := slices.Repeat([]int{1}, 100)
	for i := range ramp {
		ramp[i] = i
	}
	huge[40] = 1 << 50
	for name, weights := range map[string][]int{
		"ramp":         ramp,
		"one huge row": huge,
		"two rows":     {5, 5},
		"no weight":    make([]int, 10),
	} {
		for _, ranks := range []int{2, 5} {
			prefix := computePrefixSums(weights)
			loads := make([]int, ranks)
			runProgram(t, func(q *skein.Queue) error {
				in := newDistributedBuffer(q, prefix)
				out := skein.NewBuffer1[int](q, len(weights))
				q.Host1(out.Range(), func(_ *skein.Task, chunk skein.Range1) error {
					loads[q.Rank()] = prefix[chunk.Hi] - prefix[chunk.Lo]
					return nil
				}, skein.WeightedBy(in))
				q.For1(out.Range(), differences{out, in}, skein.WeightedBy(in))
				return checkElements(t, out.Fence(), weights)
			}, skein.WithRanks(ranks), skein.WithDevices("go,go,go"))
			total := prefix[len(weights)]
			if slices.Max(loads) > total/ranks+slices.Max(weights) || computePrefixSums(loads)[ranks] != total {
				t.Errorf("%s: rank loads are %v of a total of %d", name, loads, total)
			}
		}
	}
}

func TestChangedWeightsUpdateSplit(t *testing.T) {
	runProgram(t, func(q *skein.Queue) error {
		prefix := skein.NewBuffer1[int](q, 5)
		for _, weights := range [][]int{{9, 3, 3, 3}, {3, 3, 3, 9}} {
			out := prefix.Overwrite(skein.All())
			q.HostOn(1, func(task *skein.Task) error {
				copy(out.In(task).Row(), computePrefixSums(weights))
				return nil
			}, out)
			q.Host1(skein.Span(0, 4), func(_ *skein.Task, chunk skein.Range1) error {
				if load := computePrefixSums(weights[chunk.Lo:chunk.Hi])[chunk.Len()]; load != 9 {
					t.Errorf("weights %v: chunk %v does not have load 9", weights, chunk)
				}
				return nil
			}, skein.WeightedBy(prefix))
		}
		return nil
	}, skein.WithRanks(2))
}

func TestInvalidWeightsAreRejected(t *testing.T) {
	for expected, prefix := range map[string][]int{
		"never falls":                     {0, 4, 2, 6, 8},
		"one for each index and one more": {0, 1, 2, 3},
	} {
		expectError(t, skein.Run(func(q *skein.Queue) error {
			doNothing := func(*skein.Task, skein.Range1) error { return nil }
			q.Host1(skein.Span(0, 4), doNothing, skein.WeightedBy(newDistributedBuffer(q, prefix))) // @weighted
			return nil
		}, skein.WithRanks(2)), expected, "@weighted")
	}
}
