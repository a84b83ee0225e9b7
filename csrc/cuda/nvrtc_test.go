package cuda_test

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"testing"

	"github.com/skein/skein/csrc/cuda"
	"github.com/skein/skein/internal/testenv"
)

func TestNVRTCNeedsNoSearchPathForItsBuiltins(t *testing.T) {
	original, dir := testenv.NVRTC(t), t.TempDir()
	library, err := os.ReadFile(original)
	path := filepath.Join(dir, "libnvrtc.so.12")
	// conda-forge's build searches its own directory through $ORIGIN, which this copy does not.
	library = bytes.ReplaceAll(library, []byte("$ORIGIN"), []byte("/absent"))
	err = errors.Join(err, os.WriteFile(path, library, 0o600))
	builtins, _ := filepath.Glob(filepath.Join(filepath.Dir(original), "libnvrtc-builtins.so.*"))
	for _, file := range builtins {
		err = errors.Join(err, os.Symlink(file, filepath.Join(dir, filepath.Base(file))))
	}
	if err != nil {
		t.Fatal(err)
	}
	compiler, err := cuda.OpenNVRTC(path, 12060, 90)
	if err == nil {
		_, err = compiler.Compile("__global__ void kernel(float* p) { *p = sqrtf(*p); }", 90, nil)
	}
	if err != nil {
		t.Error(err)
	}
}

func TestCompileEmitsPTXForANewerGPU(t *testing.T) {
	for arch, expected := range map[int]string{90: "\x7fELF", 120: ".target sm_90"} {
		compiler, err := cuda.OpenNVRTC(testenv.NVRTC(t), 13000, arch)
		if err != nil {
			t.Fatal(err)
		}
		image, err := compiler.Compile("__global__ void kernel(float* p) { *p = 1; }", arch, nil)
		if err != nil || !bytes.Contains(image, []byte(expected)) {
			t.Errorf("the image for sm_%d lacks %q: %v", arch, expected, err)
		}
	}
}
