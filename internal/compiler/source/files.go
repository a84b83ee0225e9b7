package source

import (
	"bytes"
	"fmt"
	"go/ast"
	"go/build"
	"go/parser"
	"go/token"
	"io"
	"io/fs"
	"path"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
)

// buildConfig is the build configuration of the running program.
type buildConfig struct {
	context build.Context
	// testedPackage is the import path of the package under test, if the program is a test binary.
	testedPackage string
}

var getBuildConfig = sync.OnceValue(func() buildConfig {
	config := buildConfig{context: build.Context{
		GOOS: runtime.GOOS, GOARCH: runtime.GOARCH, Compiler: runtime.Compiler,
		ReleaseTags: build.Default.ReleaseTags, CgoEnabled: true,
	}}
	for _, tag := range build.Default.ToolTags {
		if strings.HasPrefix(tag, "goexperiment.") {
			config.context.ToolTags = append(config.context.ToolTags, tag)
		}
	}
	info, ok := debug.ReadBuildInfo()
	if !ok {
		return config
	}
	// Outside a test, the path of package main is "main", and so never matches.
	config.testedPackage = strings.TrimSuffix(info.Path, ".test")
	for _, setting := range info.Settings {
		config.context.BuildTags = append(config.context.BuildTags, getImpliedTags(setting)...)
	}
	return config
})

// getImpliedTags returns the build tags that setting implies.
func getImpliedTags(setting debug.BuildSetting) []string {
	var tags []string
	switch setting.Key {
	case "-tags":
		tags = strings.Split(setting.Value, ",")
	case "-race", "-msan", "-asan":
		if setting.Value == "true" {
			tags = []string{setting.Key[1:]}
		}
	case "GOAMD64":
		for _, level := range []string{"v1", "v2", "v3", "v4"} {
			if level <= setting.Value {
				tags = append(tags, "amd64."+level)
			}
		}
	}
	return tags
}

// parseFiles parses the files that the running program's build selected for importPath. The registering file is
// first.
func (p *packageSource) parseFiles(fset *token.FileSet, importPath string, isExternalTest bool) ([]*ast.File, error) {
	contents, err := p.readFiles()
	if err != nil {
		return nil, err
	}
	config := getBuildConfig()
	config.context.OpenFile = func(name string) (io.ReadCloser, error) {
		return io.NopCloser(bytes.NewReader(contents[name])), nil
	}
	includeTests := isExternalTest || config.testedPackage == importPath ||
		strings.HasSuffix(p.registeringFile, "_test.go")

	var names []string
	for name := range contents {
		matches, _ := config.context.MatchFile("", name)
		if name != p.registeringFile && matches && (includeTests || !strings.HasSuffix(name, "_test.go")) {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	// "go run file.go" ignores build constraints, so the registering file is always included.
	if contents[p.registeringFile] != nil {
		names = slices.Insert(names, 0, p.registeringFile)
	}

	var files []*ast.File
	for _, name := range names {
		file, err := parser.ParseFile(fset, path.Join(p.directory, name), contents[name], parser.SkipObjectResolution)
		if err != nil {
			// A file with a syntax error cannot be part of the running program.
			continue
		}
		isExternalFile := strings.HasSuffix(name, "_test.go") && strings.HasSuffix(file.Name.Name, "_test")
		if isExternalFile == isExternalTest && (len(files) == 0 || file.Name.Name == files[0].Name.Name) {
			files = append(files, file)
		}
	}
	return files, nil
}

// readFiles returns the contents of the Go files of p, by file name.
func (p *packageSource) readFiles() (map[string][]byte, error) {
	contents := map[string][]byte{}
	for _, files := range p.fileSystems {
		names, err := fs.Glob(files, "*.go")
		if err != nil {
			return nil, fmt.Errorf("listing the source in %s: %w", p.directory, err)
		}
		for _, name := range names {
			if contents[name], err = fs.ReadFile(files, name); err != nil {
				return nil, fmt.Errorf("reading the source in %s: %w", p.directory, err)
			}
		}
	}
	return contents, nil
}
