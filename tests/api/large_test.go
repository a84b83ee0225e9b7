package api

import (
	"flag"
	"fmt"
	"os"
	"testing"

	"github.com/skein/skein"
	"github.com/skein/skein/internal/comm/mpi"
	"github.com/skein/skein/internal/testenv"
)

var runLargeTests = flag.Bool("large", false, "run the tests that need 10 GiB of memory")

// computePattern returns a byte that differs between indices whose low 32 bits are equal.
func computePattern(i int) uint8 { return uint8(i + i>>8 + 7*(i>>31)) }

type writePattern struct{ Out skein.Buffer1[uint8] }

func (k writePattern) Run(i int) { k.Out.Set(i, computePattern(i)) }

type matchPattern struct {
	In      skein.Buffer1[uint8]
	Matches skein.Reduction[int]
}

func (k matchPattern) Run(i int) {
	if k.In.At(i) == computePattern(i) {
		k.Matches.Combine(1)
	}
}

// Rank 0 checks the whole buffer in one launch, and receives the second half from rank 1. Package comm tests a single
// message of that size.
func TestLaunchOver4BillionItemsAndTransferOver2GiB(t *testing.T) {
	const size = 1<<32 + 12346
	if !*runLargeTests {
		t.Skip("this needs -large")
	} else if _, launched := mpi.DetectLauncher(); !launched {
		testenv.EachMPI(t, func(t *testing.T, m testenv.MPI) {
			testenv.Output(t, m.Launch(t, 2, nil, os.Args[0], "-large", "-test.run=^TestLaunchOver4Billion"))
		})
		return
	}
	runProgram(t, func(q *skein.Queue) error {
		b, matches := skein.NewBuffer1[uint8](q, size), skein.NewScalar[int](q)
		q.For1(b.Range(), writePattern{b})
		q.For1(b.Range(), matchPattern{b, skein.Sum(matches)}, skein.Unsplit())
		end, actual := b.Fence(skein.Within(skein.Span(size-1, size))), mustWait(t, matches.Fence())
		if last := mustWait(t, end); actual != size || len(last) != 1 || last[0] != computePattern(size-1) {
			return fmt.Errorf("%d of %d elements match, and the last is %v", actual, size, last)
		}
		if s := q.Stats(); q.Rank() == 1 && s.SentBytes < size/2 {
			return fmt.Errorf("rank 1 has %+v", s)
		}
		return nil
	}, skein.WithLookahead("infinite"))
}
