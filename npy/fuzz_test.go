package npy

import (
	"bytes"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/skein/skein"
	"github.com/skein/skein/internal/testenv"
)

// A corrupt file either loads or is rejected with an error that contains its path. The reader never panics.
func FuzzLoad(f *testing.F) {
	type cell struct {
		Count  int16
		Values [2]float32
	}
	l := newLayout(reflect.TypeFor[cell](), [3]int{1, 2, 3}, 2)
	valid := append(l.encodeHeader(), make([]byte, 6*l.elemSize)...)
	testenv.SeedFuzzCorpus(f, valid, 100)
	testenv.SeedFuzzCorpus(f, bytes.Replace(bytes.ReplaceAll(valid, []byte("<"), []byte(">")), []byte("False"),
		[]byte("True "), 1), 100)
	path := filepath.Join(f.TempDir(), "damaged.npy")
	f.Fuzz(func(t *testing.T, data []byte) {
		if err := os.WriteFile(path, data, 0o600); err != nil {
			t.Fatal(err)
		}
		shape, shapeErr := Shape(path)
		_, err := loadValues(path, 1, func(q *skein.Queue) skein.Buffer[cell] {
			return skein.NewBuffer2[cell](q, 2, 3)
		})
		if err == nil && (shapeErr != nil || !slices.Equal(shape, l.shape)) {
			t.Errorf("%q loaded, with the shape %v, %v", data, shape, shapeErr)
		}
		if err != nil && (!strings.Contains(err.Error(), path) || strings.Contains(err.Error(), "runtime error")) {
			t.Errorf("%q gave %v", data, err)
		}
	})
}
