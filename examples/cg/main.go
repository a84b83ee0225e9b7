// Cg runs the conjugate gradient benchmark of the NAS Parallel Benchmarks, and verifies its result against the
// published value.
package main

import (
	"flag"
	"fmt"
	"strings"
	"time"

	"github.com/skein/skein"
	"github.com/skein/skein/examples/cg/nas"
	"github.com/skein/skein/examples/internal/example"
)

var className = flag.String("class", "S", "the problem's size: S, W, A, B or C")

func solve(q *skein.Queue) error {
	name := strings.ToUpper(*className)
	class, known := nas.Classes[name]
	if !known {
		return fmt.Errorf("-class takes S, W, A, B or C, not %q", *className)
	}
	s, err := nas.New(q, class)
	if err != nil {
		return err
	}
	// One iteration compiles and inspects the kernels, and is not timed.
	s.Iterate()
	s.Reset()
	if err := q.Wait(); err != nil {
		return err
	}
	startTime := time.Now()
	for range class.Iterations {
		s.Iterate()
	}
	zeta, err := s.Zeta()
	if err != nil || q.DryRun() {
		return err
	}
	example.Printf(q, "seconds %.3g\nzeta %.13f\n", time.Since(startTime).Seconds(), zeta)
	if !class.Verifies(zeta) {
		return fmt.Errorf("class %s: failed, as the published value is %.13f", name, class.Zeta)
	}
	example.Printf(q, "class %s: verified\n", name)
	return nil
}

func main() { example.Main(solve) }
