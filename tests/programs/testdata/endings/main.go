// Endings runs until rank 1 ends it, in the way that its argument names.
package main

import (
	"cmp"
	"embed"
	"errors"
	"fmt"
	"log"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/skein/skein"
)

//go:embed *.go
var source embed.FS

func init() { skein.RegisterSource(source) }

type shift struct{ Out, In skein.Buffer1[int] }

func (k shift) Run(i int) { k.Out.Set(i, k.In.At(max(i-1, 0))+1) }

type endless struct{ Out skein.Buffer1[int] }

func (k endless) Run(i int) {
	n := i
	for n != -1 {
		n = (5*n + 1) & 255
	}
	k.Out.Set(i, n)
}

var (
	ending  = os.Args[1]
	handled = make(chan os.Signal, 2)
)

func program(q *skein.Queue) error {
	a, b := skein.NewBuffer1[int](q, 1000), skein.NewBuffer1[int](q, 1000)
	for turn := 0; len(handled) == 0; turn++ {
		q.For1(a.Range(), shift{b, a})
		q.For1(a.Range(), shift{a, b})
		if err := q.Wait(); err != nil {
			return err
		}
		if turn == 2 {
			if err := end(q, a); err != nil {
				return err
			}
		}
		time.Sleep(10 * time.Millisecond)
	}
	return nil
}

func end(q *skein.Queue, a skein.Buffer1[int]) error {
	switch ending {
	case "memory":
		q.HostOn(1, func(*skein.Task) error { return nil }, skein.NewBuffer1[int](q, 1<<40).Write(skein.All()))
	case "endless":
		q.For1(a.Range(), endless{a}, skein.Unsplit())
		q.Flush()
		time.Sleep(time.Second)
	case "asleep":
		if q.Rank() != 1 {
			time.Sleep(time.Hour)
		}
	case "handler":
		signal.Notify(handled, os.Interrupt, syscall.SIGTERM)
	}
	if q.Rank() != min(1, q.Ranks()-1) {
		return nil
	}
	switch ending {
	case "return", "asleep", "endless":
		return errors.New("gave up")
	case "panic":
		panic("gave up")
	case "exit0":
		os.Exit(0)
	case "exit3":
		os.Exit(3)
	case "kill":
		return syscall.Kill(os.Getpid(), syscall.SIGKILL)
	}
	fmt.Println("running")
	return nil
}

func main() {
	second := cmp.Or(os.Getenv("OMPI_COMM_WORLD_RANK"), os.Getenv("PMI_RANK"), os.Getenv("SLURM_PROCID")) == "1"
	var options []skein.Option
	if second && ending == "device" {
		options = append(options, skein.WithDevices("cuda:0"))
	}
	if second && ending == "setting" {
		options = append(options, skein.WithThreads(-1))
	}
	err := skein.Job(func() error {
		if ending == "fewer" {
			if err := skein.Run(func(*skein.Queue) error { return nil }); err != nil || second {
				return err
			}
		}
		return skein.Run(program, options...)
	})
	if err != nil {
		log.Fatal(err)
	}
	time.Sleep(100 * time.Millisecond)
	fmt.Println("handled", len(handled))
}
