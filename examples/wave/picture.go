package main

import (
	"errors"
	"image"
	"image/color"
	"image/png"
	"os"

	"github.com/skein/skein/math32"
)

// writePicture draws crests red and troughs blue, around the resting level of 1.
func writePicture(path string, field []float32, n int) error {
	var highest float32 = 1e-30
	for _, v := range field {
		highest = max(highest, math32.Abs(v-1))
	}
	picture := image.NewRGBA(image.Rect(0, 0, n, n))
	for i, v := range field {
		pale := uint8(255 * (1 - math32.Abs(v-1)/highest))
		shade := color.RGBA{R: 255, G: pale, B: pale, A: 255}
		if v < 1 {
			shade.R, shade.B = shade.B, shade.R
		}
		picture.SetRGBA(i%n, i/n, shade)
	}
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	return errors.Join(png.Encode(file, picture), file.Close())
}
