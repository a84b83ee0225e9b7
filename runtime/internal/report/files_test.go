package report

import "testing"

func TestFormatRankPath(t *testing.T) {
	for _, c := range []struct {
		path     string
		rank     int
		expected string
	}{
		{"out/m.prom", 0, "out/m.prom"},
		{"out/m.prom", 3, "out/m.3.prom"},
		{"out.d/m", 3, "out.d/m.3"},
		{"{rank}/m-{rank}.prom", 0, "0/m-0.prom"},
		{"", 3, ""},
	} {
		if actual := FormatRankPath(c.path, c.rank); actual != c.expected {
			t.Errorf("FormatRankPath(%q, %d) = %q, expected %q", c.path, c.rank, actual, c.expected)
		}
	}
}
