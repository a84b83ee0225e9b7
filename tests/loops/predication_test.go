package loops

import (
	"embed"
	"fmt"
	"testing"

	"github.com/skein/skein"
	"github.com/skein/skein/internal/testenv"
)

//go:embed predication_test.go
var predicationSource embed.FS

func init() { skein.RegisterSource(predicationSource) }

// dataBoundedLoops has loops with data-dependent bounds. In some, the bounds checks can be folded into the loop limit;
// the others are similar, but must keep their checks.
type dataBoundedLoops struct {
	Bounds           skein.Buffer1[int32]
	Short, Long, Out skein.Buffer1[int]
}

func decrement(end *int) int {
	*end--
	return *end
}

func (k dataBoundedLoops) Run(int) {
	lo, hi, sum := int(k.Bounds.At(0)), int(k.Bounds.At(1)), 0
	switch k.Bounds.At(2) {
	case 0:
		for j := k.Bounds.At(0); j < k.Bounds.At(1); j++ {
			sum += k.Long.At(int(j)) * k.Short.At(int(j))
		}
	case 1:
		for ; lo < hi; lo++ {
			if sum += k.Long.At(lo); lo == 4 {
				break
			} else if lo > 2 {
				continue
			}
			sum += k.Short.At(lo)
		}
	case 2:
		for j := lo; j < hi; j++ {
			sum += k.Short.At(j)
			hi--
		}
	case 3:
		for j := lo; j < decrement(&hi); j++ {
			sum += k.Short.At(j)
		}
	case 4:
		for j := lo; j < hi; j++ {
			at := j
			at /= 2
			sum += k.Short.At(at)
		}
	case 5:
		for j := range hi {
			sum += k.Long.At(j)
			sum += 100 / (lo - j)
			sum += k.Short.At(j)
		}
	default:
		for j := lo; j < hi; j++ {
			sum += k.Short.At(j)
			j++
		}
	}
	k.Out.Set(0, 100*sum+10*lo+hi)
}

func TestDataDependentLoopBoundsMatchGo(t *testing.T) {
	runWithBounds := func(bounds []int32, options ...skein.Option) string {
		var out []int
		err := skein.Run(func(q *skein.Queue) (err error) {
			k := dataBoundedLoops{
				skein.Buffer1From(q, bounds),
				skein.Buffer1From(q, []int{2, 3, 5}),
				skein.Buffer1From(q, []int{7, 11, 13, 17, 19}),
				skein.NewBuffer1[int](q, 1),
			}
			q.For1(k.Out.Range(), k)
			out, err = k.Out.Fence().Wait()
			return err
		}, options...)
		return fmt.Sprint(out, err)
	}
	testenv.EachBackend(t, func(t *testing.T, b testenv.Backend) {
		for kind := int32(0); kind < 7 && b != testenv.Go; kind++ {
			for _, span := range [][2]int32{{0, 3}, {1, 4}, {0, 6}, {3, 9}, {5, 9}, {-1, 2}, {9, 9}, {-2, -5}} {
				bounds := []int32{span[0], span[1], kind}
				actual := runWithBounds(bounds)
				expected := runWithBounds(bounds, skein.WithDevices("go"))
				if actual != expected {
					t.Errorf("bounds %v: result is %s, expected %s", bounds, actual, expected)
				}
			}
		}
	})
}
