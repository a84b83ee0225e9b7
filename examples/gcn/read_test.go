package main

import (
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/skein/skein/internal/testenv"
)

const (
	sampleNodes = "# id label split features\n2 -1 test\n0 1 train 4 0 4\r\n\n3\t2 Test 1\n1 0 val 2\n"
	sampleEdges = "0 1\n1 0 # again\n1 1\n1 3\n"
)

func parseGraph(t *testing.T, directory, nodes, edges string) (*graph, error) {
	err := errors.Join(os.WriteFile(filepath.Join(directory, "nodes.txt"), []byte(nodes), 0o600),
		os.WriteFile(filepath.Join(directory, "edges.txt"), []byte(edges), 0o600))
	if err != nil {
		t.Fatal(err)
	}
	return readGraph(directory, false)
}

func TestUnorderedNodesAndDuplicateEntries(t *testing.T) {
	g, err := parseGraph(t, t.TempDir(), sampleNodes, sampleEdges)
	if err != nil {
		t.Fatal(err)
	}
	adjacency, adjacencyErr := g.buildAdjacency()
	inputs, err := g.buildInputs()
	if err := errors.Join(adjacencyErr, err); err != nil {
		t.Fatal(err)
	}
	actual := fmt.Sprintf("%v %d %v %v %.2f %v", g.nodes, g.classes, adjacency.Starts, adjacency.Columns,
		adjacency.Values, *inputs)
	const expected = "[{1 1} {0 2} {0 0} {2 3}] 3 [0 2 5 6 8] [0 1 0 1 3 2 1 3] [0.50 0.41 0.41 0.33 0.41 1.00 0.41 0.50] {4 5 [0 2 3 3 4] [0 4 2 1] [0.5 0.5 1 1]}"
	if actual != expected {
		t.Errorf("got  %s\nwant %s", actual, expected)
	}
}

func TestInvalidGraphErrors(t *testing.T) {
	for expected, texts := range map[string][2]string{
		`nodes.txt: line 7: expected "ID LABEL`:    {sampleNodes + "4 1\n"},
		`line 7: the label is "250"`:               {sampleNodes + "4 250 none\n"},
		`line 7: the split is "dev"`:               {sampleNodes + "4 1 dev\n"},
		`line 7: the feature is "3:0.5"`:           {sampleNodes + "4 1 none 3:0.5\n"},
		`line 7: the feature is "2000000000"`:      {sampleNodes + "4 1 none 2000000000\n"},
		"nodes.txt: line 7: the id is 2000000000":  {sampleNodes + "2000000000 1 none\n"},
		"line 7: node 0 is also on line 3":         {sampleNodes + "0 1 none\n"},
		"no node with a label has the split train": {"0 -1 train 1\n1 0 test 1\n"},
		"no node has a feature":                    {"0 0 train\n1 0 test\n"},
		`edges.txt: line 5: the node is "4"`:       {sampleNodes, sampleEdges + "0 4\n"},
		`edges.txt: line 1: expected "FROM TO"`:    {sampleNodes, "0,1\n"},
	} {
		if _, err := parseGraph(t, t.TempDir(), texts[0], texts[1]); err == nil ||
			!strings.Contains(err.Error(), expected) {
			t.Errorf("got %v, want %q", err, expected)
		}
	}
}

// Every accepted graph must yield valid matrices, and labels below its class count.
func FuzzRead(f *testing.F) {
	testenv.SeedFuzzCorpus(f, []byte(sampleEdges+"|"+sampleNodes), 400)
	directory := f.TempDir()
	f.Fuzz(func(t *testing.T, data []byte) {
		edges, nodes, _ := strings.Cut(string(data), "|")
		g, err := parseGraph(t, directory, nodes, edges)
		if err != nil {
			if !strings.Contains(err.Error(), ".txt: ") {
				t.Errorf("%q gave an error with no file: %v", data, err)
			}
			return
		}
		_, adjacencyErr := g.buildAdjacency()
		_, err = g.buildInputs()
		for _, v := range g.nodes {
			if err := errors.Join(adjacencyErr, err); err != nil || int(v.Label) >= g.classes {
				t.Fatalf("%q gave %+v, %v", data, g, err)
			}
		}
	})
}

func TestCoraAdjacencyMatrix(t *testing.T) {
	g, err := readGraph(testenv.GetDatasetPath(t, "cora"), false)
	if err != nil {
		t.Fatal(err)
	}
	adjacency, err := g.buildAdjacency()
	if err != nil {
		t.Fatal(err)
	}
	var sum float64
	for _, value := range adjacency.Values {
		sum += float64(value)
	}
	counts := fmt.Sprint(len(g.nodes), g.featureCount, g.classes, g.countNodes(training), g.countNodes(validation),
		g.countNodes(test))
	if counts != "2708 1433 7 140 500 1000" || math.Abs(sum-2505.3392705146252) > 1e-4 {
		t.Errorf("the counts are %s, and the entries sum to %v", counts, sum)
	}
}
