// Package kernelruntime embeds the C, CUDA and SYCL support code that generated kernels are compiled with:
// the argument block, Go's arithmetic, table searches and each target's entry point. It has no loops over items.
package kernelruntime

import "embed"

//go:embed text
var files embed.FS

// Read returns the support file with name, which must exist.
func Read(name string) string {
	data, err := files.ReadFile("text/" + name)
	if err != nil {
		panic(err)
	}
	return string(data)
}
