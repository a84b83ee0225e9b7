// Ranks performs the actions in its arguments. An action is NAME or NAME=NUMBER,
// and the prefix RANK: limits it to one rank. Those after "run" are performed within a Run.
package main

import (
	"cmp"
	"errors"
	"fmt"
	"log"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/skein/skein"
	"github.com/skein/skein/collective"
	"github.com/skein/skein/mapping"
)

func performActions(q *skein.Queue, actions []string) error {
	rank := cmp.Or(os.Getenv("PMIX_RANK"), os.Getenv("PMI_RANK"), os.Getenv("PMI_ID"), os.Getenv("SLURM_PROCID"))
	for _, action := range actions {
		name, argument, _ := strings.Cut(strings.TrimPrefix(action, rank+":"), "=")
		number, _ := strconv.Atoi(argument)
		switch name {
		case "exit":
			os.Exit(number)
		case "sleep":
			time.Sleep(time.Duration(number) * time.Second)
		case "fail":
			return errors.New("the program failed")
		case "allocate":
			q.HostOn(0, func(*skein.Task) error { return nil }, skein.NewBuffer1[byte](q, number).Overwrite(skein.All()))
		case "communicator":
			q.Collective(func(_ *skein.Task, c *collective.Comm) error {
				_, err := c.MPI()
				return err
			})
		}
	}
	return nil
}

func main() {
	actions := os.Args[1:]
	runIndex := slices.Index(actions, "run")
	if runIndex < 0 {
		runIndex = len(actions)
	}
	if err := performActions(nil, actions[:runIndex]); err != nil {
		log.Fatal(err)
	} else if runIndex == len(actions) {
		return
	}
	var options []skein.Option
	if slices.Contains(actions, "lanes") {
		options = append(options, skein.WithDeviceSelector(func(_ int, offered []mapping.Device) []mapping.Device {
			fmt.Printf("lanes %d\n", offered[0].Lanes)
			return offered
		}))
	}
	err := skein.Run(func(q *skein.Queue) error {
		if err := cmp.Or(q.Wait(), performActions(q, actions[runIndex:]), q.Wait()); err != nil {
			return err
		}
		fmt.Printf("rank %d of %d\n", q.Rank(), q.Ranks())
		return nil
	}, options...)
	if err != nil {
		log.Fatal(err)
	}
}
