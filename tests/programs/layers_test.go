package programs

import (
	"slices"
	"strings"
	"testing"

	"github.com/skein/skein/internal/compiler/source"
	"github.com/skein/skein/internal/testenv"
)

// layers lists directories from the top layer down. A package may import its own layer and lower ones.
var layers = [][]string{
	{""},
	{"runtime"},
	{"collective"},
	{"mapping"},
	{"scheduler"},
	{"executor"},
	{"instruction"},
	{"internal/submission", "internal/testhook"},
	{"backend", "internal/stencil"},
	{"internal/comm"},
	{"internal/kernel", "internal/compiler"},
	{"internal/grid", "scheduler/partition"},
	{"csrc"},
	{"internal/cache", "internal/cachecheck"},
}

// findLayer returns the index of the layer with the longest directory that contains importPath, or -1.
func findLayer(importPath string) int {
	path := strings.TrimPrefix(strings.TrimPrefix(importPath, source.APIPath), "/")
	for {
		index := slices.IndexFunc(layers, func(layer []string) bool { return slices.Contains(layer, path) })
		parent, _, hasParent := strings.CutLast(path, "/")
		if index >= 0 || !hasParent {
			return index
		}
		path = parent
	}
}

func TestImportsFollowLayers(t *testing.T) {
	format := `{{.ImportPath}} {{join .Imports " "}}`
	list := testenv.Output(t, testenv.Command(t, nil, "go", "list", "-deps", "-f", format, source.APIPath))
	for line := range strings.Lines(list) {
		paths := strings.Fields(line)
		for _, imported := range paths[1:] {
			if strings.HasPrefix(imported, source.APIPath) && findLayer(imported) < max(findLayer(paths[0]), 0) {
				t.Errorf("%s imports %s", paths[0], imported)
			}
		}
		for _, toolOnly := range []string{"cobra", "x/tools", "progressbar", "imaging", "goleak"} {
			if strings.Contains(paths[0], toolOnly) {
				t.Errorf("every program links %s", paths[0])
			}
		}
	}
}
