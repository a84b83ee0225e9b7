package main

import (
	_ "embed"
	"fmt"
	"log"
	"os"
	"unsafe"

	"github.com/skein/skein/csrc/native"
	"github.com/skein/skein/csrc/sycl"
	"github.com/skein/skein/internal/cache"
)

//go:embed baselines/sycl.cpp
var syclSource string

func newSYCLCompiler() sycl.Compiler { return sycl.NewCompiler(os.Getenv("SKEIN_SYCL_CXX")) }

func init() {
	roles["sycl"] = timeSYCL
	registerCases(func(s *suite) error {
		if _, err := newSYCLCompiler().Find(); err != nil {
			log.Printf("skipping SYCL: %v", err)
			return nil
		}
		implementations := []implementation{
			s.newSkeinImplementation("", "sycl:0"),
			{"hand-written SYCL", s.newRoleCommand("", "sycl")},
		}
		s.addCase("sycl", "wave", 500, 500, implementations...)
		s.addCase("sycl", "wave", 4096, 20, implementations...)
		for _, workload := range []string{"triad", "dot"} {
			s.addCase("sycl", workload, 3_000_000, 100, implementations...)
			s.addCase("sycl", workload, 1<<26, 10, implementations...)
		}
		return nil
	})
}

// timeSYCL compiles the SYCL baseline with the same flags as Skein's kernels, and runs workload.
func timeSYCL(workload string, size, repeats int) error {
	path, err := newSYCLCompiler().BuildLibrary(cache.New(os.Getenv("SKEIN_CACHE_DIR")), syclSource, false)
	if err != nil {
		return err
	}
	library, err := native.Open(path, false)
	if err != nil {
		return err
	}
	var run native.Func
	if err := library.Bind(map[string]*native.Func{"run": &run}); err != nil {
		return err
	}
	var out [2]float64
	name := append([]byte(workload), 0)
	run.Call(uintptr(unsafe.Pointer(&name[0])), uintptr(size), uintptr(repeats), uintptr(unsafe.Pointer(&out)))
	fmt.Println(out[0], out[1])
	return nil
}
