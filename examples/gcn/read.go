package main

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/skein/skein/internal/textfile"
	"github.com/skein/skein/sparse"
)

const (
	// maxClasses keeps the second layer's gradient within the bins of a reduction.
	maxClasses = 250
	// maxFeatures bounds the size of the weight matrix that one large column index can allocate.
	maxFeatures = 1 << 20
)

// readGraph reads nodes.txt and edges.txt from directory.
func readGraph(directory string, directed bool) (*graph, error) {
	g, nodes := &graph{directed: directed}, filepath.Join(directory, "nodes.txt")
	var records []nodeRecord
	err := textfile.ReadFile(nodes, func(s *textfile.Scanner) (err error) {
		records, err = g.readNodes(s)
		return err
	})
	if err != nil {
		return nil, err
	}
	if err := g.storeNodes(records); err != nil {
		return nil, fmt.Errorf("%s: %w", nodes, err)
	}
	return g, textfile.ReadFile(filepath.Join(directory, "edges.txt"), g.readEdges)
}

type nodeRecord struct {
	node
	id, line int
}

var splitNames = []string{unused: "none", training: "train", validation: "val", test: "test"}

func (g *graph) readNodes(s *textfile.Scanner) (records []nodeRecord, err error) {
	for s.SkipComments('#'); s.Scan(); {
		if len(s.Fields) < 3 {
			return nil, s.Unexpected("ID LABEL SPLIT FEATURE...")
		}
		id, err := s.Int(0, "id", 0, sparse.MaxSize-1)
		if err != nil {
			return nil, err
		}
		label, err := s.Int(1, "label", -1, maxClasses-1)
		if err != nil {
			return nil, err
		}
		splitIndex := slices.Index(splitNames, strings.ToLower(string(s.Fields[2])))
		if splitIndex < 0 {
			return nil, fmt.Errorf("the split is %.40q, but must be one of %s", s.Fields[2],
				strings.Join(splitNames, ", "))
		}
		for field := 3; field < len(s.Fields); field++ {
			feature, err := s.Int(field, "feature", 0, maxFeatures-1)
			if err != nil {
				return nil, err
			}
			g.features, g.featureCount = append(g.features, entry{Row: int32(id), Col: int32(feature)}),
				max(g.featureCount, feature+1)
		}
		var v node
		if label >= 0 {
			v, g.classes = node{uint8(label), split(splitIndex)}, max(g.classes, label+1)
		}
		records = append(records, nodeRecord{v, id, s.Line()})
	}
	return records, nil
}

// storeNodes stores records in g.nodes, indexed by id, and validates the ids, splits and features.
func (g *graph) storeNodes(records []nodeRecord) error {
	g.nodes = make([]node, len(records))
	lines := make([]int, len(records))
	for _, v := range records {
		switch {
		case v.id >= len(records):
			return fmt.Errorf("line %d: the id is %d, but the file has %d nodes; number them from 0, with no gaps",
				v.line, v.id, len(records))
		case lines[v.id] > 0:
			return fmt.Errorf("line %d: node %d is also on line %d; list each node once", v.line, v.id, lines[v.id])
		}
		g.nodes[v.id], lines[v.id] = v.node, v.line
	}
	for _, required := range []split{training, test} {
		if g.countNodes(required) == 0 {
			return fmt.Errorf("no node with a label has the split %s; mark some", splitNames[required])
		}
	}
	if g.featureCount == 0 {
		return errors.New("no node has a feature; list the columns whose feature is 1 after the split")
	}
	return nil
}

func (g *graph) readEdges(s *textfile.Scanner) error {
	for s.SkipComments('#'); s.Scan(); {
		if err := s.Expect("FROM", "TO"); err != nil {
			return err
		}
		var endpoints [2]int32
		for field := range endpoints {
			id, err := s.Int(field, "node", 0, len(g.nodes)-1)
			if err != nil {
				return err
			}
			endpoints[field] = int32(id)
		}
		g.edges = append(g.edges, entry{Row: endpoints[1], Col: endpoints[0]})
	}
	return nil
}
