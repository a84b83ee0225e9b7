package main

import (
	"strings"
	"testing"

	"github.com/skein/skein/internal/testenv"
)

func TestSYCLBaselineMatchesSkein(t *testing.T) {
	testenv.SYCL.Use(t)
	if testing.Short() {
		t.Skip("SYCL compilation takes several seconds")
	}
	output := testenv.Output(t,
		testenv.Command(t, nil, testenv.Build(t, "."), "-rounds", "1", "-run", "^sycl wave 500$"))
	if !strings.Contains(output, "hand-written SYCL") {
		t.Errorf("the row is missing from %s", output)
	}
}
