package testenv

import (
	"os"
	"path/filepath"
	"testing"
)

// GetDatasetPath returns the path of the public data set name, which is stored outside the module, in ../shared/data.
// It skips the test if the data set is absent.
func GetDatasetPath(t testing.TB, name string) string {
	t.Helper()
	path := filepath.Join(Root(), "..", "shared", "data", name)
	if _, err := os.Stat(path); err != nil {
		t.Skipf("data set %s is not installed: %v", name, err)
	}
	return path
}
