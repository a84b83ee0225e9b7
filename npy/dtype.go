package npy

import (
	"cmp"
	"regexp"
	"strings"
)

// dtype is the parsed descr entry of a header.
type dtype struct {
	// canonical is equal for dtypes that differ only in byte order and spelling.
	canonical string
	// bigEndian has an entry for each field that is not padding.
	bigEndian []bool
}

var dtypeTokenPattern = regexp.MustCompile(`'[^']*'|\S`)

// typeAliases maps NumPy's aliases of the fixed-size types to their canonical type codes.
var typeAliases = map[string]string{
	"?": "b1", "bool": "b1",
	"b": "i1", "int8": "i1", "h": "i2", "int16": "i2", "i": "i4", "int32": "i4", "q": "i8", "int64": "i8",
	"B": "u1", "uint8": "u1", "H": "u2", "uint16": "u2", "I": "u4", "uint32": "u4", "Q": "u8", "uint64": "u8",
	"f": "f4", "float32": "f4", "d": "f8", "float64": "f8",
	"F": "c8", "complex64": "c8", "D": "c16", "complex128": "c16",
}

// parseDtype parses a Python literal with single quotes: a type, or a list of (name, type[, shape]).
// A type with the byte order "=" or "|", or with none, is native, which is little-endian.
func parseDtype(descr string) (d dtype) {
	tokens := dtypeTokenPattern.FindAllString(descr, -1)
	for i, token := range tokens {
		// A field's name can look like a type, but follows a parenthesis.
		if len(token) <= len("''") || i > 0 && tokens[i-1] != "," {
			continue
		}
		code, order := token[1:len(token)-1], token[1]
		if strings.IndexByte("<>|=", order) >= 0 {
			code = code[1:]
		}
		tokens[i] = "'" + cmp.Or(typeAliases[code], code) + "'"
		if !strings.HasPrefix(code, "V") {
			d.bigEndian = append(d.bigEndian, order == '>')
		}
	}
	d.canonical = strings.Join(tokens, "")
	return d
}
