package emit

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/skein/skein/internal/compiler/passes"
	"github.com/skein/skein/internal/kernel"
)

// Program is the source code of a variant, with the options that a native compiler needs.
type Program struct {
	Name     string `json:"name"`
	FastMath bool   `json:"fastMath"`
	C        string `json:"c,omitempty"`
	CUDA     string `json:"cuda,omitempty"`
	SYCL     string `json:"sycl,omitempty"`
}

// NewProgram compiles v to source code for each of dialects, under its default schedule.
func NewProgram(v *kernel.Variant, dialects ...Dialect) (p Program, err error) {
	defer v.RecoverPanic(&err)
	p = Program{Name: v.Name, FastMath: v.FastMath}
	for _, d := range dialects {
		source := [...]*string{C: &p.C, CUDA: &p.CUDA, SYCL: &p.SYCL}[d]
		if *source, err = Compile(v, d, *passes.ChooseSchedule(v, d)); err != nil {
			return p, err
		}
	}
	return p, nil
}

// record is the file from which a cache is warmed.
type record struct {
	Version int       `json:"skeinKernels"`
	Kernels []Program `json:"kernels"`
}

const recordVersion = 1

// EncodeRecord returns the contents of a kernel record with the source code of variants for every target.
func EncodeRecord(variants []*kernel.Variant) ([]byte, error) {
	r := record{Version: recordVersion}
	for _, v := range variants {
		program, err := NewProgram(v, C, CUDA, SYCL)
		if err != nil {
			return nil, err
		}
		r.Kernels = append(r.Kernels, program)
	}
	slices.SortFunc(
		r.Kernels,
		func(a, b Program) int { return cmp.Or(cmp.Compare(a.Name, b.Name), cmp.Compare(a.C, b.C)) },
	)
	return json.MarshalIndent(r, "", " ")
}

// ReadRecord returns the programs in file, which holds a kernel record.
func ReadRecord(file []byte) ([]Program, error) {
	var r record
	if err := json.Unmarshal(file, &r); err != nil {
		return nil, fmt.Errorf("this is not a record of kernels (%w); make one by running with SKEIN_RECORD_FILE", err)
	} else if r.Version != recordVersion {
		return nil, fmt.Errorf(
			"this record of kernels has version %d, not %d; make one by running with SKEIN_RECORD_FILE",
			r.Version,
			recordVersion,
		)
	}
	return r.Kernels, nil
}
