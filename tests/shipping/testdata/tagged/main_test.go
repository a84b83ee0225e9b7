package main

import "testing"

// max shadows the built-in function, but only in the test binary.
func max(int, int) int { return 7 }

func TestKernelsSeeTestFiles(t *testing.T) {
	if got, err := compute(); got != 700 {
		t.Error(got, err)
	}
}
