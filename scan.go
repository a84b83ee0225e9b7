package skein

// scanBlockSize is the number of elements that one item of a prefix sum adds sequentially.
const scanBlockSize = 256

type blockTotals[T Number] struct{ Totals, In Buffer1[T] }

func (k blockTotals[T]) Run(block int) {
	var total T
	for i := block * scanBlockSize; i < min((block+1)*scanBlockSize, k.In.Size()); i++ {
		total += k.In.At(i)
	}
	k.Totals.Set(block, total)
}

type scanBlocks[T Number] struct {
	Out, In, Starts Buffer1[T]
	Inclusive       bool
}

func (k scanBlocks[T]) Run(block int) {
	total := k.Starts.At(block)
	for i := block * scanBlockSize; i < min((block+1)*scanBlockSize, k.In.Size()); i++ {
		prefix := total
		total += k.In.At(i)
		if k.Inclusive {
			prefix = total
		}
		k.Out.Set(i, prefix)
	}
}
