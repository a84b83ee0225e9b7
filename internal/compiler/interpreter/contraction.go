package interpreter

import "github.com/skein/skein/internal/compiler/ir"

// compilerFusesMultiplyAdd is true if this binary was compiled with floating-point
// contraction, as on arm64 and with GOAMD64=v3. The product's low bits survive only then.
var compilerFusesMultiplyAdd = multiplyAdd(1+0x1p-30, 1-0x1p-30, -1) != 0

//go:noinline
func multiplyAdd(a, b, c float64) float64 { return a*b + c }

// IsRequired reports whether the compiled Go code of kernel may round differently
// from its IR, because it has a product and a sum of floats that the compiler can fuse.
func IsRequired(kernel *ir.Kernel) bool {
	if !compilerFusesMultiplyAdd {
		return false
	}
	hasProduct, hasSum := false, false
	for e := range ir.Expressions(kernel.Body) {
		if e.Type.Kind == ir.Float {
			// The compiler turns a division by a power of two into a product.
			hasProduct = hasProduct || e.Op == ir.Mul || e.Op == ir.Div
			hasSum = hasSum || e.Op == ir.Add || e.Op == ir.Sub
		}
	}
	return hasProduct && hasSum
}
