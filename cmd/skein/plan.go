package main

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"
)

func newPlanCommand() *cobra.Command {
	var nodes, rank int
	var devices, directory string
	command := &cobra.Command{
		Use: "plan -nodes N -- PROGRAM [ARGUMENTS]", Short: "Dry-run a program, and draw its graphs",
		Args: cobra.MinimumNArgs(1),
		RunE: func(command *cobra.Command, args []string) error {
			if nodes < 1 {
				return fmt.Errorf("-nodes is %d; give the number of ranks to plan for", nodes)
			}
			tempDirectory, err := os.MkdirTemp("", "skein-plan")
			if err != nil {
				return err
			}
			defer os.RemoveAll(tempDirectory)
			program := exec.Command(args[0], args[1:]...)
			program.Stdin, program.Stdout, program.Stderr = os.Stdin, command.OutOrStdout(), command.ErrOrStderr()
			program.Env = append(os.Environ(), fmt.Sprint("SKEIN_DRY_RUN_NODES=", nodes),
				fmt.Sprint("SKEIN_DRY_RUN_RANK=", rank),
				"SKEIN_PRINT_GRAPHS=on", "SKEIN_GRAPH_DIR="+tempDirectory)
			if devices != "" {
				program.Env = append(program.Env, "SKEIN_DEVICES="+devices)
			}
			if err := program.Run(); err != nil {
				return fmt.Errorf("%s: %w", args[0], err)
			}
			graphs, _ := filepath.Glob(filepath.Join(tempDirectory, "*.dot"))
			if len(graphs) == 0 {
				return fmt.Errorf("%s did not call skein.Run, or chose its own directory for graphs", args[0])
			}
			return writeGraphs(command, graphs, directory)
		},
	}
	flags := command.Flags()
	flags.IntVar(&nodes, "nodes", 0, "the number of ranks")
	flags.IntVar(&rank, "rank", 0, "the rank to play")
	flags.StringVar(&devices, "devices", "", "its devices, as in SKEIN_DEVICES")
	flags.StringVar(&directory, "out", ".", "the directory for the graphs")
	return command
}

// writeGraphs copies the DOT files in graphs to directory, and renders each to SVG if Graphviz is installed.
func writeGraphs(command *cobra.Command, graphs []string, directory string) error {
	_, graphvizErr := exec.LookPath("dot")
	for _, graph := range graphs {
		text, err := os.ReadFile(graph)
		path := filepath.Join(directory, filepath.Base(graph))
		if err := errors.Join(err, os.MkdirAll(directory, 0o777), os.WriteFile(path, text, 0o666)); err != nil {
			return err
		}
		if graphvizErr == nil {
			// nslimit and mclimit bound the layout iterations, which would otherwise take minutes on a large graph.
			dot := exec.Command("dot", "-Tsvg", "-Gnslimit=2", "-Gmclimit=0.5")
			dot.Stdin = bytes.NewReader(text)
			dot.Stderr = command.ErrOrStderr()
			path = strings.TrimSuffix(path, ".dot") + ".svg"
			svg, err := dot.Output()
			if err := errors.Join(err, os.WriteFile(path, svg, 0o666)); err != nil {
				return fmt.Errorf("drawing %s: %w", path, err)
			}
		}
		fmt.Fprintln(command.OutOrStdout(), "wrote", path)
	}
	if graphvizErr != nil {
		fmt.Fprintln(command.ErrOrStderr(), "to get the graphs as SVG too, install Graphviz")
	}
	return nil
}
