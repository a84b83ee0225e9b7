package textfile

import (
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"strings"
	"testing"
	"testing/iotest"

	"golang.org/x/text/encoding/unicode"
)

func formatLines(r io.Reader) (lines string, err error) {
	err = Read(r, func(s *Scanner) error {
		for s.SkipComments('#'); s.Scan(); {
			lines += fmt.Sprintf("%d%s", s.Line(), s.Fields)
		}
		return nil
	})
	return lines, err
}

func compressText(t *testing.T, text string) string {
	var compressed bytes.Buffer
	w := gzip.NewWriter(&compressed)
	_, err := w.Write([]byte(text))
	if err := errors.Join(err, w.Close()); err != nil {
		t.Fatal(err)
	}
	return compressed.String()
}

func TestEncodingsAndLineEndingsGiveEqualLines(t *testing.T) {
	const text, expected = "a 1\n\n # note\n\tb  2 # note\nc\n", "1[a 1]4[b 2]5[c]"
	windows := strings.ReplaceAll(text, "\n", "\r\n")
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(windows)
	if err != nil {
		t.Fatal(err)
	}
	for _, contents := range []string{
		text, strings.TrimSpace(text), windows, strings.ReplaceAll(text, "\n", "\r"), "\ufeff" + text, utf16,
		strings.ReplaceAll(text, "note", "caf\xe9"), compressText(t, utf16),
		compressText(t, text[:3]) + compressText(t, text[3:]),
	} {
		for _, r := range []io.Reader{strings.NewReader(contents), iotest.OneByteReader(strings.NewReader(contents))} {
			if actual, err := formatLines(r); actual != expected || err != nil {
				t.Errorf("input %q: lines are %s, error is %v", contents, actual, err)
			}
		}
	}
}

func TestCorruptInputIsReported(t *testing.T) {
	compressed := compressText(t, "a\nb\n")
	for contents, expected := range map[string]string{
		compressed[:5]:                              "gzip header",
		compressed[:len(compressed)-3]:              "line 2: the file is truncated",
		compressed[:len(compressed)-1] + "\x07":     "invalid checksum",
		"a\n" + strings.Repeat("b", MaxLineBytes+3): "line 2: line length exceeds the limit",
	} {
		if _, err := formatLines(strings.NewReader(contents)); err == nil || !strings.Contains(err.Error(), expected) {
			t.Errorf("input %.30q: error is %v, expected %q", contents, err, expected)
		}
	}
}
