package access_test

import (
	"embed"
	"slices"
	"testing"

	"github.com/skein/skein"
)

//go:embed budget_test.go
var budgetSource embed.FS

func init() { skein.RegisterSource(budgetSource) }

// manyGuards has 64 nested conditions with a quotient each, whose exact analysis exceeds the budget.
type manyGuards struct {
	Output, Input skein.Buffer1[int]
	Divisors      [2][32]int
}

func (k manyGuards) Run(i int) {
	for j := range 32 {
		if i%k.Divisors[0][j] == 0 {
			k.Output.Set(i, k.Input.At(i/2))
			return
		}
	}
	for j := range 32 {
		if i%k.Divisors[1][j] == 0 {
			k.Output.Set(i, k.Input.At(i/2)+j)
			return
		}
	}
}

type identity struct{ Output skein.Buffer1[int] }

func (k identity) Run(i int) { k.Output.Set(i, i) }

func TestRegionsAreSoundWhenBudgetIsExhausted(t *testing.T) {
	const itemCount = 1 << 14
	var divisors [2][32]int
	for j := range 64 {
		divisors[j/32][j%32] = 101 + 2*j
	}
	expected := make([]int, itemCount)
	for i := range expected {
		expected[i] = i
		isDivisor := func(divisor int) bool { return i%divisor == 0 }
		j := slices.IndexFunc(slices.Concat(divisors[0][:], divisors[1][:]), isDivisor)
		if j >= 0 {
			expected[i] = i/2 + max(j-32, 0)
		}
	}
	// The go device checks every access against the regions.
	err := skein.Run(func(q *skein.Queue) error {
		k := manyGuards{skein.NewBuffer1[int](q, itemCount), skein.NewBuffer1[int](q, itemCount), divisors}
		q.For1(k.Input.Range(), identity{k.Input})
		q.For1(k.Output.Range(), identity{k.Output})
		q.For1(k.Output.Range(), k)
		actual, err := k.Output.Fence().Wait()
		if err == nil && !slices.Equal(actual, expected) {
			t.Error("the output differs from Go's")
		}
		return err
	}, skein.WithRanks(2), skein.WithDevices("go"))
	if err != nil {
		t.Fatal(err)
	}
}
