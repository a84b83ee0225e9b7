package symbolic

import (
	"fmt"
	"slices"
	"strings"

	"github.com/skein/skein/internal/compiler/ir"
	"github.com/skein/skein/internal/grid"
)

var (
	operatorText = map[ir.Op]string{
		ir.Add: "+", ir.Sub: "-", ir.Mul: "*", ir.Div: "/", ir.Rem: "%",
		ir.And: "&", ir.Or: "|", ir.Xor: "^", ir.Shl: "<<", ir.Shr: ">>",
		ir.Equal: "==", ir.Less: "<", ir.LessEqual: "<=", ir.LogicalAnd: "&&", ir.LogicalOr: "||",
		ir.Neg: "-", ir.Not: "!", ir.Complement: "^",
	}
	accessKindText = [...]string{ir.Load: "reads", ir.Store: "writes", ir.Update: "updates"}
	extentNames    = [grid.Axes]string{"planes", "rows", "cols"}
)

// FormatSites yields each site's access with a description of its indices and guard. The item index is printed as
// z, y and x, a loop counter as its range, and an unknown as "?".
func (s *Summary) FormatSites(yield func(*ir.Access, string) bool) {
	for _, site := range s.Sites {
		var indices, conditions []string
		for _, index := range site.Indices[grid.Axes-len(site.Index):] {
			indices = append(indices, s.formatSymbol(index, 0))
		}
		buffer := s.formatSymbol(site.Buffer, 1)
		text := fmt.Sprintf("%s %s(%s)", accessKindText[site.Kind], buffer, strings.Join(indices, ", "))
		for _, cond := range site.Guard.Conditions {
			if !cond.IsIterationMarker() {
				conditions = append(conditions, s.formatSymbol(cond, 0))
			}
		}
		if !site.Guard.IsExact {
			conditions = append(conditions, "?")
		}
		if conditions != nil {
			text += " if " + strings.Join(slices.Compact(conditions), " and ")
		}
		if !yield(site.Access, text) {
			return
		}
	}
}

// formatSymbol returns symbol in infix notation. An operator is parenthesized if the nesting depth is positive.
func (s *Summary) formatSymbol(symbol *Symbol, depth int) string {
	const maxDepth = 6
	args := symbol.Args
	formatOperand := func(i int) string { return s.formatSymbol(args[i], depth+1) }
	formatUnparenthesized := func(i int) string {
		text := formatOperand(i)
		if operatorText[args[i].Op] != "" && strings.HasPrefix(text, "(") {
			return text[1 : len(text)-1]
		}
		return text
	}
	selectsByLess := symbol.Op == ir.Select && args[0].Op == ir.Less
	switch {
	case depth > maxDepth:
		return "…"
	case symbol.Op == ir.Const && symbol.Type.Kind == ir.Handle && symbol.Value > 0:
		return s.Kernel.Slots[symbol.Value-1].Name
	case symbol.Op == ir.Const:
		return fmt.Sprint(symbol.Value)
	case symbol.Op == ir.Item:
		return "zyx"[symbol.Value : symbol.Value+1]
	case symbol.Op == ir.Size:
		return s.Kernel.Slots[symbol.Value/3].Name + "." + extentNames[symbol.Value%3]
	case symbol.Op == ir.Value:
		for _, parameter := range s.Kernel.IntegerParameters {
			if parameter.Offset == int(symbol.Value) {
				return parameter.Name
			}
		}
		return "field"
	case symbol.Op == ir.Convert:
		return s.formatSymbol(args[0], depth)
	case symbol.IsCounter() && symbol.Value == 1:
		return fmt.Sprintf("[%s to %s]", formatUnparenthesized(0), formatUnparenthesized(2))
	case symbol.IsCounter():
		return fmt.Sprintf("[%s to %s)", formatUnparenthesized(0), formatUnparenthesized(2))
	case selectsByLess && args[0].Args == [3]*Symbol{args[1], args[2]}:
		return fmt.Sprintf("min(%s, %s)", formatUnparenthesized(2), formatUnparenthesized(1))
	case selectsByLess && args[0].Args == [3]*Symbol{args[2], args[1]}:
		return fmt.Sprintf("max(%s, %s)", formatUnparenthesized(2), formatUnparenthesized(1))
	case symbol.Op == ir.Select:
		cond := formatUnparenthesized(0)
		return fmt.Sprintf("(%s if %s, else %s)", formatUnparenthesized(1), cond, formatUnparenthesized(2))
	case operatorText[symbol.Op] == "":
		return "?"
	}
	text := operatorText[symbol.Op] + formatOperand(0)
	if args[1] != nil {
		text = formatOperand(0) + " " + operatorText[symbol.Op] + " " + formatOperand(1)
	}
	if depth > 0 {
		return "(" + text + ")"
	}
	return text
}
