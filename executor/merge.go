package executor

import "github.com/skein/skein/instruction"

func executeMerge(in *instruction.Instruction) {
	switch {
	case in.Src == nil:
		in.Reducer.Reset(in.Dst.Data, in.Dst.Box.Volume())
	case in.Old == nil:
		in.Route.Merge(in.AtomicOp, &in.Dst.Array, &in.Src.Array, nil)
	default:
		in.Route.Merge(in.AtomicOp, &in.Dst.Array, &in.Src.Array, &in.Old.Array)
	}
}
