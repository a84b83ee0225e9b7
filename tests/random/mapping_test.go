package random

import (
	"fmt"
	"hash/fnv"
	"math/rand/v2"

	"github.com/skein/skein"
	"github.com/skein/skein/mapping"
)

// randomMapper is a mapper whose results are a pseudorandom function of seed and its arguments.
type randomMapper struct{ seed uint64 }

func (w randomMapper) newRand(keys ...any) *rand.Rand {
	digest := fnv.New64a()
	fmt.Fprint(digest, keys...)
	return rand.New(rand.NewPCG(w.seed, digest.Sum64()))
}

func drawSlicing(r *rand.Rand, ownerCount int) (s mapping.Slicing) {
	if r.IntN(3) == 0 {
		s.Rounds = 2 + r.IntN(3)
	}
	if r.IntN(2) == 0 {
		for range ownerCount {
			s.Weights = append(s.Weights, float64(r.IntN(4)))
		}
		s.Weights[r.IntN(ownerCount)] += r.Float64() + 0.01
	}
	return s
}

func (w randomMapper) Choose(t mapping.Task) []mapping.Device {
	r := w.newRand("devices", t.Name, t.Size, t.Rank)
	r.Shuffle(len(t.Devices), func(i, j int) { t.Devices[i], t.Devices[j] = t.Devices[j], t.Devices[i] })
	return t.Devices[:1+r.IntN(len(t.Devices))]
}

func (w randomMapper) SliceOverRanks(t mapping.Task) mapping.Slicing {
	return drawSlicing(w.newRand("ranks", t.Name, t.Size), t.Ranks)
}

func (w randomMapper) SliceOverDevices(t mapping.Task, chosen []mapping.Device) mapping.Slicing {
	return drawSlicing(w.newRand("slices", t.Name, t.Size, t.Rank), len(chosen))
}

func (w randomMapper) Place(t mapping.Task, u mapping.Use, d mapping.Device) mapping.Memory {
	if w.newRand("memory", t.Name, t.Rank, u.Field, d.Index).IntN(4) == 0 {
		return mapping.ZeroCopy
	}
	return d.Memory
}

// drawMappingOptions uses r only for the options that may differ between ranks.
func (p *program) drawMappingOptions(r *rand.Rand, featureCounts map[string]int) (options []skein.Option) {
	if w := (randomMapper{p.seed}); w.newRand().IntN(2) == 0 {
		options = append(options, skein.WithMapper(w))
		featureCounts["a mapper"]++
	}
	if r.IntN(6) == 0 {
		options = append(options, skein.WithMemory("zero-copy"))
		featureCounts["zero-copy"]++
	}
	if r.IntN(2) == 0 {
		// The limit ranges from twice the size of an array to 1/16 of it.
		p.memoryLimit = 8*p.size[0]*p.size[1]*p.size[2]>>r.IntN(6) + 1 + r.IntN(1024)
		options = append(options, skein.WithMemoryCap(p.memoryLimit))
		featureCounts["a cap"]++
	}
	return options
}
