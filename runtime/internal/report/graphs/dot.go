package graphs

import (
	"bytes"
	"fmt"
	"html"
	"maps"
	"slices"
	"strings"
	"unicode"

	"github.com/skein/skein/internal/grid/depend"
)

const preamble = `  graph [fontname="Helvetica", fontsize=11, nodesep=0.25, ranksep=0.35, newrank=true];
  node [fontname="Helvetica", fontsize=10, shape=box, style="filled,rounded", margin="0.1,0.04", height=0.25];
  label=<solid: data flows &nbsp; <font color="#b45309">dashed: must not overwrite earlier</font> &nbsp; <font color="#6b7280">dotted: order only</font> &nbsp; <font color="#2563eb">blue: message</font>>;
`

var (
	edgeStyles = [...]string{
		depend.Flow: "", depend.Anti: ` [style=dashed, color="#b45309"]`, depend.Order: ` [style=dotted, color="#6b7280"]`,
	}
	// fillColors maps each space-separated list of node kinds to a color.
	fillColors = map[string]string{
		"call execute launch": "#dcfce7", "push await send receive": "#dbeafe", "alloc free release": "#fef9c3",
		"copy capture fence": "#f3e8ff", "reduce fold assign": "#ffe4e6", "horizon epoch": "#e5e7eb",
	}
)

// escapeLabel truncates s, and escapes it as plain text for an HTML label.
func escapeLabel(s string) string {
	const maxLength = 100
	runes := []rune(s)
	if len(runes) > maxLength {
		runes = slices.Concat(runes[:maxLength/2], []rune{'…'}, runes[len(runes)-maxLength/2:])
	}
	// Graphviz expands \N and similar sequences even in HTML.
	return strings.ReplaceAll(html.EscapeString(strings.Map(func(r rune) rune {
		if !unicode.IsPrint(r) {
			return unicode.ReplacementChar
		}
		return r
	}, string(runes))), `\`, `\\`)
}

func (g *Graph) writeNodes(out *bytes.Buffer, prefix, letter string) {
	// lastHorizon has the latest horizon or epoch among each node and its ancestors.
	lastHorizon := make([]depend.ID, len(g.Nodes)+1)
	for i, n := range g.Nodes {
		id := depend.ID(i + 1)
		fmt.Fprintf(out, "  %s%d [label=<<b>%s%[2]d %[4]s</b>", prefix, id, letter, escapeLabel(n.Kind))
		for _, line := range n.Lines {
			fmt.Fprintf(out, "<br/>%s", escapeLabel(line))
		}
		for kinds, color := range fillColors {
			if slices.Contains(strings.Fields(kinds), n.Kind) {
				fmt.Fprintf(out, ">, fillcolor=%q];\n", color)
			}
		}
		for _, e := range n.Edges {
			lastHorizon[id] = max(lastHorizon[id], lastHorizon[e.Predecessor])
			// An edge from a horizon is drawn only if no other edge implies it.
			implied := lastHorizon[e.Predecessor] == e.Predecessor &&
				slices.ContainsFunc(
					n.Edges,
					func(o depend.Edge) bool { return o != e && lastHorizon[o.Predecessor] >= e.Predecessor },
				)
			if !implied {
				fmt.Fprintf(out, "  %s%d -> %[1]s%[3]d%s;\n", prefix, e.Predecessor, id, edgeStyles[e.Kind])
			}
		}
		if n.Kind == "horizon" || n.Kind == "epoch" {
			lastHorizon[id] = id
		}
	}
	if g.Omitted > 0 {
		fmt.Fprintf(
			out,
			"  %smore [label=\"%d later nodes were not recorded\", shape=plaintext, style=\"\"];\n",
			prefix,
			g.Omitted,
		)
	}
}

// FormatDOT returns a task graph, whose nodes have the letter T, or an instruction graph, with I.
func (g *Graph) FormatDOT(name, letter string) []byte {
	out := bytes.NewBufferString("digraph " + name + " {\n" + preamble)
	g.writeNodes(out, letter, letter)
	return append(out.Bytes(), "}\n"...)
}

// FormatCommandDOT returns the command graphs of some ranks side by side, with an
// arrow from each push to its await.
func FormatCommandDOT(ranks map[int]*Graph) []byte {
	out := bytes.NewBufferString("digraph commands {\n" + preamble)
	type pair struct{ from, to int }
	awaits := map[pair][]int{}
	order := slices.Sorted(maps.Keys(ranks))
	for _, rank := range order {
		fmt.Fprintf(out, "  subgraph cluster_%d {\n  label=\"rank %[1]d\"; color=\"#9ca3af\";\n", rank)
		ranks[rank].writeNodes(out, fmt.Sprintf("R%dC", rank), "C")
		out.WriteString("  }\n")
		for i, n := range ranks[rank].Nodes {
			if n.Kind == "await" {
				awaits[pair{n.Peer, rank}] = append(awaits[pair{n.Peer, rank}], i+1)
			}
		}
	}
	for _, rank := range order {
		for i, n := range ranks[rank].Nodes {
			if unmatched := awaits[pair{rank, n.Peer}]; n.Kind == "push" && len(unmatched) > 0 {
				fmt.Fprintf(out, "  R%dC%d -> R%dC%d [color=\"#2563eb\"];\n", rank, i+1, n.Peer, unmatched[0])
				awaits[pair{rank, n.Peer}] = unmatched[1:]
			}
		}
	}
	return append(out.Bytes(), "}\n"...)
}
