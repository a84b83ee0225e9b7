// Package lowertest translates kernels from source text, for the tests of the compiler.
package lowertest

import (
	"os"
	"path/filepath"
	"testing"

	_ "github.com/skein/skein" // Registers the source of the API package.
	"github.com/skein/skein/internal/compiler/ir"
	"github.com/skein/skein/internal/compiler/lower"
	"github.com/skein/skein/internal/compiler/source"
)

// BodyLine is the line number of the first line of body in the generated file.
const BodyLine = 4

// TranslateBody translates the kernel whose method Run(i int) has the given body. Its receiver k has the fields
// A and B of type skein.Buffer1[int], at offsets 0 and 8, and N of type int. declarations is appended to the file.
func TranslateBody(t testing.TB, body, declarations string) (*ir.Kernel, error) {
	t.Helper()
	text := `package example; import ("math"; "time"; "` + source.APIPath + `")
type Kernel struct { A, B skein.Buffer1[int]; N int }
func (k Kernel) Run(i int) {
` + body + "\n}\n" + declarations
	path := filepath.Join(t.TempDir(), "example.go")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	program := source.NewProgram()
	program.LocateFiles = func(importPath string) []string {
		if importPath == "example" {
			return []string{path}
		}
		return nil
	}
	kernelType, err := program.FindTypeByName("example", "Kernel")
	if err != nil {
		t.Fatal(err)
	}
	translation, err := lower.TranslateKernel(program, kernelType)
	return translation.Kernel, err
}

// MustTranslateBody is like TranslateBody without declarations, but fails the test on an error.
func MustTranslateBody(t testing.TB, body string) *ir.Kernel {
	t.Helper()
	kernel, err := TranslateBody(t, body, "")
	if err != nil {
		t.Fatal(err)
	}
	return kernel
}
