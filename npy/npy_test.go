package npy

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/skein/skein"
	"github.com/skein/skein/internal/testenv"
)

func runNumPy(t *testing.T, directory, script string) {
	t.Helper()
	for _, python := range []string{"/usr/bin/python3", "python3"} {
		if testenv.Command(t, nil, python, "-c", "import numpy").Run() == nil {
			command := testenv.Command(t, nil, python, "-c",
				"import numpy as np\nfrom numpy.lib import format\n"+script)
			command.Dir = directory
			testenv.Output(t, command)
			return
		}
	}
	testenv.Missing(t, "NumPy")
}

func loadValues[T any](path string, rankCount int, create func(*skein.Queue) skein.Buffer[T]) (values []T, err error) {
	err = skein.Run(func(q *skein.Queue) error {
		b := create(q)
		Load(q, path, b)
		view, _ := b.As3()
		actual, err := view.Fence(skein.ToRank(0)).Wait()
		if q.Rank() == 0 {
			values = actual
		}
		return err
	}, skein.WithRanks(rankCount), skein.WithDevices("go"))
	return values, err
}

// checkRoundTrip checks that NumPy reads the saved buffer, and that Load reads NumPy's files in every memory order,
// byte order and format version.
func checkRoundTrip[T comparable](t *testing.T, array string, size []int, computeElement func(i int) T) {
	directory, count := t.TempDir(), 1
	for _, n := range size {
		count *= n
	}
	expected := make([]T, count)
	for i := range expected {
		expected[i] = computeElement(i)
	}
	newBuffer := func(q *skein.Queue, data []T) skein.Buffer[T] {
		switch len(size) {
		case 1:
			return skein.Buffer1From(q, data)
		case 2:
			return skein.Buffer2From(q, data, size[0], size[1])
		}
		return skein.Buffer3From(q, data, size[0], size[1], size[2])
	}
	err := skein.Run(func(q *skein.Queue) error {
		Save(q, filepath.Join(directory, "ours"), newBuffer(q, expected))
		return nil
	}, skein.WithRanks(4), skein.WithDevices("go"))
	if err != nil {
		t.Fatal(err)
	}
	runNumPy(t, directory, fmt.Sprintf(`i = np.arange(%d).reshape(%s)
%s
ours = np.load("ours")
assert ours.dtype == a.dtype and ours.shape == a.shape and (ours == a).all(), (ours.dtype, a.dtype)
for order in "CF":
    for bytes in "<>":
        for version in range(1 if a.dtype.descr.__str__().isascii() else 3, 4):
            with open(f"{order}{bytes}{version}.npy", "wb") as f:
                format.write_array(f, a.astype(a.dtype.newbyteorder(bytes), order=order), (version, 0))`, count, formatTuple(size), array))
	files, _ := filepath.Glob(filepath.Join(directory, "*.npy"))
	for i, path := range files {
		actual, err := loadValues(path, 1+i%4, func(q *skein.Queue) skein.Buffer[T] {
			return newBuffer(q, make([]T, count))
		})
		if err != nil || !slices.Equal(actual, expected) {
			t.Errorf("%T from %s: %v", expected, filepath.Base(path), err)
		}
	}
	if len(files) < 4 {
		t.Errorf("NumPy wrote only %v", files)
	}
}

func TestDtypeAliases(t *testing.T) {
	// Field names that resemble type codes must not be parsed as types.
	type record struct{ f4, d int32 }
	directory := t.TempDir()
	path, expected := filepath.Join(directory, "file.npy"), record{f4: 1, d: 2 << 24}
	for descr, accepted := range map[string]bool{
		`[('f4', 'i4'), ('d', '>i4')]`: true, `[("f4", "int32"), ("d", ">i")]`: true,
		`[('f4','=i4'),('d','>i4')]`:    true,
		`[('f4', '|i4'), ('d', '>i4')]`: true, `[('f', 'i4'), ('f8', '>i4')]`: false,
		`[('f4', 'i 4'), ('d', '>i4')]`: false,
		`[('f4', ''), ('d', '>')]`:      false, `'i8'`: false,
	} {
		text := fmt.Sprintf("{'descr': %s, 'fortran_order': False, 'shape': (1,), }\n", descr)
		contents := slices.Concat([]byte(magic), []byte{1, 0, byte(len(text)), 0}, []byte(text),
			[]byte{1, 0, 0, 0, 2, 0, 0, 0})
		if err := os.WriteFile(path, contents, 0o600); err != nil {
			t.Fatal(err)
		}
		actual, err := loadValues(path, 1, func(q *skein.Queue) skein.Buffer[record] {
			return skein.NewBuffer1[record](q, 1)
		})
		if accepted && (err != nil || actual[0] != expected) ||
			!accepted && !strings.Contains(fmt.Sprint(err), "holds the type") {
			t.Errorf("%s gave %v, %v", descr, actual, err)
		}
	}
	var script strings.Builder
	for alias, code := range typeAliases {
		fmt.Fprintf(&script, "assert np.dtype(%q) == np.dtype(%q), %[1]q\n", alias, code)
	}
	runNumPy(t, directory, script.String())
}

