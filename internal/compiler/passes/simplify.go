package passes

import "github.com/skein/skein/internal/compiler/ir"

// simplifyControlFlow removes the jumps and blocks that inlining leaves where control would arrive anyway.
func simplifyControlFlow(u *Unit) {
	for _, function := range u.Program.Functions {
		function.Body = removeRedundantBlocks(function.Body)
	}
}

func removeRedundantBlocks(body []ir.Stmt) []ir.Stmt {
	exitCounts := map[*ir.Block]int{}
	ir.Walk(body, func(s ir.Stmt) {
		if exit, ok := s.(*ir.Exit); ok {
			exitCounts[exit.Block]++
		}
	})
	return ir.RewriteLists(body, func(list []ir.Stmt) (simplified []ir.Stmt) {
		for _, s := range list {
			if block, ok := s.(*ir.Block); ok {
				exitCounts[block] -= removeTailExits(&block.Body, block)
				if exitCounts[block] == 0 {
					simplified = append(simplified, block.Body...)
					continue
				}
			}
			simplified = append(simplified, s)
		}
		return simplified
	})
}

// removeTailExits removes the jumps to the end of block that are the last statement of list, and returns their count.
func removeTailExits(list *[]ir.Stmt, block *ir.Block) int {
	if len(*list) == 0 {
		return 0
	}
	switch last := (*list)[len(*list)-1].(type) {
	case *ir.Exit:
		if last.Block == block {
			*list = (*list)[:len(*list)-1]
			return 1
		}
	case *ir.If:
		return removeTailExits(&last.Then, block) + removeTailExits(&last.Else, block)
	}
	return 0
}
