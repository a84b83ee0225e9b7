package main

/*
#cgo LDFLAGS: -ldl
#include <dlfcn.h>
#include <stdint.h>

// The libraries are loaded at run time only so that this builds without them.
static void* find(const char* library, const char* name) {
	void* handle = dlopen(library, RTLD_NOW);
	return handle ? dlsym(handle, name) : 0;
}

static void* find_cublas(const char* name) {
	void* f = find("libcublas.so.12", name);
	return f ? f : find("libcublas.so.13", name);
}

static int blas_multiply(int m, int n, int k, void* a, int lda, void* b, int ldb, void* c, int ldc) {
	enum { row_major = 101, as_is = 111 };
	void (*sgemm)(int, int, int, int, int, int, float, void*, int, void*, int, float, void*, int) = find("libblas.so.3", "cblas_sgemm");
	if (sgemm) sgemm(row_major, as_is, as_is, m, n, k, 1, a, lda, b, ldb, 0, c, ldc);
	return sgemm ? 0 : -1;
}

static int cublas_open(uintptr_t* handle, uintptr_t stream) {
	int (*create)(uintptr_t*) = find_cublas("cublasCreate_v2"), (*set_stream)(uintptr_t, uintptr_t) = find_cublas("cublasSetStream_v2");
	int status = create ? create(handle) : -1;
	return status ? status : set_stream(*handle, stream);
}

// cuBLAS is column-major, so it gets the transposed product.
static int cublas_multiply(uintptr_t handle, int m, int n, int k, void* a, int lda, void* b, int ldb, void* c, int ldc) {
	int (*sgemm)(uintptr_t, int, int, int, int, int, float*, void*, int, void*, int, float*, void*, int) = find_cublas("cublasSgemm_v2");
	float one = 1, zero = 0;
	return sgemm(handle, 0, 0, n, m, k, &one, b, ldb, a, lda, &zero, c, ldc);
}
*/
import "C"

import (
	"errors"
	"fmt"

	"github.com/skein/skein"
)

// libraries caches one cuBLAS handle per stream. It needs no lock, since native tasks on GPUs run serially.
type libraries struct{ handles map[uintptr]C.uintptr_t }

func getRowStride(w skein.Window2[float32]) C.int {
	_, row := w.Strides()
	return C.int(row)
}

func (l *libraries) multiply(stream uintptr, c, a, b skein.Window2[float32]) error {
	m, n, k := C.int(c.Range().Y.Len()), C.int(c.Range().X.Len()), C.int(a.Range().X.Len())
	if stream == 0 {
		if C.blas_multiply(m, n, k, a.Pointer(), getRowStride(a), b.Pointer(), getRowStride(b), c.Pointer(), getRowStride(c)) != 0 {
			return errors.New("found no libblas.so.3 with cblas_sgemm; install OpenBLAS")
		}
		return nil
	}
	handle, exists := l.handles[stream]
	if !exists {
		if status := C.cublas_open(&handle, C.uintptr_t(stream)); status != 0 {
			return fmt.Errorf("cannot start cuBLAS (status %d); install it, or set SKEIN_DEVICES=cpu", status)
		}
		if l.handles == nil {
			l.handles = map[uintptr]C.uintptr_t{}
		}
		l.handles[stream] = handle
	}
	status := C.cublas_multiply(handle, m, n, k, a.Pointer(), getRowStride(a), b.Pointer(), getRowStride(b),
		c.Pointer(), getRowStride(c))
	if status != 0 {
		return fmt.Errorf("cublasSgemm failed with status %d", status)
	}
	return nil
}
