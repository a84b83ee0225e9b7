package codegen

import (
	"fmt"
	"strings"

	"github.com/skein/skein/internal/compiler/ir"
	"github.com/skein/skein/internal/grid"
)

// formatType returns the name of t, and declares it if necessary.
func (g *generator) formatType(t *ir.Type) string {
	switch t.Kind {
	case ir.Bool:
		return "u8"
	case ir.Int, ir.Handle:
		return fmt.Sprint("i", t.Bits())
	case ir.Uint:
		return fmt.Sprint("u", t.Bits())
	case ir.Float:
		return fmt.Sprint("f", t.Bits())
	case ir.Opaque:
		return t.Name
	case ir.Pointer:
		if t.ReadOnly {
			return "const " + g.formatType(t.Elem) + "*"
		}
		return g.formatType(t.Elem) + "*"
	default:
		if g.typeNames[t] == "" {
			g.declareAggregate(t)
		}
		return g.typeNames[t]
	}
}

// declareAggregate reproduces Go's layout. C has no empty fields, so padding replaces one that takes up space.
func (g *generator) declareAggregate(t *ir.Type) {
	var members strings.Builder
	end := 0
	padTo := func(offset, alignment int) {
		if grid.CeilDiv(end, alignment)*alignment < offset {
			fmt.Fprintf(&members, " char padding%d[%d];", end, offset-end)
		}
	}
	if t.Kind == ir.Array && t.Size > 0 {
		fmt.Fprintf(&members, " %s e[%d];", g.formatType(t.Elem), t.Len)
		end = t.Size
	}
	for i, field := range t.Fields {
		if field.Type.Size > 0 {
			padTo(field.Offset, field.Type.Align)
			fmt.Fprintf(&members, " %s f%d;", g.formatType(field.Type), i)
			end = field.Offset + field.Type.Size
		}
	}
	padTo(max(t.Size, 1), t.Align)
	g.typeNames[t] = fmt.Sprint("T", len(g.typeNames))
	fmt.Fprintf(
		&g.declarations,
		"typedef struct __attribute__((aligned(%d))) {%s } %s;\n",
		t.Align,
		&members,
		g.typeNames[t],
	)
}