func TestCompactBuffers(t *testing.T) {
	const side = 12
	directory, cube := t.TempDir(), skein.Box(skein.Span(0, side), skein.Span(0, side), skein.Span(0, side))
	runNumPy(t, directory, `a = np.arange(1, 12**3 + 1, dtype="i4").reshape(12, 12, 12)
np.save("C", a); np.save("F", np.asfortranarray(a.astype(">i4")))`)
	for name, contains := range map[string]func(z, y, x int) bool{
		"shell":   func(z, y, x int) bool { return min(z, y, x) < 2 || max(z, y, x) >= side-2 },
		"lattice": func(z, y, x int) bool { return (z+y+x)%2 == 1 },
		"corner":  func(z, y, x int) bool { return min(z, y, x) > 6 },
		"plane":   func(z, _, _ int) bool { return z == side-1 },
	} {
		expected := make([]int32, side*side*side)
		for i := range expected {
			if contains(i/side/side, i/side%side, i%side) {
				expected[i] = int32(i + 1)
			}
		}
		for i, rankCount := range []int{1, 3, 4, 8} {
			input := filepath.Join(directory, []string{"C.npy", "F.npy"}[i%2])
			output := filepath.Join(directory, "output.npy")
			err := skein.Run(func(q *skein.Queue) error {
				b := skein.NewCompact3[int32](q, skein.Where3(cube, contains), skein.Padding(float64(i/2)))
				Load(q, input, b)
				Save(q, output, b)
				return nil
			}, skein.WithRanks(rankCount), skein.WithDevices("go"))
			actual, loadErr := loadValues(output, 1, func(q *skein.Queue) skein.Buffer[int32] {
				return skein.NewBuffer3[int32](q, side, side, side)
			})
			if err := errors.Join(err, loadErr); err != nil || !slices.Equal(actual, expected) {
				t.Errorf("%s on %d ranks: the values differ; the error is %v", name, rankCount, err)
			}
		}
	}
}

// The rows of 2 × 2 ranks are interleaved in each of the file's blocks.
func TestSaveOfSeveralBlocks(t *testing.T) {
	const side = 1500
	path, expected := filepath.Join(t.TempDir(), "file.npy"), make([]int, side*side)
	for i := range expected {
		expected[i] = i + 1
	}
	options := []skein.Option{skein.WithDevices("go")}
	if os.Getenv("NPY_TEST_DIRECTORY") == "" {
		options = append(options, skein.WithRanks(4))
	} else {
		path = filepath.Join(os.Getenv("NPY_TEST_DIRECTORY"), "file.npy")
	}
	err := skein.Run(func(q *skein.Queue) error {
		Save(q, path, skein.Buffer2From(q, expected, side, side))
		loaded := skein.NewBuffer2[int](q, side, side)
		Load(q, path, loaded)
		actual, err := loaded.Fence().Wait()
		if err == nil && !slices.Equal(actual, expected) {
			t.Errorf("rank %d loaded other values", q.Rank())
		}
		return err
	}, options...)
	if err != nil {
		t.Fatal(err)
	}
}

func TestSaveOfSeveralBlocksUnderMPI(t *testing.T) {
	if testing.Short() {
		t.Skip("starts MPI jobs")
	}
	testenv.EachMPI(t, func(t *testing.T, mpi testenv.MPI) {
		mpi.Relaunch(t, 4, "TestSaveOfSeveralBlocks", "NPY_TEST_DIRECTORY="+t.TempDir())
	})
}

type particle struct {
	Alive bool
	At    [2]float64
	Größe int16
}

