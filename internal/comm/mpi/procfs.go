package mpi

import (
	"bytes"
	"fmt"
	"os"
	"regexp"
	"strconv"
	"strings"
)

// readProcessStrings returns the NUL-separated strings of /proc/pid/name.
func readProcessStrings(pid int, name string) []string {
	content, _ := os.ReadFile(fmt.Sprintf("/proc/%d/%s", pid, name))
	return strings.Split(string(content), "\x00")
}

// readParentPID returns 0 if the process does not exist.
func readParentPID(pid int) (parent int) {
	// The state and the parent follow the command's name, which is in parentheses and may contain any character.
	stat, _ := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	if fields := strings.Fields(string(stat[bytes.LastIndexByte(stat, ')')+1:])); len(fields) > 1 {
		parent, _ = strconv.Atoi(fields[1])
	}
	return parent
}

// isLibraryLoaded reports whether the process has mapped a shared library whose file name starts with prefix.
func isLibraryLoaded(prefix string) bool {
	mappings, _ := os.ReadFile("/proc/self/maps")
	return regexp.MustCompile(`(?m)/` + regexp.QuoteMeta(prefix) + `[^/\n]*\.so[^/\n]*$`).Match(mappings)
}
