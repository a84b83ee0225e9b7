package sparse

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/skein/skein/internal/textfile"
)

const exampleBanner = "%%MatrixMarket matrix coordinate real general"

// Row offsets and vectors need memory proportional to the matrix dimensions, which come from the untrusted header. A
// dimension may therefore exceed baseSizeLimit only by sizePerEntry per entry in the file.
const (
	baseSizeLimit = 1 << 24
	sizePerEntry  = 16
)

// header contains the banner and size line of a Matrix Market file.
type header struct {
	array, pattern, integer bool
	// symmetrySign is the factor from entry (i, j) to entry (j, i), or 0 for a general matrix.
	symmetrySign float64
	rows, cols   int
	// entryCount is the number of entry lines after the header.
	entryCount int
}

func (h *header) readBanner(s *textfile.Scanner) error {
	if !s.Scan() {
		return fmt.Errorf("the file is empty; a Matrix Market file starts with a line such as %q", exampleBanner)
	}
	var tokens []string
	for _, field := range s.Fields {
		tokens = append(tokens, strings.ToLower(string(field)))
	}
	// Some collections write only one per cent sign.
	if len(tokens) != 5 || strings.TrimLeft(tokens[0], "%") != "matrixmarket" {
		return s.Unexpected(exampleBanner)
	}
	for i, allowed := range [][]string{
		{"matrix"}, {"coordinate", "array"}, {"real", "double", "integer", "unsigned-integer", "pattern"},
		{"general", "symmetric", "skew-symmetric", "hermitian"},
	} {
		if !slices.Contains(allowed, tokens[i+1]) {
			return fmt.Errorf("the banner has %.40q, where only these can be read: %s", tokens[i+1],
				strings.Join(allowed, ", "))
		}
	}
	h.array, h.pattern, h.integer = tokens[2] == "array", tokens[3] == "pattern",
		strings.HasSuffix(tokens[3], "integer")
	h.symmetrySign = map[string]float64{"symmetric": 1, "hermitian": 1, "skew-symmetric": -1}[tokens[4]]
	if h.array && h.pattern {
		return errors.New("an array has values, so it cannot be a pattern; write real or coordinate in the banner")
	}
	return nil
}

func (h *header) readSize(s *textfile.Scanner) (err error) {
	if !s.Scan() {
		return errors.New("the file ends before the line with its size; copy it again")
	}
	fields := []string{"ROWS", "COLUMNS", "ENTRIES"}
	if h.array {
		fields = fields[:2]
	}
	if err := s.Expect(fields...); err != nil {
		return err
	}
	h.rows, err = s.Int(0, "number of rows", 0, MaxSize)
	if err != nil {
		return err
	}
	h.cols, err = s.Int(1, "number of columns", 0, MaxSize)
	if err != nil {
		return err
	}
	switch {
	case h.symmetrySign != 0 && h.rows != h.cols:
		return fmt.Errorf("a matrix of %d × %d can have no symmetry; write general in the banner", h.rows, h.cols)
	case !h.array:
		h.entryCount, err = s.Int(2, "number of entries", 0, math.MaxInt)
	case h.symmetrySign == 0:
		h.entryCount = h.rows * h.cols
	default:
		h.entryCount = h.rows * (h.rows + int(h.symmetrySign)) / 2
	}
	if err == nil && (max(h.rows, h.cols)-baseSizeLimit+sizePerEntry-1)/sizePerEntry > h.entryCount {
		return fmt.Errorf("%d × %d is too large for %d entries: the limit is %d rows and columns, and %d more for each entry; renumber the matrix without its empty rows and columns",
			h.rows, h.cols, h.entryCount, baseSizeLimit, sizePerEntry)
	}
	return err
}

// getFirstRow returns the index of the first row of column col that a file in array format stores.
func (h *header) getFirstRow(col int) int {
	switch h.symmetrySign {
	case 1:
		return col
	case -1:
		return col + 1
	}
	return 0
}
