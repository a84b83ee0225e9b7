package native

import (
	"testing"

	"github.com/skein/skein/internal/cache"
)

var nilPointer *int

func TestOpenPreservesSignalHandlers(t *testing.T) {
	path, err := cache.Cache{Root: t.TempDir()}.BuildLibrary([]string{"cc"}, `#include <signal.h>
		#include <unistd.h>
		__attribute__((constructor)) static void install_handler(void) { signal(SIGSEGV, _exit); }`, "")
	if err != nil {
		t.Fatal(err)
	}
	if _, err := Open(path, false); err != nil {
		t.Fatal(err)
	}
	defer func() {
		if recover() == nil {
			t.Error("a nil dereference did not panic")
		}
	}()
	*nilPointer++
}
