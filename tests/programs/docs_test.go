package programs

import (
	"errors"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/skein/skein/internal/testenv"
)

func extractCodeBlocks(page []byte, language string) (joined string) {
	for _, block := range regexp.MustCompile("(?s)```"+language+"\n(.*?)```").FindAllSubmatch(page, -1) {
		joined += string(block[1])
	}
	return joined
}

// The Go code blocks of a page form one program, whose output must equal the page's output block.
func TestDocumentationExamples(t *testing.T) {
	pages, _ := filepath.Glob(filepath.Join(testenv.Root(), "docs/*.md"))
	for _, path := range append(pages, filepath.Join(testenv.Root(), "README.md")) {
		page, err := os.ReadFile(path)
		if code := extractCodeBlocks(page, "go"); err != nil || code != "" {
			directory := testenv.CopyIntoModule(t, t.TempDir())
			err := errors.Join(err, os.WriteFile(filepath.Join(directory, "main.go"), []byte(code), 0o600))
			if err != nil {
				t.Fatal(err)
			}
			program := testenv.Build(t, directory)
			for _, ranks := range []string{"1", "3"} {
				testenv.ExpectOutput(t, testenv.Command(t, []string{"SKEIN_RANKS=" + ranks, "TMPDIR=" + directory}, program),
					extractCodeBlocks(page, "output"))
			}
		}
	}
}

func TestEverySettingIsDocumented(t *testing.T) {
	code, codeErr := os.ReadFile(filepath.Join(testenv.Root(), "runtime/config/variables.go"))
	page, err := os.ReadFile(filepath.Join(testenv.Root(), "docs/settings.md"))
	names := regexp.MustCompile(`SKEIN_[A-Z_]+`).FindAllString(string(code), -1)
	if err := errors.Join(err, codeErr); err != nil || len(names) == 0 {
		t.Fatal(err, names)
	}
	for _, name := range names {
		if !strings.Contains(string(page), "`"+name+"`") {
			t.Errorf("%s is not in docs/settings.md", name)
		}
	}
}
