// Package prebuilt finds the bridges that CMakeLists.txt has installed.
package prebuilt

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// DefaultDir is where they go with CMake's default prefix.
const DefaultDir = "/usr/local/lib/skein"

// Bridge identifies a bridge library. Its file is named KIND-FLAVOUR-DIGEST.so, so one
// that does not fit is known without being loaded.
type Bridge struct {
	Kind, Source string
	// Flavours are those that will do.
	Flavours []string
}

// Find returns the path of the bridge in dir, or in DefaultDir if that is empty.
// The error says what is there instead.
func (b Bridge) Find(dir string) (string, error) {
	dir, err := filepath.Abs(cmp.Or(dir, DefaultDir))
	if err != nil {
		return "", err
	}
	entries, err := os.ReadDir(dir)
	if err != nil && dir != DefaultDir {
		return "", fmt.Errorf("SKEIN_BRIDGE_DIR: %w", err)
	}
	digest, reasons := fmt.Sprintf(
		"%.8x",
		sha256.Sum256([]byte(b.Source)),
	), []string{
		"no " + b.Kind + " bridge in " + dir + " fits",
	}
	for _, entry := range entries {
		switch parts := strings.Split(strings.TrimSuffix(entry.Name(), ".so"), "-"); {
		case len(parts) != 3 || parts[0] != b.Kind:
		case !slices.Contains(b.Flavours, parts[1]):
			reasons = append(reasons, entry.Name()+" is not for "+strings.Join(b.Flavours, " or "))
		case parts[2] != digest:
			reasons = append(reasons, entry.Name()+" is from another version of Skein")
		default:
			return filepath.Join(dir, entry.Name()), nil
		}
	}
	return "", fmt.Errorf(
		"%s; install one with Skein's CMakeLists.txt, and name its directory in SKEIN_BRIDGE_DIR",
		strings.Join(reasons, ", "),
	)
}
