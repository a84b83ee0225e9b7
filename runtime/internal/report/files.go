package report

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/skein/skein/collective"
	"github.com/skein/skein/internal/compiler/emit"
	"github.com/skein/skein/runtime/internal/report/graphs"
	"github.com/skein/skein/runtime/internal/report/trace"
)

// RankData is one rank's part of the files that rank 0 writes.
type RankData struct {
	Rank     int
	Commands graphs.Graph
	Events   []trace.Event
}

func (r *Reporter) getRankData() RankData {
	data := RankData{Rank: r.topology.Rank, Commands: r.graphs.Commands}
	if r.trace != nil {
		data.Events, _ = r.trace.Events()
	}
	return data
}

// NeedsGather reports whether a successful run must call GatherRankData.
func (r *Reporter) NeedsGather() bool {
	return (r.printsGraphs || r.trace != nil) && r.topology.Ranks > 1 && !r.settings.IsDryRun()
}

// GatherRankData is collective. It returns the data of all ranks on rank 0, and nil on the others.
func (r *Reporter) GatherRankData(c *collective.Comm) (gathered []RankData, err error) {
	encoded, err := json.Marshal(r.getRankData())
	if err != nil {
		return nil, err
	}
	if encoded, err = collective.Gather(c, 0, encoded); err != nil {
		return nil, err
	}
	decoder := json.NewDecoder(bytes.NewReader(encoded))
	for decoder.More() {
		var data RankData
		if err := decoder.Decode(&data); err != nil {
			return nil, err
		}
		gathered = append(gathered, data)
	}
	return gathered, nil
}

// WriteFiles writes the reports of a stopped run. If gathered is nil, the files have only this rank's data.
func (r *Reporter) WriteFiles(gathered []RankData, hasFailed bool) error {
	var errs []error
	if r.isRoot() || gathered == nil && hasFailed {
		errs = append(errs, r.WriteTrace(gathered))
	}
	if r.printsGraphs {
		errs = append(errs, r.writeGraphs(gathered))
	}
	if r.trace != nil {
		if _, isTruncated := r.trace.Events(); isTruncated {
			r.Warnings.logOnce("trace",
				"the trace stops after %d events of a rank; run fewer steps to see all", trace.MaxEvents)
		}
	}
	if r.variants != nil {
		record, err := emit.EncodeRecord(slices.Collect(maps.Keys(r.variants)))
		errs = append(errs, err, writeFile(r.settings.RecordFile, record))
	}
	return errors.Join(errs...)
}

func (r *Reporter) writeGraphs(gathered []RankData) error {
	directory := r.settings.GraphDirectory
	if r.graphs.Instructions.Omitted+r.graphs.Commands.Omitted > 0 {
		r.Warnings.logOnce("graphs",
			"the printed graphs stop after %d nodes each; run fewer steps to see them whole", graphs.MaxNodes)
	}
	path := filepath.Join(directory, FormatRankPath("instruction.dot", r.topology.Rank))
	err := writeFile(path, r.graphs.Instructions.FormatDOT("instructions", "I"))
	if !r.isRoot() {
		return err
	}
	commands := map[int]*graphs.Graph{r.topology.Rank: &r.graphs.Commands}
	for _, data := range gathered {
		commands[data.Rank] = &data.Commands
	}
	return errors.Join(err,
		writeFile(filepath.Join(directory, "task.dot"), r.graphs.Tasks.FormatDOT("tasks", "T")),
		writeFile(filepath.Join(directory, "command.dot"), graphs.FormatCommandDOT(commands)))
}

// WriteTrace writes the events in gathered. If that is nil, it writes this rank's events
// to a file of this rank, which is safe while the run continues.
func (r *Reporter) WriteTrace(gathered []RankData) error {
	path := r.settings.TraceFile
	if r.trace == nil || path == "" {
		return nil
	}
	if !r.isRoot() {
		path = FormatRankPath(path, r.topology.Rank)
	}
	var events []trace.Event
	if gathered == nil {
		events, _ = r.trace.Events()
	}
	for _, data := range gathered {
		events = append(events, data.Events...)
	}
	contents, err := trace.EncodeFile(events)
	if err != nil {
		return err
	}
	return writeFile(path, contents)
}

func writeFile(path string, contents []byte) error {
	return errors.Join(os.MkdirAll(filepath.Dir(path), 0o777), os.WriteFile(path, contents, 0o666))
}

// FormatRankPath returns a distinct path for each rank. It replaces "{rank}" in path, or else
// inserts a rank other than 0 before the extension. An empty path stays empty.
func FormatRankPath(path string, rank int) string {
	if strings.Contains(path, "{rank}") {
		return strings.ReplaceAll(path, "{rank}", strconv.Itoa(rank))
	}
	if rank == 0 || path == "" {
		return path
	}
	extension := filepath.Ext(path)
	return fmt.Sprint(strings.TrimSuffix(path, extension), ".", rank, extension)
}
