package main

import (
	"github.com/skein/skein"
	"github.com/skein/skein/math32"
	"github.com/skein/skein/rng"
)

// project computes dropout(X)·W₀.
type project struct {
	Out, Weights rows
	Inputs       matrix
	Dropout      dropout
}

func (k project) Run(i int) {
	var sum row
	for j, end := k.Inputs.Starts.At(i), k.Inputs.Starts.At(i+1); j < end; j++ {
		feature := int(k.Inputs.Columns.At(j))
		sum = sum.addScaled(k.Inputs.Values.At(j)*k.Dropout.computeFactor(i, feature), k.Weights.At(feature))
	}
	k.Out.Set(i, sum)
}

// activate applies ReLU and dropout in place. Fusing it into propagate would prevent the CPU from overlapping the loads
// of the next node's neighbours.
type activate struct {
	Hidden  rows
	Dropout dropout
}

func (k activate) Run(i int) {
	h, mask := k.Hidden.At(i), uint32(k.Dropout.computeMask(i, 0))
	for u := range hidden {
		h[u] = max(h[u], 0) * k.Dropout.Scale * float32(int32(mask>>u&1))
	}
	k.Hidden.Set(i, h)
}

// propagate computes Â·In.
type propagate struct {
	Out, In   rows
	Adjacency matrix
}

func (k propagate) Run(i int) { k.Out.Set(i, multiplyRow(k.Adjacency, i, k.In)) }

// output is the second layer. It computes (Â·H)·W₁, so that all transferred rows have the same width.
type output struct {
	// Weights has a row for each class.
	Hidden, Weights rows
	Adjacency       matrix
	Nodes           skein.Buffer1[node]
}

func (k output) findMaxLogit(aggregated row) (class int, logit float32) {
	logit = math32.Inf(-1)
	for c := range k.Weights.Size() {
		if z := aggregated.dot(k.Weights.At(c)); z > logit {
			class, logit = c, z
		}
	}
	return class, logit
}

// score counts the correct predictions in each split.
type score struct {
	output
	Right skein.Bins[int]
}

func (k score) Run(i int) {
	if class, _ := k.findMaxLogit(multiplyRow(k.Adjacency, i, k.Hidden)); class == int(k.Nodes.At(i).Label) {
		k.Right.Combine(int(k.Nodes.At(i).Split), 1)
	}
}

// crossEntropy computes the loss and its gradients with respect to W₁ and Â·H.
type crossEntropy struct {
	output
	Slopes   rows
	Gradient skein.Bins[row]
	Loss     skein.Reduction[float32]
	// Share is the weight of one training node.
	Share float32
}

func (k crossEntropy) Run(i int) {
	var gradient row
	if v := k.Nodes.At(i); v.Split == training {
		aggregated := multiplyRow(k.Adjacency, i, k.Hidden)
		_, maxLogit := k.findMaxLogit(aggregated)
		var total float32
		for c := range k.Weights.Size() {
			total += math32.Exp(aggregated.dot(k.Weights.At(c)) - maxLogit)
		}
		logTotal := maxLogit + math32.Log(total)
		for c := range k.Weights.Size() {
			logProbability := aggregated.dot(k.Weights.At(c)) - logTotal
			logitGradient := math32.Exp(logProbability)
			if c == int(v.Label) {
				logitGradient--
				k.Loss.Combine(-k.Share * logProbability)
			}
			gradient = gradient.addScaled(k.Share*logitGradient, k.Weights.At(c))
			k.Gradient.Combine(c, row{}.addScaled(k.Share*logitGradient, aggregated))
		}
	}
	k.Slopes.Set(i, gradient)
}

// deactivate backpropagates Slopes through dropout and ReLU, whose derivative is nonzero only where Hidden is positive.
type deactivate struct {
	Slopes, Hidden rows
	Scale          float32
}

func (k deactivate) Run(i int) {
	gradient, h := k.Slopes.At(i), k.Hidden.At(i)
	for u := range hidden {
		var derivative float32
		if h[u] > 0 {
			derivative = k.Scale
		}
		gradient[u] *= derivative
	}
	k.Slopes.Set(i, gradient)
}

// unproject computes dropout(X)ᵀ·Slopes for each tile of nodes.
type unproject struct {
	Parts   skein.Buffer2[row]
	Slopes  rows
	Tiles   matrix
	Dropout dropout
}

func (k unproject) Run(tile, feature int) {
	_, features := k.Parts.Size()
	r := tile*features + feature
	var sum row
	for j, end := k.Tiles.Starts.At(r), k.Tiles.Starts.At(r+1); j < end; j++ {
		i := int(k.Tiles.Columns.At(j))
		sum = sum.addScaled(k.Tiles.Values.At(j)*k.Dropout.computeFactor(i, feature), k.Slopes.At(i))
	}
	k.Parts.Set(tile, feature, sum)
}

const weightDecay = 5e-4

// sumTiles sums the per-tile partial gradients into the gradient with respect to W₀, and adds the weight decay.
type sumTiles struct {
	Gradient, Weights rows
	Parts             skein.Buffer2[row]
	Loss              skein.Reduction[float32]
}

func (k sumTiles) Run(feature int) {
	tiles, _ := k.Parts.Size()
	w := k.Weights.At(feature)
	sum := row{}.addScaled(weightDecay, w)
	for tile := range tiles {
		sum = sum.Combine(k.Parts.At(tile, feature))
	}
	k.Gradient.Set(feature, sum)
	k.Loss.Combine(weightDecay / 2 * w.dot(w))
}

// layer is a weight matrix with its gradient and Adam's moment estimates.
type layer struct{ Weights, Gradient, Mean, Square rows }

type glorot struct {
	Weights rows
	Seed    uint64
}

func (k glorot) Run(i int) {
	random, bound := rng.New(k.Seed, i), math32.Sqrt(6/float32(hidden+k.Weights.Size()))
	var w row
	for u := range hidden {
		w[u] = bound * (2*random.Float32() - 1)
	}
	k.Weights.Set(i, w)
}

const learningRate, meanDecay, squareDecay, epsilon = 0.01, 0.9, 0.999, 1e-8

type adam struct {
	layer
	// MeanScale and SquareScale are the bias corrections of the zero-initialized moment estimates.
	MeanScale, SquareScale float32
}

func (k adam) Run(i int) {
	w, g, mean, square := k.Weights.At(i), k.Gradient.At(i), k.Mean.At(i), k.Square.At(i)
	for u := range hidden {
		mean[u] = meanDecay*mean[u] + (1-meanDecay)*g[u]
		square[u] = squareDecay*square[u] + (1-squareDecay)*g[u]*g[u]
		w[u] -= learningRate * k.MeanScale * mean[u] / (math32.Sqrt(k.SquareScale*square[u]) + epsilon)
	}
	k.Weights.Set(i, w)
	k.Mean.Set(i, mean)
	k.Square.Set(i, square)
}
