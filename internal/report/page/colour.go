package page

import (
	"fmt"
	"image/color"
	"math"
)

// ramp is a series of evenly spaced colours, from the worst figure to the best.
type ramp []color.NRGBA

// Both ramps can be read without telling red from green.
var (
	sequential = ramp{{40, 22, 82, 255}, {52, 84, 148, 255}, {36, 148, 150, 255}, {120, 200, 130, 255}, {238, 236, 150, 255}}
	diverging  = ramp{{165, 15, 35, 255}, {240, 128, 92, 255}, {240, 240, 236, 255}, {118, 174, 214, 255}, {28, 88, 166, 255}}
	// failedColour marks a square whose transfer has no figure.
	failedColour = color.NRGBA{0, 0, 0, 255}
)

// at gives the colour that share of the way along the ramp.
func (r ramp) at(share float64) color.NRGBA {
	position := max(0, min(share, 1)) * float64(len(r)-1)
	low := min(int(position), len(r)-2)
	blend := func(a, b uint8) uint8 {
		return uint8(math.Round(float64(a) + (float64(b)-float64(a))*(position-float64(low))))
	}
	return color.NRGBA{blend(r[low].R, r[low+1].R), blend(r[low].G, r[low+1].G), blend(r[low].B, r[low+1].B), 255}
}

func hex(c color.NRGBA) string { return fmt.Sprintf("#%02x%02x%02x", c.R, c.G, c.B) }

func isDark(c color.NRGBA) bool { return 299*int(c.R)+587*int(c.G)+114*int(c.B) < 140_000 }

// scale maps figures to shares between 0 and 1.
type scale struct {
	low, high   float64
	logarithmic bool
}

func (s scale) share(value float64) float64 {
	if s.logarithmic {
		return math.Log(value/s.low) / math.Log(s.high/s.low)
	}
	return (value - s.low) / (s.high - s.low)
}

func (s scale) value(share float64) float64 {
	if s.logarithmic {
		return s.low * math.Pow(s.high/s.low, share)
	}
	return s.low + share*(s.high-s.low)
}
