package affine

// Budget bounds the work of IsFeasible. It counts constraint visits instead of time, so results are deterministic
// across processes. A nil Budget is unlimited.
type Budget struct{ remaining int }

// Reset sets the remaining work. A unit takes about 10 ns.
func (b *Budget) Reset(work int) { b.remaining = work }

// IsExhausted reports whether no work remains.
func (b *Budget) IsExhausted() bool { return b != nil && b.remaining <= 0 }

// Charge subtracts work from the remaining units.
func (b *Budget) Charge(work int) {
	if b != nil {
		b.remaining -= work
	}
}
