package skein

import (
	"embed"

	"github.com/skein/skein/internal/compiler/source"
)

// kernelAPI contains the source files of this package that kernels can use.
//
//go:embed range.go buffer.go scalar.go number.go operators.go members.go scan.go
var kernelAPI embed.FS

func init() { source.Register(kernelAPI, 0) }

// RegisterSource registers the source of the calling package, which contains kernels
// or helpers that kernels call. Call it from init:
//
//	//go:embed *.go
//	var source embed.FS
//
//	func init() { skein.RegisterSource(source) }
func RegisterSource(files embed.FS) { source.Register(files, 1) }
