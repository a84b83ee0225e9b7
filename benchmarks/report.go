package main

import (
	"bytes"
	"fmt"
	"html/template"
	"io"
	"math"
	"os"
	"strings"
	"text/tabwriter"
)

func writeTable(out io.Writer, results []measurement) error {
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "work\tSkein\tagainst\t\tSkein's speed\ttarget")
	for _, r := range results {
		line := fmt.Sprintf("%s\t%.2f µs\t", r.name, r.computeMedian(0)*1e6)
		if len(r.implementations) == 1 {
			fmt.Fprintln(table, line+"\t\t\t"+r.formatTargetStatus(0))
		}
		for i := 1; i < len(r.implementations); i++ {
			fmt.Fprintf(table, "%s%s\t%.2f µs\t%.2f×\t%s\n", line, r.implementations[i].name, r.computeMedian(i)*1e6,
				r.computeSpeedup(i), r.formatTargetStatus(i))
			line = "\t\t"
		}
	}
	return table.Flush()
}

// writeFile formats results with write and saves them to path. An empty path saves nothing.
func writeFile(path string, results []measurement, write func(io.Writer, []measurement) error) error {
	var contents bytes.Buffer
	if err := write(&contents, results); err != nil || path == "" {
		return err
	}
	return os.WriteFile(path, contents.Bytes(), 0o666)
}

func writeBenchstat(out io.Writer, results []measurement) error {
	sanitize := strings.NewReplacer(" ", "_", ",", "", "/", "_").Replace
	for _, r := range results {
		for i, c := range r.implementations {
			if i == 0 {
				c.name = "Skein"
			}
			for _, seconds := range r.times[i] {
				_, err := fmt.Fprintf(out, "BenchmarkSuite/row=%s/by=%s 1 %.1f ns/op\n", sanitize(r.name),
					sanitize(c.name), seconds*1e9)
				if err != nil {
					return err
				}
			}
		}
	}
	return nil
}

// writePlot draws each speedup as an SVG bar from 1×, on a logarithmic scale.
func writePlot(out io.Writer, results []measurement) error {
	const origin, pixelsPerDoubling, rowHeight = 620, 45, 18
	type plotElement struct {
		Label, Colour string
		X, Y, Width   int
	}
	getX := func(speedup float64) int { return origin + int(pixelsPerDoubling*min(max(math.Log2(speedup), -3), 6)) }
	var bars, ticks []plotElement
	for speedup := 0.125; speedup <= 64; speedup *= 2 {
		ticks = append(ticks, plotElement{Label: fmt.Sprint(speedup, "×"), X: getX(speedup)})
	}
	for _, r := range results {
		for i := 1; i < len(r.implementations); i++ {
			end := getX(r.computeSpeedup(i))
			label := fmt.Sprintf("%s, against %s: %.2f×", r.name, r.implementations[i].name, r.computeSpeedup(i))
			colour := "#2a7ab0"
			if end < origin {
				colour = "#d9822b"
			}
			bars = append(bars, plotElement{
				label,
				colour,
				min(end, origin),
				rowHeight * (len(bars) + 2),
				max(end-origin, origin-end, 1),
			})
		}
	}
	return template.Must(template.New("").Parse(plotTemplate)).Execute(out, struct {
		Bars, Ticks []plotElement
		Height      int
	}{bars, ticks, rowHeight * (len(bars) + 3)})
}

const plotTemplate = `<svg xmlns="http://www.w3.org/2000/svg" width="920" height="{{.Height}}"
  font-family="sans-serif" font-size="12">
<rect width="100%" height="100%" fill="white"/>
<text x="470" y="16" text-anchor="end" font-weight="bold">Skein's speed</text>
{{range .Ticks}}<line x1="{{.X}}" x2="{{.X}}" y1="22" y2="100%" stroke="#ddd"/>
<text x="{{.X}}" y="16" text-anchor="middle">{{.Label}}</text>
{{end}}{{range .Bars}}<text x="470" y="{{.Y}}" dy="10" text-anchor="end">{{.Label}}</text>
<rect x="{{.X}}" y="{{.Y}}" width="{{.Width}}" height="12" fill="{{.Colour}}"/>
{{end}}</svg>
`
