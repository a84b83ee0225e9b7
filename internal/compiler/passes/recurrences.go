package passes

import (
	"slices"

	"github.com/skein/skein/internal/compiler/ir"
	"github.com/skein/skein/internal/compiler/schedule"
)

// breakRecurrences passes the variables of each mutual recurrence through an opaque identity function after
// each iteration, in SYCL. The vectorizer of Intel's OpenCL CPU driver recurses without end on a loop such as
// "a, b = b, a+b", and the optimizer can derive such a copy from any mutual recurrence. The
// function costs one XOR, and the loop stays vectorized.
func breakRecurrences(u *Unit) {
	if u.Target != schedule.SYCL {
		return
	}
	for _, function := range u.Program.Functions {
		assignmentCounts := countAssignments(function.Body)
		barriers := map[*ir.Loop][]ir.Stmt{}
		for _, loop := range listStatements[*ir.Loop](function.Body) {
			barriers[loop] = u.newRecurrenceBarriers(loop, assignmentCounts)
		}
		for loop, statements := range barriers {
			loop.Body = append(loop.Body, statements...)
		}
	}
}

// maxRecurrenceScalars bounds the aggregates that are analysed. Larger ones stay in memory.
const maxRecurrenceScalars = 64

// dependenceGraph has a node for each scalar part of a local variable that a loop assigns.
type dependenceGraph struct {
	// scalars lists the nodes in the order of their first assignment.
	scalars []*ir.Expr
	sources map[string][]string
}

// newRecurrenceBarriers returns the statements to run after each iteration of loop.
// assignmentCounts covers the whole function.
func (u *Unit) newRecurrenceBarriers(loop *ir.Loop, assignmentCounts map[*ir.Var]int) (barriers []ir.Stmt) {
	graph := newDependenceGraph(loop)
	loopAssignmentCounts := countAssignments([]ir.Stmt{loop})
	carried := slices.DeleteFunc(slices.Clone(graph.scalars), func(scalar *ir.Expr) bool {
		variable := scalar.Root().Var
		return variable.Shared || assignmentCounts[variable] == loopAssignmentCounts[variable]
	})
	dependences := map[string]map[string]bool{}
	for _, scalar := range carried {
		name := formatPath(scalar)
		dependences[name] = map[string]bool{}
		graph.collectSources(name, dependences[name])
	}
	for _, scalar := range carried {
		name := formatPath(scalar)
		for source := range dependences[name] {
			if source != name && dependences[source][name] {
				call := ir.NewIntrinsic("hide_recurrence", scalar.Type, scalar, u.context.Args.Field("atomic", ir.Uint64))
				barriers = append(barriers, &ir.Assign{Target: scalar, Value: call})
				break
			}
		}
	}
	return barriers
}

func countAssignments(statements []ir.Stmt) map[*ir.Var]int {
	counts := map[*ir.Var]int{}
	ir.Walk(statements, func(s ir.Stmt) {
		if target := ir.AssignedTarget(s); target != nil {
			counts[target.Root().Var]++
		}
	})
	return counts
}

func newDependenceGraph(loop *ir.Loop) *dependenceGraph {
	graph := &dependenceGraph{sources: map[string][]string{}}
	ir.Walk([]ir.Stmt{loop}, func(s ir.Stmt) {
		if assignment, ok := s.(*ir.Assign); ok {
			graph.addAssignment(assignment.Target, assignment.Value)
		}
	})
	return graph
}

func (g *dependenceGraph) addAssignment(target, value *ir.Expr) {
	if t := target.Type; t.IsAggregate() {
		for i := 0; i < t.CountParts() && t.Size <= 8*maxRecurrenceScalars; i++ {
			g.addAssignment(target.Part(i), value.Part(i))
		}
		return
	}
	name := formatPath(target)
	if name == "" || target.Type.Kind == ir.Pointer {
		return
	}
	if _, found := g.sources[name]; !found {
		g.scalars = append(g.scalars, target)
	}
	g.sources[name] = appendScalarNames(g.sources[name], value)
}

// collectSources adds the scalars that name depends on, directly or not, to visited.
func (g *dependenceGraph) collectSources(name string, visited map[string]bool) {
	for _, source := range g.sources[name] {
		if !visited[source] {
			visited[source] = true
			g.collectSources(source, visited)
		}
	}
}

func appendScalarNames(names []string, e *ir.Expr) []string {
	if name := formatPath(e); name != "" {
		return append(names, name)
	}
	for _, argument := range e.Args {
		names = appendScalarNames(names, argument)
	}
	return names
}
