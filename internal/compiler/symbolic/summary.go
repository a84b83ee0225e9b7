// Package symbolic executes a kernel's IR symbolically.
//
// Execute returns a Summary, which is valid for every launch of the kernel: the index expressions and the guard of
// each memory access, and the expressions that a specialization may simplify. The execution is conservative: a value
// that it cannot represent becomes an unknown, which may take any value of its type.
package symbolic

import (
	"encoding/binary"
	"slices"

	"github.com/skein/skein/internal/compiler/ir"
	"github.com/skein/skein/internal/grid"
)

// Summary is the immutable result of executing Kernel symbolically.
type Summary struct {
	Kernel *ir.Kernel
	// Sites contains the buffer accesses other than reductions, in program order.
	Sites          []Site
	Candidates     []Candidate
	WorkGroupLoops []*WorkGroupLoop
	// Inputs contains the uniform symbols, other than constants and buffer sizes, that the sites and candidates use
	// directly.
	Inputs []*Symbol
	// uniforms contains all uniform symbols in topological order. uniforms[i].Register is i+1.
	uniforms []*Symbol
}

// Guard is a conjunction of conditions that hold whenever a statement executes.
type Guard struct {
	Conditions []*Symbol
	// IsExact is set if no condition was omitted.
	IsExact bool
}

// Site is a load, store or atomic update in the kernel's body.
type Site struct {
	*ir.Access
	Guard Guard
	// Buffer is the accessed parameter's index plus 1. It is nil if the site accesses SharedVar instead.
	Buffer    *Symbol
	SharedVar *ir.Var
	// Indices is the element index, padded with leading zeros.
	Indices [grid.Axes]*Symbol
	// Result is the OpLoad symbol of a load. Only ExecuteWithLoads sets it.
	Result *Symbol
}

// HasDataDependentIndex reports whether any of s.Indices is data-dependent.
func (s *Site) HasDataDependentIndex() bool {
	return slices.ContainsFunc(s.Indices[:], func(index *Symbol) bool { return index.IsDataDependent })
}

// Execute summarizes kernel, representing each loaded value by an unknown.
func Execute(kernel *ir.Kernel) *Summary { return executeKernel(kernel, false) }

// ExecuteWithLoads summarizes kernel assuming that buffers are constant, so that an inspector can evaluate indirect
// indices. The result has the same sites as that of Execute, complete guards, and no candidates.
func ExecuteWithLoads(kernel *ir.Kernel) *Summary { return executeKernel(kernel, true) }

func executeKernel(kernel *ir.Kernel, tracksLoads bool) *Summary {
	s := &Summary{Kernel: kernel}
	x := executor{
		symbols: &symbolTable{parameters: kernel.Slots, interned: map[Definition]*Symbol{}, tracksLoads: tracksLoads},
		summary: s,
		state:   &state{vars: map[*ir.Var]*Symbol{}},
	}
	x.executeStatements(kernel.Body)

	visited := map[*Symbol]bool{}
	sites := slices.Clip(s.Sites)
	for _, loop := range s.WorkGroupLoops {
		sites = append(sites, loop.Sites...)
		s.collectInputs(visited, loop.LocalIndices...)
	}
	for _, site := range sites {
		s.collectInputs(visited, site.Buffer)
		s.collectInputs(visited, site.Indices[:]...)
		s.collectInputs(visited, site.Guard.Conditions...)
	}
	for _, candidate := range s.Candidates {
		s.collectInputs(visited, candidate.Guard.Conditions...)
		for _, rewrite := range candidate.Rewrites {
			s.collectInputs(visited, rewrite.Conditions...)
		}
	}
	return s
}

// collectInputs appends the maximal uniform subexpressions of roots to s.Inputs, and assigns their registers.
func (s *Summary) collectInputs(visited map[*Symbol]bool, roots ...*Symbol) {
	for _, root := range roots {
		if root == nil || visited[root] {
			continue
		}
		visited[root] = true
		if !root.IsUniform {
			s.collectInputs(visited, root.Args[:]...)
			continue
		}
		s.assignRegisters(root)
		if root.Op != ir.Const && root.Op != ir.Size {
			s.Inputs = append(s.Inputs, root)
		}
	}
}

// assignRegisters appends uniform to s.uniforms, after its operands.
func (s *Summary) assignRegisters(uniform *Symbol) {
	if uniform == nil || uniform.Register != 0 {
		return
	}
	for _, arg := range uniform.Args {
		s.assignRegisters(arg)
	}
	s.uniforms = append(s.uniforms, uniform)
	uniform.Register = len(s.uniforms)
}

// EvaluateUniforms returns the value of each uniform symbol, indexed by Symbol.Register, for a launch whose kernel
// struct is arguments and whose buffer parameters have the given sizes. It reuses the storage of registers.
func (s *Summary) EvaluateUniforms(registers []int64, arguments []byte, sizes []grid.Point) []int64 {
	registers = append(registers[:0], 0)
	for _, u := range s.uniforms {
		var value int64
		a, b := u.Args[0], u.Args[1]
		switch {
		case u.Op == ir.Const:
			value = u.Value
		case u.Op == ir.Size:
			value = int64(sizes[u.Value/3][u.Value%3])
		case u.Op == ir.Value:
			var word [8]byte
			copy(word[:u.Type.Size], arguments[u.Value:])
			value = int64(binary.LittleEndian.Uint64(word[:]))
		case u.Op == ir.Select && registers[a.Register] != 0:
			value = registers[b.Register]
		case u.Op == ir.Select:
			value = registers[u.Args[2].Register]
		case b == nil:
			value = ir.Fold(u.Op, a.Type, registers[a.Register], 0)
		default:
			value = ir.Fold(u.Op, a.Type, registers[a.Register], registers[b.Register])
		}
		registers = append(registers, u.Type.Wrap(value))
	}
	return registers
}
