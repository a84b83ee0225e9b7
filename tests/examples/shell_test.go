package examples

import (
	"strings"
	"testing"

	"github.com/skein/skein/internal/testenv"
)

func TestCompactShellMatchesDenseResult(t *testing.T) {
	shell := testenv.Build(t, testenv.GetExamplePath("shell"))
	extractResult := func(output string) string { return output[strings.Index(output, "mean temperature"):] }
	expected := extractResult(testenv.Output(t, testenv.Command(t, nil, shell, "-n", "150", "-steps", "6", "-dense")))
	start := extractResult(testenv.Output(t, testenv.Command(t, nil, shell, "-n", "150", "-steps", "1")))
	if start == expected {
		t.Errorf("no heat flows: %s", start)
	}
	testenv.EachMPI(t, func(t *testing.T, m testenv.MPI) {
		actual := extractResult(testenv.Output(t, m.Launch(t, 3, nil, shell, "-n", "150", "-steps", "6")))
		if actual != expected {
			t.Errorf("got %s, want %s", actual, expected)
		}
	})
}
