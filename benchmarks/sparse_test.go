package main

import (
	"testing"

	"github.com/skein/skein/internal/testenv"
)

func TestSparseBaselinesMatchSkein(t *testing.T) {
	if testing.Short() {
		t.Skip("the race detector does not instrument child processes")
	}
	testenv.Output(t,
		testenv.Command(t, nil, testenv.Build(t, "."), "-rounds", "1", "-run", "^cpu (mesh 8000|cg 14000)$"))
}
