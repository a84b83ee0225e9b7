package sparse

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/skein/skein/internal/testenv"
)

const banner = "%%MatrixMarket matrix "

func convertToDense(a *CSR[float64]) [][]float64 {
	rows := make([][]float64, a.Rows)
	for i := range rows {
		rows[i] = make([]float64, a.Cols)
		columns, values := a.Row(i)
		for j, col := range columns {
			rows[i][col] = values[j]
		}
	}
	return rows
}

var validFiles = map[string]string{
	banner + "coordinate real general\n2 3 4\n2 3 1.5\n1 2 -2e1\n2 1 +.5\n2 3 1D1\n":                             "[[0 -20 0] [0.5 0 11.5]]",
	banner + "coordinate integer symmetric\n2 2 2\n1 1 3\n2 1 4\n":                                               "[[3 4] [4 0]]",
	banner + "coordinate real symmetric\n3 3 3\n1 2 1\n3 1 2\n1 2 4\n":                                           "[[0 5 2] [5 0 0] [2 0 0]]",
	banner + "coordinate real skew-symmetric\n2 2 2\n2 1 4\n2 2 0\n":                                             "[[0 -4] [4 0]]",
	banner + "coordinate pattern general\n2 2 3\n1 2\n2 2\n1 2\n":                                                "[[0 2] [0 1]]",
	banner + "coordinate pattern symmetric\n2 2 1\n2 1\n":                                                        "[[0 1] [1 0]]",
	banner + "array real general\n2 3\n1\n2\n0\n4\n5\n6\n":                                                       "[[1 0 5] [2 4 6]]",
	banner + "array integer symmetric\n3 3\n1\n2\n3\n4\n5\n6\n":                                                  "[[1 2 3] [2 4 5] [3 5 6]]",
	banner + "array real skew-symmetric\n3 3\n1\n2\n3\n":                                                         "[[0 -1 -2] [1 0 -3] [2 3 0]]",
	banner + "array real general\n0 2\n":                                                                         "[]",
	banner + "coordinate real general\n1 1 0":                                                                    "[[0]]",
	"\ufeff\r\n%%matrixmarket MATRIX Coordinate\tReal General \r\n% a\r\n\r\n 1\t2 1\r\n%b\r\n1 2 7 % c\r\n\r\n": "[[0 7]]",
}

func TestReadAllFormats(t *testing.T) {
	for text, expected := range validFiles {
		if a, err := Read(strings.NewReader(text)); err != nil {
			t.Errorf("%q: %v", text, err)
		} else if actual := fmt.Sprint(convertToDense(a)); actual != expected {
			t.Errorf("%q gave %s, want %s", text, actual, expected)
		}
	}
}

func TestParseErrorsIncludeLineNumber(t *testing.T) {
	const general = banner + "coordinate real general\n% note\n"
	for text, expected := range map[string]string{
		"":                                                         "line 1: the file is empty",
		"1 1 1\n1 1 1\n":                                           `line 1: expected "%%MatrixMarket`,
		banner + "coordinate complex general\n":                    `line 1: the banner has "complex"`,
		banner + "array pattern general\n":                         "line 1: an array has values",
		general:                                                    "line 2: the file ends before",
		general + "2 2\n":                                          `line 3: expected "ROWS COLUMNS ENTRIES"`,
		general + "-2 2 0\n":                                       `line 3: the number of rows is "-2"`,
		general + "2 2147483648 0\n":                               "line 3: the number of columns",
		general + "2000000000 2 1\n1 1 1\n":                        "line 3: 2000000000 × 2 is too large for 1 entries",
		general + "2 2 2\n1 1 1\n":                                 "line 4: the file ends after 1 of its 2 entries",
		general + "2 2 1\n1 1 1\n\n2 2 1\n":                        "line 6: the file goes on",
		general + "2 2 1\n0 1 1\n":                                 `line 4: the row is "0", but must be a whole number from 1 to 2`,
		general + "2 2 1\n1 3 1\n":                                 `line 4: the column is "3"`,
		general + "2 2 1\n1 1\n":                                   `line 4: expected "ROW COLUMN VALUE"`,
		general + "2 2 1\n1 1 1,5\n":                               `line 4: the value is "1,5"`,
		general + "2 2 1\n1 1 1e999\n":                             `line 4: the value is "1e999"`,
		banner + "array real general\n1 2\n1 2\n":                  `line 3: expected "VALUE"`,
		banner + "array integer general\n1 1\n1.5\n":               "line 3: the value is \"1.5\", but the banner says integer",
		banner + "array real symmetric\n1 2\n":                     "line 2: a matrix of 1 × 2 can have no symmetry",
		banner + "coordinate real skew-symmetric\n2 2 1\n1 1 1\n":  "line 3: a skew-symmetric matrix has only zeros",
		banner + "coordinate pattern symmetric\n2 2 2\n2 1\n1 2\n": "line 4: both (1, 2) and (2, 1)",
	} {
		if _, err := Read(strings.NewReader(text)); err == nil || !strings.Contains(err.Error(), expected) {
			t.Errorf("%q gave %v, want %q", text, err, expected)
		}
	}
}

