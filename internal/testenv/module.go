package testenv

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// CopyIntoModule copies the program in sourceDirectory into a new module that depends on this one, and returns its
// directory.
func CopyIntoModule(t testing.TB, sourceDirectory string) string {
	t.Helper()
	return CopyIntoNamedModule(t, sourceDirectory, "example.org/my.program")
}

// CopyIntoNamedModule is CopyIntoModule for a module with modulePath.
// A path below that of this module lets the program import internal packages.
func CopyIntoNamedModule(t testing.TB, sourceDirectory, modulePath string) string {
	t.Helper()
	directory := t.TempDir()
	goMod, modErr := os.ReadFile(filepath.Join(Root(), "go.mod"))
	goSum, sumErr := os.ReadFile(filepath.Join(Root(), "go.sum"))
	module, requirements, _ := strings.Cut(strings.TrimPrefix(string(goMod), "module "), "\n")
	goMod = fmt.Appendf(nil, "module %s\n%s\nrequire %s v0.0.0\nreplace %[3]s => %q\n",
		modulePath, requirements, module, Root())
	err := errors.Join(modErr, sumErr, os.CopyFS(directory, os.DirFS(sourceDirectory)),
		os.WriteFile(filepath.Join(directory, "go.mod"), goMod, 0o600),
		os.WriteFile(filepath.Join(directory, "go.sum"), goSum, 0o600))
	if err != nil {
		t.Fatal(err)
	}
	return directory
}