func TestNumPyRoundTrip(t *testing.T) {
	checkRoundTrip(t, `a = (i / 4).astype("f4")`, []int{5000, 21}, func(i int) float32 { return float32(i) / 4 })
	checkRoundTrip(t, `a = -i`, []int{7, 8, 9}, func(i int) int { return -i })
	checkRoundTrip(t, `a = i % 3 == 0`, []int{11}, func(i int) bool { return i%3 == 0 })
	checkRoundTrip(t, `a = i.astype("u2")`, []int{0, 3}, func(i int) uint16 { return uint16(i) })
	checkRoundTrip(t, `a = (i + 2j).astype("c8")`, []int{30, 31}, func(i int) complex64 {
		return complex(float32(i), 2)
	})
	checkRoundTrip(t, `a = (i[..., None, None] + np.arange(6).reshape(2, 3)).astype("i4")`, []int{6, 7},
		func(n int) [2][3]int32 {
			i := int32(n)
			return [2][3]int32{{i, i + 1, i + 2}, {i + 3, i + 4, i + 5}}
		})
	checkRoundTrip(t, `a = np.zeros(i.shape, np.dtype([("Alive", "?"), ("At", "f8", 2), ("Größe", "i2")], align=True))
a["Alive"], a["At"][..., 1], a["Größe"] = i > 3, i, -i`, []int{4, 5}, func(i int) particle { return particle{i > 3, [2]float64{1: float64(i)}, int16(-i)} })
}

func TestInvalidFileErrors(t *testing.T) {
	directory := t.TempDir()
	runNumPy(t, directory, `a = np.zeros((3, 4), "f4")
np.save("type", a.astype("f8")); np.save("shape", a.T); np.save("good", a); np.savez("zip", a); np.save("objects", np.array([{}]))
good = open("good.npy", "rb").read()
for name, data in dict(data=good[:-1], header=good[:40], empty=b"", text=b"1,2,3,4,5,6,7", version=good[:6] + b"\4" + good[7:],
                       claim=good[:6] + b"\2\0\377\377\377\177", keys=good.replace(b"shape", b"sh4pe")).items():
    open(name + ".npy", "wb").write(data)`)
	for name, expected := range map[string]string{
		"type.npy": "the type '<f8', and the buffer '<f4'", "shape.npy": "the shape (4, 3), and the buffer (3, 4)",
		"objects.npy": "'|O'",
		"data.npy":    "47 of the 48 bytes", "header.npy": "cut off", "empty.npy": "cut off", "text.npy": "not a .npy",
		"zip.npz":     "savez",
		"version.npy": "version 4", "claim.npy": "over the limit", "keys.npy": "damaged", "none.npy": "no such file",
	} {
		_, err := loadValues(filepath.Join(directory, name), 2, func(q *skein.Queue) skein.Buffer[float32] {
			return skein.NewBuffer2[float32](q, 3, 4)
		})
		if err == nil || !strings.Contains(err.Error(), expected) || !strings.Contains(err.Error(), name) {
			t.Errorf("%s: got %v, want %q", name, err, expected)
		}
	}
}

func TestInterruptedSavePreservesPreviousFile(t *testing.T) {
	path := filepath.Join(t.TempDir(), "state.npy")
	save := func(injectedErr error) error {
		return skein.Run(func(q *skein.Queue) error {
			b := skein.NewBuffer1[int](q, 300)
			out := b.Overwrite(skein.OneToOne())
			q.Host1(b.Range(), func(t *skein.Task, chunk skein.Range1) error {
				for injectedErr != nil && chunk.Hi == 300 {
					// The last rank fails once rank 0 has created the temporary file.
					if _, err := os.Stat(path + ".partial"); err == nil {
						return injectedErr
					}
				}
				clear(out.In(t).Row())
				return nil
			}, out)
			Save(q, path, b)
			return nil
		}, skein.WithRanks(3), skein.WithDevices("go"))
	}
	previous, killed := []byte("the previous file"), errors.New("killed")
	if err := os.WriteFile(path, previous, 0o600); err != nil {
		t.Fatal(err)
	}
	if err := save(killed); !errors.Is(err, killed) {
		t.Fatal(err)
	}
	if files, _ := filepath.Glob(path + "*"); len(files) != 1 {
		t.Errorf("the failed save left %v", files)
	}
	if contents, _ := os.ReadFile(path); !bytes.Equal(contents, previous) {
		t.Errorf("the file is now %q", contents)
	}
	err := save(nil)
	files, _ := filepath.Glob(path + "*")
	if info, _ := os.Stat(path); err != nil || len(files) != 1 || info.Size() != 128+8*300 || info.Mode() != 0o600 {
		t.Errorf("the next save gave %v, and left %v", err, files)
	}
}
