package emit

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"github.com/skein/skein/internal/testenv"
)

// Any file gives either an error with a hint, or programs that survive a round trip.
func FuzzReadRecord(f *testing.F) {
	testenv.SeedFuzzCorpus(
		f,
		[]byte(`{"skeinKernels": 1, "kernels": [{"name": "k", "fastMath": true, "c": "int f;", "cuda": "int g;"}]}`),
		200,
	)
	f.Fuzz(func(t *testing.T, file []byte) {
		programs, err := ReadRecord(file)
		if err != nil {
			if !strings.Contains(err.Error(), "SKEIN_RECORD_FILE") {
				t.Fatal(err)
			}
			return
		}
		written, _ := json.Marshal(record{Version: recordVersion, Kernels: programs})
		if again, err := ReadRecord(written); err != nil || !slices.Equal(again, programs) {
			t.Fatalf("%v became %v, %v", programs, again, err)
		}
	})
}
