package sparse

import (
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/skein/skein/internal/textfile"
)

// Read reads a matrix in the Matrix Market format, plain or gzipped: real, integer
// or pattern; general, symmetric or skew-symmetric; coordinate or array.
//
// Symmetric entries are mirrored, duplicate entries are summed, pattern entries have the value 1, and zeros in array
// format are omitted. Errors include the line number.
//
// The maximum line length is 1 MiB. The row count and column count are each limited to 2²⁴ plus 16 per entry in the
// file, up to [MaxSize]. No memory is allocated for entries that the header declares but the file does not contain.
func Read(r io.Reader) (*CSR[float64], error) {
	var m marketReader
	return m.buildMatrix(textfile.Read(r, m.parse))
}

// ReadFile is like [Read], but reads the file at path.
func ReadFile(path string) (*CSR[float64], error) {
	var m marketReader
	return m.buildMatrix(textfile.ReadFile(path, m.parse))
}

type marketReader struct {
	header
	entries []Entry[float64]
	// hasUpper and hasLower record which triangles of a symmetric matrix contain entries.
	hasUpper, hasLower bool
	// positions is the set of entry indices. It is built when both triangles contain entries.
	positions map[[2]int32]bool
}

func (m *marketReader) buildMatrix(err error) (*CSR[float64], error) {
	if err != nil {
		return nil, err
	}
	if m.symmetrySign != 0 {
		m.entries = slices.Grow(m.entries, len(m.entries))
		for _, e := range m.entries {
			if e.Row != e.Col {
				m.entries = append(m.entries, Entry[float64]{e.Col, e.Row, m.symmetrySign * e.Value})
			}
		}
	}
	return NewCSR(m.rows, m.cols, m.entries)
}

func (m *marketReader) parse(s *textfile.Scanner) error {
	if err := m.readBanner(s); err != nil {
		return err
	}
	s.SkipComments('%')
	if err := m.readSize(s); err != nil {
		return err
	}
	readEntry := m.readCoordinates
	if m.array {
		readEntry = m.newArrayReader()
	}
	for n := range m.entryCount {
		if !s.Scan() {
			return fmt.Errorf("the file ends after %d of its %d entries; copy it again, or correct the line with its size",
				n, m.entryCount)
		}
		if len(m.entries) == cap(m.entries) {
			m.entries = slices.Grow(m.entries, min(n+1, m.entryCount-n))
		}
		if err := readEntry(s); err != nil {
			return err
		}
	}
	if s.Scan() {
		return fmt.Errorf("the file goes on after its %d entries; remove the rest, or correct the line with its size",
			m.entryCount)
	}
	return nil
}

// newArrayReader returns a function that reads the next value in column-major order.
func (m *marketReader) newArrayReader() func(*textfile.Scanner) error {
	row, col := m.getFirstRow(0), 0
	return func(s *textfile.Scanner) error {
		if err := s.Expect("VALUE"); err != nil {
			return err
		}
		value, err := m.parseValue(s.Fields[0])
		if value != 0 {
			m.entries = append(m.entries, Entry[float64]{int32(row), int32(col), value})
		}
		row++
		if row == m.rows {
			row, col = m.getFirstRow(col+1), col+1
		}
		return err
	}
}

func (m *marketReader) readCoordinates(s *textfile.Scanner) error {
	fields := []string{"ROW", "COLUMN", "VALUE"}
	if m.pattern {
		fields = fields[:2]
	}
	if err := s.Expect(fields...); err != nil {
		return err
	}
	row, err := s.Int(0, "row", 1, m.rows)
	if err != nil {
		return err
	}
	col, err := s.Int(1, "column", 1, m.cols)
	if err != nil {
		return err
	}
	e := Entry[float64]{int32(row - 1), int32(col - 1), 1}
	if !m.pattern {
		e.Value, err = m.parseValue(s.Fields[2])
	}
	if err == nil && m.symmetrySign != 0 {
		err = m.checkSymmetry(e)
	}
	m.entries = append(m.entries, e)
	return err
}

// checkSymmetry rejects e if its transposed entry is also listed, since mirroring would double both.
func (m *marketReader) checkSymmetry(e Entry[float64]) error {
	if e.Row == e.Col {
		if m.symmetrySign < 0 && e.Value != 0 {
			return errors.New("a skew-symmetric matrix has only zeros on its diagonal; remove the entry, or correct the banner")
		}
		return nil
	}
	m.hasUpper, m.hasLower = m.hasUpper || e.Row < e.Col, m.hasLower || e.Row > e.Col
	if !m.hasUpper || !m.hasLower {
		return nil
	}
	if m.positions == nil {
		m.positions = map[[2]int32]bool{}
		for _, previous := range m.entries {
			m.positions[[2]int32{previous.Row, previous.Col}] = true
		}
	}
	m.positions[[2]int32{e.Row, e.Col}] = true
	if m.positions[[2]int32{e.Col, e.Row}] {
		return fmt.Errorf("both (%d, %d) and (%[2]d, %[1]d) are listed, but the banner makes one the image of the other; list one, or write general in the banner",
			e.Row+1, e.Col+1)
	}
	return nil
}

var fortranExponent = strings.NewReplacer("D", "e", "d", "e")

func (m *marketReader) parseValue(field []byte) (float64, error) {
	value, err := strconv.ParseFloat(string(field), 64)
	if err != nil {
		value, err = strconv.ParseFloat(fortranExponent.Replace(string(field)), 64)
	}
	switch {
	case err != nil:
		return 0, fmt.Errorf("the value is %.40q, but must be a number such as -1.5e3 that fits a float64", field)
	case m.integer && math.Trunc(value)-value != 0:
		return 0, fmt.Errorf("the value is %.40q, but the banner says integer; write real there", field)
	}
	return value, nil
}
