package lower

import (
	"fmt"
	"go/ast"
	"go/token"
	"go/types"

	"github.com/skein/skein/internal/compiler/ir"
	"github.com/skein/skein/internal/compiler/source"
)

const importHint = "kernels can use math, math/bits, Skein's math32, and packages that call skein.RegisterSource"

// context is the current location of the translation in the source, and reports errors at it.
type context struct {
	program *source.Program
	info    *types.Info
	frame   *frame
	// pos is the position in the user's code that is being translated.
	pos token.Pos
}

// frame is the state of one inlined call. The root frame has no callee.
type frame struct {
	callee
	caller *frame
	depth  int
	decl   *ast.FuncDecl
	// isLibrary is set if the callee belongs to Skein or to one of its standard packages.
	isLibrary bool
	// substitutions maps the type parameters in scope to their type arguments.
	substitutions map[*types.TypeParam]types.Type
	mutatedVars   map[types.Object]bool
	// bindings maps each Go variable to its IR variable, or to its value if it is never mutated.
	bindings map[types.Object]*ir.Expr
	results  []*ir.Expr
	// returnBlock is the block that a return statement exits.
	returnBlock   *ir.Block
	branchTargets []branchTarget
}

func (c *context) getPosition() token.Position { return c.program.Fset.Position(c.pos) }

// setPosition sets the current position to pos, except in library code, whose errors are reported at the user's call.
func (c *context) setPosition(pos token.Pos) {
	if !c.frame.isLibrary {
		c.pos = pos
	}
}

// reportError aborts the translation with an error at the current position.
func (c *context) reportError(format string, args ...any) {
	panic(&ir.Error{Pos: c.getPosition(), Message: fmt.Sprintf(format, args...)})
}

// recoverError, when deferred, stores a reported error or an internal panic in *err.
func (c *context) recoverError(err *error) {
	if cause := recover(); cause != nil {
		*err = ir.ConvertPanic(cause, c.getPosition())
	}
}

// requireUnambiguous reports an error if several embedded files declare object.
func (c *context) requireUnambiguous(object types.Object) {
	if c.program.IsAmbiguous(object) {
		c.reportError("several embedded files declare %s; narrow the //go:embed pattern to the files of this program",
			object.Name())
	}
}

func isInAPI(object types.Object) bool {
	return object.Pkg() != nil && object.Pkg().Path() == source.APIPath
}

func isInMath32(fn *types.Func) bool { return fn.Pkg().Path() == source.APIPath+"/math32" }
