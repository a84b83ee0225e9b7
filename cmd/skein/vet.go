package main

import (
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/tools/go/analysis"
	"golang.org/x/tools/go/analysis/checker"
	"golang.org/x/tools/go/packages"

	"github.com/skein/skein/vet"
)

func loadPackages(patterns []string, tags string, tests bool) ([]*packages.Package, error) {
	config := &packages.Config{Mode: packages.LoadSyntax, Tests: tests, BuildFlags: []string{"-tags=" + tags}}
	loaded, err := packages.Load(config, patterns...)
	switch {
	case err != nil:
		return nil, err
	case packages.PrintErrors(loaded) > 0:
		return nil, errors.New("the packages do not compile")
	case len(loaded) == 0:
		return nil, fmt.Errorf("no package matches %s", strings.Join(patterns, " "))
	}
	return loaded, nil
}

func newVetCommand() *cobra.Command {
	var tags string
	command := &cobra.Command{
		Use: "vet [PACKAGES]", Short: "Report the kernel compiler's errors, without running",
		RunE: func(command *cobra.Command, patterns []string) error {
			loaded, err := loadPackages(patterns, tags, true)
			if err != nil {
				return err
			}
			results, err := checker.Analyze([]*analysis.Analyzer{vet.Analyzer}, loaded, nil)
			if err != nil {
				return err
			}
			if err := results.PrintText(command.ErrOrStderr(), -1); err != nil {
				return err
			}
			for _, action := range results.Roots {
				if action.Err != nil || len(action.Diagnostics) > 0 {
					return errors.New("some kernels would be refused")
				}
			}
			return nil
		},
	}
	command.Flags().StringVar(&tags, "tags", "", "build tags")
	return command
}
