// Package source stores the Go source files that programs register, and type-checks them without a Go toolchain.
package source

import (
	"embed"
	"io/fs"
	"net/url"
	"path"
	"runtime"
	"strings"
	"sync"
)

// APIPath is the import path of Skein's public package.
const APIPath = "github.com/skein/skein"

// packageSource is the embedded source of one package and of its tests.
type packageSource struct {
	fileSystems []fs.FS
	// directory and registeringFile are the compile-time path of the file that called Register.
	directory, registeringFile string
}

//go:embed std
var standardFiles embed.FS

var registry = struct {
	sync.Mutex
	packages map[string]*packageSource
}{packages: map[string]*packageSource{}}

// Register records files as the source of the package of the function skipFrames stack frames above its caller.
func Register(files fs.FS, skipFrames int) {
	var pc [1]uintptr
	runtime.Callers(skipFrames+2, pc[:])
	caller, _ := runtime.CallersFrames(pc[:]).Next()
	// An external test package shares the directory of the package under test.
	key := GetImportPath(caller.Function)
	if strings.HasSuffix(caller.File, "_test.go") {
		key = strings.TrimSuffix(key, "_test")
	}

	registry.Lock()
	defer registry.Unlock()
	pkg := registry.packages[key]
	if pkg == nil {
		pkg = &packageSource{directory: path.Dir(caller.File), registeringFile: path.Base(caller.File)}
		registry.packages[key] = pkg
	}
	pkg.fileSystems = append(pkg.fileSystems, files)
}

// GetImportPath returns the import path in function, a linker symbol name.
func GetImportPath(function string) string {
	function, _, _ = strings.Cut(function, "[")
	directory, lastElement := path.Split(function)
	name, _, _ := strings.Cut(lastElement, ".")
	return unescapeImportPath(directory + name)
}

// unescapeImportPath reverses the linker's percent-encoding of importPath.
func unescapeImportPath(importPath string) string {
	if unescaped, err := url.PathUnescape(importPath); err == nil {
		return unescaped
	}
	return importPath
}

// findPackageSource returns the registered source for importPath, or nil. isExternalTest is set if importPath names
// the external test package of that source.
func findPackageSource(importPath string) (_ *packageSource, isExternalTest bool) {
	registry.Lock()
	defer registry.Unlock()
	if pkg := registry.packages[importPath]; pkg != nil {
		return pkg, false
	}
	return registry.packages[strings.TrimSuffix(importPath, "_test")], true
}

// readStandardSource returns Skein's kernel implementation of the standard package importPath, if there is one.
func readStandardSource(importPath string) ([]byte, bool) {
	text, err := standardFiles.ReadFile("std/" + strings.ReplaceAll(importPath, "/", "_") + ".go.txt")
	return text, err == nil
}
