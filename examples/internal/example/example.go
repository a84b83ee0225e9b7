// Package example provides the flag parsing, verification and output that the examples share.
package example

import (
	"flag"
	"fmt"
	"log"

	"github.com/skein/skein"
)

// Main parses the flags, checks that every flag in counts is positive, and runs program.
func Main(program func(*skein.Queue) error, counts ...*int) {
	log.SetFlags(0)
	flag.Parse()
	if flag.NArg() > 0 {
		log.Fatalf("%q is not a flag; -h lists them", flag.Arg(0))
	}
	for _, n := range counts {
		if *n < 1 {
			log.Fatalf("sizes and counts start from 1, not %d", *n)
		}
	}
	if err := skein.Run(program); err != nil {
		log.Fatal(err)
	}
}

// Verify waits for mismatchCount. It prints description if the count is 0, and returns an error otherwise.
func Verify(q *skein.Queue, mismatchCount skein.Scalar[int], description string) error {
	n, err := mismatchCount.Fence().Wait()
	switch {
	case err != nil || q.DryRun():
		return err
	case n > 0:
		return fmt.Errorf("%s: %d values are wrong", description, n)
	case q.Rank() == 0:
		fmt.Println(description + ": verified")
	}
	return nil
}

// Printf prints on rank 0 only. It prints nothing in a dry run, whose results are all zero.
func Printf(q *skein.Queue, format string, args ...any) {
	if q.Rank() == 0 && !q.DryRun() {
		fmt.Printf(format, args...)
	}
}
