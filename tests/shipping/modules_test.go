// Package shipping tests programs in other modules, and the command-line tool.
package shipping

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/skein/skein/internal/testenv"
)

func TestMain(m *testing.M) { testenv.RunProgramTests(m) }

func TestHeatInExternalModule(t *testing.T) {
	const expected = "total heat 40000\n"
	directory := testenv.CopyIntoModule(t, testenv.GetExamplePath("heat"))
	heat := testenv.Build(t, directory, "-trimpath")
	if err := os.RemoveAll(directory); err != nil {
		t.Fatal(err)
	}
	for _, devices := range []string{"", "cpu", "go", "cpu,cpu,cpu"} {
		testenv.ExpectOutput(t, testenv.Command(t, []string{"SKEIN_DEVICES=" + devices}, heat), expected)
	}

	// A compute node has a C compiler, but no Go and no source.
	bin := t.TempDir()
	for _, tool := range []string{"cc", "as", "ld"} {
		if err := os.Symlink(testenv.Program(t, tool), filepath.Join(bin, tool)); err != nil {
			t.Fatal(err)
		}
	}
	minimalCommand := testenv.Command(t, nil, heat)
	minimalCommand.Env = []string{"PATH=" + bin, "HOME=" + t.TempDir(), "GOROOT=/nowhere", "SKEIN_DEVICES=cpu"}
	testenv.ExpectOutput(t, minimalCommand, expected)

	testenv.EachMPI(t, func(t *testing.T, m testenv.MPI) {
		coldCacheVariables := []string{"SKEIN_CACHE_DIR=" + t.TempDir()}
		for rankCount := 4; rankCount > 0; rankCount-- {
			testenv.ExpectOutput(t, m.Launch(t, rankCount, coldCacheVariables, heat), expected)
		}
	})
}

func TestKernelsReflectBuildTagsAndSourceEdits(t *testing.T) {
	directory := testenv.CopyIntoModule(t, "testdata/tagged")
	testenv.ExpectOutput(t, testenv.Command(t, nil, testenv.Build(t, directory)), "100\n")
	testenv.ExpectOutput(t, testenv.Command(t, nil, testenv.Build(t, directory, "-trimpath", "-tags", "other,double")), "200\n")
	testenv.Output(t, testenv.Command(t, nil, "go", "-C", directory, "test", "-trimpath", "-tags", "double"))

	// Editing only a helper must miss the cache.
	err := os.WriteFile(filepath.Join(directory, "plain.go"),
		[]byte("package main\nfunc helper(int) int { return 5 }\n"), 0o600)
	if err != nil {
		t.Fatal(err)
	}
	testenv.ExpectOutput(t, testenv.Command(t, nil, "go", "-C", directory, "run", "."), "500\n")

	// Editing only a constant must also miss the cache.
	for value, expected := range map[int]string{6: "600\n", 7: "700\n"} {
		err := os.WriteFile(filepath.Join(directory, "plain.go"), fmt.Appendf(nil,
			"package main\nconst c = %d\nfunc helper(int) int { return c }\n", value), 0o600)
		if err != nil {
			t.Fatal(err)
		}
		testenv.ExpectOutput(t, testenv.Command(t, nil, "go", "-C", directory, "run", "."), expected)
	}
}
