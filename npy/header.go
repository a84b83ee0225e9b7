package npy

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"
	"regexp"
	"strconv"
	"strings"

	"golang.org/x/text/encoding/charmap"
)

const (
	magic          = "\x93NUMPY"
	maxHeaderBytes = 1 << 20
)

// header is the parsed header of a .npy file.
type header struct {
	descr   string
	fortran bool
	shape   []int
	// dataOffset is the byte offset of the array data, and dataBytes is the number of bytes from there to the end of
	// the file.
	dataOffset, dataBytes int64
}

var (
	descrPattern = regexp.MustCompile(`(?s)'descr'\s*:\s*('[^']*'|\[.*\])`)
	orderPattern = regexp.MustCompile(`'fortran_order'\s*:\s*(True|False)`)
	shapePattern = regexp.MustCompile(`'shape'\s*:\s*\(([\dL,\s]*)\)`)
	// Python 2 wrote an L after long integers.
	separatorReplacer = strings.NewReplacer(",", " ", "L", " ")
)

func openAndReadHeader(path string, callback func(*os.File, *header) error) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	h, err := readHeader(file)
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return errors.New("the file is cut off within its header; save or copy it again")
	} else if err != nil {
		return err
	}
	return callback(file, h)
}

func readHeader(file *os.File) (*header, error) {
	var preamble [12]byte
	if _, err := io.ReadFull(file, preamble[:10]); err != nil {
		return nil, err
	}
	version, h := preamble[6], &header{dataOffset: 10}
	switch {
	case string(preamble[:2]) == "PK":
		return nil, errors.New("this is a zip archive, such as numpy.savez writes; unzip it, or use numpy.save")
	case string(preamble[:6]) != magic:
		return nil, errors.New("this is not a .npy file; write one with numpy.save")
	case version < 1 || version > 3:
		return nil, fmt.Errorf("the file has format version %d, and versions 1 to 3 can be read; save it with one of those",
			version)
	case version > 1:
		if _, err := io.ReadFull(file, preamble[10:]); err != nil {
			return nil, err
		}
		h.dataOffset += 2
	}
	length := binary.LittleEndian.Uint32(preamble[8:])
	if length > maxHeaderBytes {
		return nil, fmt.Errorf("the header claims %d bytes, over the limit of %d; the file is damaged", length,
			maxHeaderBytes)
	}
	text := make([]byte, length)
	_, err := io.ReadFull(file, text)
	if err == nil && version < 3 {
		text, err = charmap.ISO8859_1.NewDecoder().Bytes(text)
	}
	if err != nil {
		return nil, err
	}
	info, err := file.Stat()
	if err != nil {
		return nil, err
	}
	h.dataOffset += int64(length)
	h.dataBytes = info.Size() - h.dataOffset
	return h, h.parse(strings.ReplaceAll(string(text), `"`, "'"))
}

func (h *header) parse(text string) error {
	descr := descrPattern.FindStringSubmatch(text)
	order := orderPattern.FindStringSubmatch(text)
	shape := shapePattern.FindStringSubmatch(text)
	newCorruptHeaderError := func() error {
		return fmt.Errorf("the header is damaged: %.200q; save the file again", strings.TrimSpace(text))
	}
	if descr == nil || order == nil || shape == nil {
		return newCorruptHeaderError()
	}
	h.descr, h.fortran = descr[1], order[1] == "True"
	for size := range strings.FieldsSeq(separatorReplacer.Replace(shape[1])) {
		n, err := strconv.Atoi(size)
		if err != nil {
			return newCorruptHeaderError()
		}
		h.shape = append(h.shape, n)
	}
	return nil
}
