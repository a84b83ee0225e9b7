package source

import (
	"go/token"
	"go/types"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strings"
	"testing"
	"testing/fstest"
)

// newTestProgram returns a program whose package "example" consists of one file per element of bodies.
func newTestProgram(t *testing.T, bodies ...string) *Program {
	t.Helper()
	var paths []string
	for _, body := range bodies {
		file := filepath.Join(t.TempDir(), "example.go")
		if err := os.WriteFile(file, []byte("package example\n"+body), 0o600); err != nil {
			t.Fatal(err)
		}
		paths = append(paths, file)
	}
	program := NewProgram()
	program.LocateFiles = func(importPath string) []string {
		if importPath == "example" {
			return paths
		}
		return nil
	}
	return program
}

func importExample(t *testing.T, program *Program) *types.Scope {
	t.Helper()
	pkg, err := program.Import("example")
	if err != nil {
		t.Fatal(err)
	}
	return pkg.Scope()
}

func TestTypeErrorsAreAttributedToFunctions(t *testing.T) {
	for _, test := range []struct {
		name, text  string
		expectError bool
	}{
		{"valid", `func f() int { return 1 }`, false},
		{"standard package", `import "math/bits"; func f() int { return bits.Len(3) }`, false},
		{"unregistered import elsewhere", `import "os"; func f() {}; func g() { os.Exit(1) }`, false},
		{"error in another function", `func f() {}; func g() { undefined() }`, false},
		{"unused variable", `func f() { x := 1 }`, false},
		{"undefined name", `func f() { undefined() }`, true},
		{"mismatched types", `func f() int { return true }`, true},
	} {
		t.Run(test.name, func(t *testing.T) {
			program := newTestProgram(t, test.text)
			fn := importExample(t, program).Lookup("f").(*types.Func)
			if err, found := program.FindTypeError(program.FindDeclaration(fn)); found != test.expectError {
				t.Errorf("FindTypeError returned %q, %t; expected %t", err.Msg, found, test.expectError)
			}
		})
	}
}

func TestUnregisteredImportInvalidatesDependentDeclarations(t *testing.T) {
	for _, declaration := range []string{
		`const x int = int(time.Second)`,
		`var x = [...]int{1, time.December: 2}`,
	} {
		program := newTestProgram(t, `import "time"; `+declaration)
		actual := importExample(t, program).Lookup("x").Type().String()
		if actual == "int" || actual == "[1]int" || actual == "[2]int" {
			t.Errorf("%s: x has the valid type %s", declaration, actual)
		}
	}
}

func TestDuplicateDeclarationsAreAmbiguous(t *testing.T) {
	program := newTestProgram(t, `func inFirst() {}`, `func unique() {}; func repeated() {}`,
		`func repeated() {}; func inFirst() {}`)
	scope := importExample(t, program)
	// The first file registered the package, so its declarations are known to be compiled.
	for name, expected := range map[string]bool{"inFirst": false, "unique": false, "repeated": true} {
		if actual := program.IsAmbiguous(scope.Lookup(name)); actual != expected {
			t.Errorf("IsAmbiguous(%s) = %t, expected %t", name, actual, expected)
		}
	}
}

func TestFindTypeByName(t *testing.T) {
	program := newTestProgram(t, `type Element int; type Pair[A, B any] struct{ a A; b B }`)
	for _, test := range []struct{ importPath, name, expected string }{
		{"example", "Element", "example.Element"},
		{"example", "Pair[example.Element,[2]float32]", "example.Pair[example.Element, [2]float32]"},
		{"example", "Missing", "has no type Missing"},
		{"example", "Pair[int,other.Element]", "package other is not registered"},
		{"example", "Pair[int]", "cannot resolve the type arguments"},
		{"other", "Element", "package other is not registered"},
	} {
		var actual string
		if found, err := program.FindTypeByName(test.importPath, test.name); err != nil {
			actual = err.Error()
		} else {
			actual = found.String()
		}
		if !strings.Contains(actual, test.expected) {
			t.Errorf("%s.%s: result is %q, expected %q", test.importPath, test.name, actual, test.expected)
		}
	}
}

func TestStandardPackagesHaveNoTypeErrors(t *testing.T) {
	program := NewProgram()
	for _, importPath := range []string{"math", "math/bits"} {
		if pkg, err := program.Import(importPath); err != nil || !IsStandardPackage(pkg) {
			t.Fatalf("importing %s returned %v, %v", importPath, pkg, err)
		}
	}
	for _, err := range program.typeErrors {
		if !err.Soft {
			t.Error(err)
		}
	}
}

func TestParseFilesFollowsBuildConstraints(t *testing.T) {
	files := fstest.MapFS{}
	for name, text := range map[string]string{
		"register.go":      "//go:build ignore\n\npackage example",
		"included.go":      "package example",
		"ignored.go":       "//go:build ignore\n\npackage example",
		"only_plan9.go":    "package example",
		"other_package.go": "package main",
		"syntax_error.go":  "package example; func",
		"internal_test.go": "package example",
		"external_test.go": "package example_test",
	} {
		files[name] = &fstest.MapFile{Data: []byte(text)}
	}
	registered := &packageSource{fileSystems: []fs.FS{files}, registeringFile: "register.go"}
	for isExternalTest, expected := range map[bool][]string{
		false: {"register.go", "included.go"},
		true:  {"external_test.go"},
	} {
		fileSet := token.NewFileSet()
		parsed, err := registered.parseFiles(fileSet, "example", isExternalTest)
		var actual []string
		for _, file := range parsed {
			actual = append(actual, path.Base(fileSet.File(file.Pos()).Name()))
		}
		if err != nil || !slices.Equal(actual, expected) {
			t.Errorf("isExternalTest=%t: parsed %v with error %v, expected %v", isExternalTest, actual, err, expected)
		}
	}
}

func TestGetImportPath(t *testing.T) {
	for symbol, expected := range map[string]string{
		"main.init.0":                        "main",
		"example.com/a/b.(*T).Method":        "example.com/a/b",
		"gopkg.in/yaml%2ev3.Marshal":         "gopkg.in/yaml.v3",
		"example.com/a.F[example.com/b/c.T]": "example.com/a",
	} {
		if actual := GetImportPath(symbol); actual != expected {
			t.Errorf("import path of %s is %s, expected %s", symbol, actual, expected)
		}
	}
}

func TestGetImpliedTags(t *testing.T) {
	for setting, expected := range map[debug.BuildSetting][]string{
		{Key: "-tags", Value: "a,b"}:   {"a", "b"},
		{Key: "-race", Value: "true"}:  {"race"},
		{Key: "-race", Value: "false"}: nil,
		{Key: "GOAMD64", Value: "v2"}:  {"amd64.v1", "amd64.v2"},
	} {
		if actual := getImpliedTags(setting); !slices.Equal(actual, expected) {
			t.Errorf("tags of %v are %v, expected %v", setting, actual, expected)
		}
	}
}
