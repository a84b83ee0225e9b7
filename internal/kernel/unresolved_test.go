package kernel_test

import (
	"embed"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/skein/skein"
	"github.com/skein/skein/internal/kernel"
)

//go:embed *_test.go
var source embed.FS

func init() { skein.RegisterSource(source) }

// Package time is not registered, so these constants have no value for the front end.
const (
	typedConstant   int  = int(5 * time.Millisecond)
	comparison      bool = typedConstant > 0
	minimum              = min(typedConstant, 7)
	untypedConstant      = time.Millisecond / time.Microsecond
)

const (
	_ int = iota + int(time.March)
	repeatedConstant
)

var sparseTable = [...]int{1, time.December: 2}

type (
	outputKernel    struct{ Output skein.Buffer1[int] }
	usesTyped       outputKernel
	usesComparison  outputKernel
	usesMinimum     outputKernel
	usesUntyped     outputKernel
	usesRepeated    outputKernel
	usesLocal       outputKernel
	usesLoopBound   outputKernel
	usesArrayLength outputKernel
	usesLiteralKey  outputKernel
	usesTableLength outputKernel
	usesCase        outputKernel
	usesNoneOfThese outputKernel
)

func (k usesTyped) Run(i int)    { k.Output.Set(i, i*typedConstant) }
func (k usesMinimum) Run(i int)  { k.Output.Set(i, minimum) }
func (k usesUntyped) Run(i int)  { k.Output.Set(i, int(untypedConstant)) }
func (k usesRepeated) Run(i int) { k.Output.Set(i, repeatedConstant) }

func (k usesComparison) Run(i int) {
	if comparison {
		k.Output.Set(i, 1)
	}
}

func (k usesLocal) Run(i int) {
	const local int = typedConstant / 2
	k.Output.Set(i, local)
}

func (k usesLoopBound) Run(i int) {
	for j := 0; j < minimum; j++ {
		k.Output.Set(i, j)
	}
}

func (k usesArrayLength) Run(i int) { k.Output.Set(i, len([minimum]int{})) }
func (k usesLiteralKey) Run(i int)  { k.Output.Set(i, [8]int{minimum: 1}[i%8]) }
func (k usesTableLength) Run(i int) { k.Output.Set(i, len(sparseTable)) }

func (k usesCase) Run(i int) {
	switch i {
	case 1, repeatedConstant:
		k.Output.Set(i, 1)
	}
}

func (k usesNoneOfThese) Run(i int) { k.Output.Set(i, i) }

func TestValuesFromUnregisteredPackagesAreRejectedWithALine(t *testing.T) {
	for _, k := range []skein.Kernel1{
		usesTyped{}, usesComparison{}, usesMinimum{}, usesUntyped{}, usesRepeated{}, usesLocal{},
		usesLoopBound{}, usesArrayLength{}, usesLiteralKey{}, usesTableLength{}, usesCase{},
	} {
		_, err := kernel.Load(reflect.TypeOf(k))
		if err == nil || !strings.Contains(err.Error(), "unresolved_test.go:") ||
			!strings.Contains(err.Error(), "not registered") {
			t.Errorf("%T: got the error %v, expected one with the line and the cause", k, err)
		}
	}
	if _, err := kernel.Load(reflect.TypeFor[usesNoneOfThese]()); err != nil {
		t.Error(err)
	}
}

func TestAnInternalPanicBecomesAnErrorWithTheLine(t *testing.T) {
	k, err := kernel.Load(reflect.TypeFor[usesNoneOfThese]())
	if err != nil {
		t.Fatal(err)
	}
	_, _, err = k.Bind(nil, kernel.CompileOptions{})
	if err == nil || !strings.Contains(err.Error(), "unresolved_test.go:") ||
		!strings.Contains(err.Error(), "internal error") {
		t.Errorf("got the error %v, expected an internal error with the kernel's line", err)
	}
}
