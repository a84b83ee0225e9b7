package main

import (
	"embed"
	"math"

	"github.com/skein/skein"
	"github.com/skein/skein/examples/shell/conduction"
)

//go:embed compact.go
var compactSource embed.FS

// These cases compare a shell that fills 5% of its bounding box with a dense box of equal point count.
func init() {
	skein.RegisterSource(compactSource)
	for _, name := range []string{"centred", "7-point"} {
		workloads[name] = func(q *skein.Queue, n int) (func(), func() (float64, error)) {
			return setUpShell(q, name, n, false)
		}
	}
	roles["dense"] = func(name string, size, repeats int) error {
		return timeWorkload(func(q *skein.Queue, n int) (func(), func() (float64, error)) {
			return setUpShell(q, name, n, true)
		}, size, repeats)
	}
	registerCases(func(s *suite) error {
		for _, name := range []string{"centred", "7-point"} {
			for _, z := range [][2]int{{128, 2000}, {300, 200}, {500, 60}, {700, 20}} {
				s.addCase("shell", name, z[0], z[1], s.newSkeinImplementation("", "cpu"),
					implementation{
						"dense, one pass per kernel",
						s.newRoleCommand("cpu", "dense", "SKEIN_TILING=off", "SKEIN_FUSION=off"),
					}, implementation{"dense, tiled", s.newRoleCommand("cpu", "dense")})
			}
		}
		return nil
	})
}

type relax conduction.Step

func (k relax) Run(z, y, x int) { k.Next.Set(z, y, x, 0.5*k.Next.At(z, y, x)+0.5*k.U.At(z, y, x)) }

func setUpShell(q *skein.Queue, name string, n int, dense bool) (repeat func(), result func() (float64, error)) {
	shell := conduction.Shell(n, 0.05)
	items := shell
	if name == "7-point" {
		items = conduction.Inside(shell)
	}
	side := int(math.Cbrt(float64(items.Len())) + 0.5)
	planes := (items.Len() + side*side/2) / (side * side)
	launch := func(k skein.Kernel3) { q.Over3(items, k) }
	var u [2]conduction.Field
	for i := range u {
		if dense {
			u[i] = skein.NewBuffer3[float32](q, planes+2, side+2, side+2)
			q.For3(u[i].Range(), conduction.Warm{U: u[i]})
			launch = func(k skein.Kernel3) {
				q.For3(skein.Box(skein.Span(1, planes+1), skein.Span(1, side+1), skein.Span(1, side+1)), k)
			}
		} else {
			u[i] = skein.NewCompact3[float32](q, shell)
			q.Over3(shell, conduction.Warm{U: u[i]})
		}
	}
	return func() {
		u[0], u[1] = u[1], u[0]
		if name == "centred" {
			launch(relax{u[0], u[1]})
		} else {
			launch(conduction.Step{Next: u[0], U: u[1]})
		}
	}, skipResult
}
