package testenv

import (
	"flag"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
)

// RunProgramTests is the TestMain of a package whose tests build and run whole programs. Those are built
// without the race detector, so the -short run, which uses it, skips the package.
func RunProgramTests(m *testing.M) {
	Root() // cache the root before any test changes the working directory
	flag.Parse()
	if !testing.Short() {
		os.Exit(m.Run())
	}
}

// GetExamplePath returns the directory of the example name.
func GetExamplePath(name string) string { return filepath.Join(Root(), "examples", name) }

// ExpectOutput runs command, and checks that it prints exactly expected.
func ExpectOutput(t *testing.T, command *exec.Cmd, expected string) {
	t.Helper()
	// Disable core binding, since a rank that is bound to one core logs a warning.
	command.Env = append(command.Env, "OMPI_MCA_hwloc_base_binding_policy=none")
	if actual := Output(t, command); actual != expected {
		t.Errorf("%v printed %q, expected %q", command, actual, expected)
	}
}