func TestDeclaredEntryCountIsNotPreallocated(t *testing.T) {
	for _, contents := range []string{
		"coordinate real general\n2000000000 2000000000 9000000000000000000\n1 1 1\n",
		"array real symmetric\n2000000000 2000000000\n1\n",
	} {
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		_, err := Read(strings.NewReader(banner + contents))
		runtime.ReadMemStats(&after)
		if bytes := after.TotalAlloc - before.TotalAlloc; err == nil ||
			!strings.Contains(err.Error(), "ends after 1 of") || bytes > 1<<20 {
			t.Errorf("%q gave %v, and allocated %d bytes", contents, err, bytes)
		}
	}
}

func requireWellFormed(t *testing.T, a *CSR[float64]) {
	t.Helper()
	if len(a.Starts) != a.Rows+1 || a.Starts[0] != 0 || a.Starts[a.Rows] != len(a.Columns) ||
		len(a.Values) != len(a.Columns) {
		t.Fatalf("the lengths of %v do not fit", a)
	}
	for i := range a.Rows {
		columns, _ := a.Row(i)
		for j, col := range columns {
			if col < 0 || int(col) >= a.Cols || j > 0 && columns[j-1] >= col {
				t.Fatalf("row %d of %d columns has %v", i, a.Cols, columns)
			}
		}
	}
}

func FuzzRead(f *testing.F) {
	for text := range validFiles {
		testenv.SeedFuzzCorpus(f, []byte(text), 100)
	}
	locationPattern := regexp.MustCompile(`^line \d+: |gzip header`)
	f.Fuzz(func(t *testing.T, data []byte) {
		if a, err := Read(bytes.NewReader(data)); err == nil {
			requireWellFormed(t, a)
		} else if !locationPattern.MatchString(err.Error()) {
			t.Errorf("%q gave an error with no line: %v", data, err)
		}
	})
}

func TestNewCSRAndTransposeMatchDenseMatrix(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	for range 200 {
		rows, cols := 1+r.IntN(9), 1+r.IntN(9)
		expected, entries := make([]float64, rows*cols), make([]Entry[float64], r.IntN(150))
		for n := range entries {
			e := Entry[float64]{r.Int32N(int32(rows)), r.Int32N(int32(cols)), r.NormFloat64()}
			entries[n] = e
			expected[int(e.Row)*cols+int(e.Col)] += e.Value
		}
		a, err := NewCSR(rows, cols, entries)
		if err != nil {
			t.Fatal(err)
		}
		transposed := a.Transpose()
		requireWellFormed(t, a)
		requireWellFormed(t, transposed)
		last := entries[max(len(entries)-1, 0):]
		if !slices.Equal(slices.Concat(convertToDense(a)...), expected) ||
			len(last) > 0 && convertToDense(transposed)[last[0].Col][last[0].Row] != convertToDense(a)[last[0].Row][last[0].Col] ||
			!slices.Equal(slices.Concat(convertToDense(transposed.Transpose())...), expected) {
			t.Fatalf("%v gave %v, and the transpose %v", entries, a, transposed)
		}
	}
	if _, err := NewCSR(2, 2, []Entry[int]{{1, 2, 1}}); err == nil ||
		!strings.Contains(err.Error(), "(1, 2) lies outside") {
		t.Errorf("an entry outside gave %v", err)
	}
}

func BenchmarkRead(b *testing.B) {
	const size, entries = 100_000, 1_000_000
	text := fmt.Appendln([]byte(banner+"coordinate real general\n"), size, size, entries)
	r := rand.New(rand.NewPCG(1, 2))
	for n := range entries {
		text = fmt.Appendf(text, "%d %d %.15g\n", 1+r.IntN(size), 1+n*size/entries, r.NormFloat64())
	}
	b.SetBytes(int64(len(text)))
	for b.Loop() {
		if _, err := Read(bytes.NewReader(text)); err != nil {
			b.Fatal(err)
		}
	}
}
