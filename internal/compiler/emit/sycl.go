package emit

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
)

var macroDefinition = regexp.MustCompile(`(?m)^#define (\w+)`)

// JoinSYCL returns one translation unit with the sources, each of which exports its key in place of Entry.
// The sources may come from a kernel record, so they are isolated as text. SYCL identifies
// kernels by their types, so namespace must differ from that of any other unit in the process.
func JoinSYCL(namespace string, sources map[string]string) string {
	var unit strings.Builder
	unit.WriteString("#include <sycl/sycl.hpp>\n")
	for _, entry := range slices.Sorted(maps.Keys(sources)) {
		source := fmt.Sprintf("#define %s %s\n%s", Entry, entry, sources[entry])
		fmt.Fprintf(&unit, "namespace %s::in_%s {\n%s}\n", namespace, entry, source)
		for _, macro := range macroDefinition.FindAllStringSubmatch(source, -1) {
			fmt.Fprintf(&unit, "#undef %s\n", macro[1])
		}
	}
	return unit.String()
}
