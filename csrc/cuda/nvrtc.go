package cuda

import (
	"bytes"
	"fmt"
	"path/filepath"
	"runtime"
	"slices"
	"unsafe"

	"github.com/skein/skein/csrc/native"
)

// NVRTC is the loaded compiler.
type NVRTC struct {
	// version is in the driver's format, as in 12060.
	version int
	// archs has the supported compute capabilities in ascending order, as in 90.
	archs []int32

	create, destroy, compile native.Func
	log, cubin, ptx          output
}

// output is the pair of functions that return the size and the contents of a compiler output.
type output struct{ size, contents native.Func }

// loadNVRTC loads the library at path, and queries its version and architectures.
func loadNVRTC(path string) (*NVRTC, error) {
	library, err := native.Open(path, false)
	if err != nil {
		return nil, err
	}
	loadBuiltins(path)
	n := &NVRTC{}
	var getVersion, getArchCount, getArchs native.Func
	err = library.Bind(map[string]*native.Func{
		"nvrtcCreateProgram": &n.create, "nvrtcDestroyProgram": &n.destroy, "nvrtcCompileProgram": &n.compile,
		"nvrtcGetProgramLogSize": &n.log.size, "nvrtcGetProgramLog": &n.log.contents,
		"nvrtcGetCUBINSize": &n.cubin.size, "nvrtcGetCUBIN": &n.cubin.contents,
		"nvrtcGetPTXSize": &n.ptx.size, "nvrtcGetPTX": &n.ptx.contents,
		"nvrtcVersion": &getVersion, "nvrtcGetNumSupportedArchs": &getArchCount, "nvrtcGetSupportedArchs": &getArchs,
	})
	if err != nil {
		return nil, err
	}
	var major, minor, archCount int32
	getVersion.Call(uintptr(unsafe.Pointer(&major)), uintptr(unsafe.Pointer(&minor)))
	n.version = int(1000*major + 10*minor)
	if getArchCount.Call(uintptr(unsafe.Pointer(&archCount))) != 0 || archCount == 0 {
		return nil, fmt.Errorf("%s supports no GPU architecture", path)
	}
	n.archs = make([]int32, archCount)
	getArchs.Call(uintptr(unsafe.Pointer(&n.archs[0])))
	return n, nil
}

// loadBuiltins loads the library that NVRTC opens by name, from a directory that the dynamic
// loader may not search. If that fails and the library is nowhere else, NVRTC reports it.
func loadBuiltins(nvrtcPath string) {
	directory, _ := filepath.Split(nvrtcPath)
	if directory == "" {
		return
	}
	paths, _ := filepath.Glob(directory + "libnvrtc-builtins.so.*")
	for _, path := range paths {
		_, _ = native.Open(path, false)
	}
}

// findTargetArch returns the newest supported architecture that is not newer than arch, or 0.
func (n *NVRTC) findTargetArch(arch int) int {
	for _, supported := range slices.Backward(n.archs) {
		if int(supported) <= arch {
			return int(supported)
		}
	}
	return 0
}

// Compile returns a module image of source for a GPU with compute capability arch. The image is machine
// code if NVRTC supports arch. For a newer GPU it is PTX, which the driver compiles when it loads the image.
func (n *NVRTC) Compile(source string, arch int, options []string) ([]byte, error) {
	var program uintptr
	status := n.create.Call(uintptr(unsafe.Pointer(&program)), uintptr(unsafe.Pointer(newCString(source))),
		uintptr(unsafe.Pointer(newCString("kernel.cu"))), 0, 0, 0)
	if status != 0 {
		return nil, fmt.Errorf("%s: NVRTC error %d", n.create.Name, status)
	}
	defer func() { n.destroy.Call(uintptr(unsafe.Pointer(&program))) }()

	image, target := n.cubin, fmt.Sprint("sm_", arch)
	if targetArch := n.findTargetArch(arch); targetArch != arch {
		image, target = n.ptx, fmt.Sprint("compute_", targetArch)
	}
	arguments := []*byte{newCString("--gpu-architecture=" + target)}
	for _, option := range options {
		arguments = append(arguments, newCString(option))
	}
	status = n.compile.Call(program, uintptr(len(arguments)), uintptr(unsafe.Pointer(&arguments[0])))
	runtime.KeepAlive(arguments)
	if data := image.read(program); status == 0 && data != nil {
		return data, nil
	}
	return nil, fmt.Errorf("NVRTC error %d:\n%s", status, bytes.TrimRight(n.log.read(program), "\x00"))
}

// read returns the output of program, or nil if there is none.
func (o output) read(program uintptr) []byte {
	var size uint64
	if o.size.Call(program, uintptr(unsafe.Pointer(&size))) != 0 || size == 0 {
		return nil
	}
	data := make([]byte, size)
	if o.contents.Call(program, uintptr(unsafe.Pointer(&data[0]))) != 0 {
		return nil
	}
	return data
}
