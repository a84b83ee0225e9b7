// Package textfile reads lines of whitespace-separated fields. The input may be gzipped, may start with a byte order
// mark, and may have LF, CRLF or CR line endings.
package textfile

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// MaxLineBytes is the maximum length of a line.
const MaxLineBytes = 1 << 20

// Scanner iterates over the lines that contain at least one field.
type Scanner struct {
	// Fields contains the fields of the current line. It is valid until the next call of Scan.
	Fields [][]byte
	lines  *bufio.Scanner
	line   int
	kinds  [256]byteKind
}

type byteKind uint8

const (
	inField byteKind = iota
	whitespace
	startsComment
)

// Read calls parse with a Scanner for r, and prefixes errors with the current line number.
func Read(r io.Reader, parse func(*Scanner) error) error {
	buffered := bufio.NewReaderSize(r, 1<<16)
	r = buffered
	start, err := buffered.Peek(2)
	if string(start) == "\x1f\x8b" {
		if r, err = gzip.NewReader(r); err != nil {
			return fmt.Errorf("the gzip header is corrupt (%w); copy the file again", err)
		}
	} else if err != nil && !errors.Is(err, io.EOF) {
		return err
	}
	s := &Scanner{lines: bufio.NewScanner(transform.NewReader(r, unicode.BOMOverride(transform.Nop)))}
	s.lines.Buffer(make([]byte, 1<<16), MaxLineBytes+len("\r\n"))
	s.lines.Split(splitLines)
	s.kinds[' '] = whitespace
	s.kinds['\t'] = whitespace
	s.kinds['\f'] = whitespace

	err = parse(s)
	// A read error takes precedence, since it causes parse to see truncated input.
	switch readErr := s.lines.Err(); {
	case errors.Is(readErr, bufio.ErrTooLong):
		return fmt.Errorf("line %d: line length exceeds the limit of %d bytes; is this a text file?", s.line+1,
			MaxLineBytes)
	case readErr != nil:
		err = fmt.Errorf("the file is truncated or corrupt (%w); copy it again", readErr)
	}
	if err != nil {
		return fmt.Errorf("line %d: %w", max(s.line, 1), err)
	}
	return nil
}

// ReadFile is like Read, and also prefixes errors with path.
func ReadFile(path string, parse func(*Scanner) error) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	if err := Read(file, parse); err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	return nil
}

func splitLines(data []byte, atEOF bool) (advance int, line []byte, err error) {
	for i, c := range data {
		switch {
		case c > '\r':
		case c == '\n':
			return i + 1, data[:i], nil
		case c == '\r' && i+1 < len(data):
			if data[i+1] == '\n' {
				return i + 2, data[:i], nil
			}
			return i + 1, data[:i], nil
		}
	}
	if atEOF && len(data) > 0 {
		return len(data), bytes.TrimSuffix(data, []byte("\r")), nil
	}
	return 0, nil, nil
}

// SkipComments makes Scan ignore the text from marker to the end of each line.
func (s *Scanner) SkipComments(marker byte) { s.kinds[marker] = startsComment }

// Scan advances to the next line with fields, and reports whether there is one.
func (s *Scanner) Scan() bool {
	for s.Fields = s.Fields[:0]; len(s.Fields) == 0 && s.lines.Scan(); s.line++ {
		text := s.lines.Bytes()
		for i := 0; i < len(text) && s.kinds[text[i]] != startsComment; {
			start := i
			for i < len(text) && s.kinds[text[i]] == inField {
				i++
			}
			if i > start {
				s.Fields = append(s.Fields, text[start:i])
			} else {
				i++
			}
		}
	}
	return len(s.Fields) > 0
}

// Line returns the 1-based number of the current line.
func (s *Scanner) Line() int { return s.line }

// Expect returns an error unless the current line has len(names) fields.
func (s *Scanner) Expect(names ...string) error {
	if len(s.Fields) != len(names) {
		return s.Unexpected(strings.Join(names, " "))
	}
	return nil
}

// Unexpected returns the error for a current line that does not match format.
func (s *Scanner) Unexpected(format string) error {
	return fmt.Errorf("expected %q, with whitespace between fields, but found %.80q", format,
		bytes.Join(s.Fields, []byte(" ")))
}

// Int parses Fields[field] as an integer in [minValue, maxValue]. name identifies the field in the error.
func (s *Scanner) Int(field int, name string, minValue, maxValue int) (int, error) {
	n, err := strconv.Atoi(string(s.Fields[field]))
	if err != nil || n < minValue || n > maxValue {
		return 0, fmt.Errorf("the %s is %.40q, but must be a whole number from %d to %d", name, s.Fields[field],
			minValue, maxValue)
	}
	return n, nil
}
