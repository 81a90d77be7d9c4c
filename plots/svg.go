package plots

import (
	"bytes"
	"encoding/xml"
	"fmt"
	"image"
	"image/color"
	"math"
	"math/cmplx"
	"strconv"
	"strings"
	"unicode"

	xfont "golang.org/x/image/font"
	"gonum.org/v1/plot/font"
	"gonum.org/v1/plot/vg"
)

// svgCanvas is a vg.CanvasSizer for lines, circles and text. Its unit is the point. It writes small SVG, fit to stand
// inside an HTML page: that has no ids, styles or links, and its text stays text.
type svgCanvas struct {
	width, height vg.Length
	state
	saved []state
	body  bytes.Buffer
	open  string // the attributes of the path being written, which the next shape may join
	err   error
}

type state struct {
	turn, shift complex128 // a point z is drawn at turn·z + shift
	colour      color.NRGBA
	lineWidth   vg.Length
	dashes      []vg.Length
}

// newSVGCanvas returns a white canvas.
func newSVGCanvas(width, height vg.Length) *svgCanvas {
	c := &svgCanvas{width: width, height: height, state: state{turn: 1}}
	vg.Initialize(c)
	return c
}

// Bytes returns the drawing as one svg element, with a description for screen readers.
func (c *svgCanvas) Bytes(description string) ([]byte, error) {
	c.closePath()
	return fmt.Appendf(nil,
		`<svg xmlns="http://www.w3.org/2000/svg" width="800" height="%.0f" viewBox="0 0 %s %s" `+
			`role="img" aria-label="%s" font-family="'Liberation Sans',Arial,Helvetica,sans-serif" `+
			`stroke-linejoin="round"><rect width="100%%" height="100%%" fill="#fff"/>%s</svg>`+"\n",
		800*c.height/c.width, number(c.width), number(c.height), escape(description), c.body.Bytes()), c.err
}

func (c *svgCanvas) Size() (x, y vg.Length) { return c.width, c.height }

func (c *svgCanvas) SetLineWidth(width vg.Length) { c.lineWidth = width }

// SetLineDash ignores the offset.
func (c *svgCanvas) SetLineDash(pattern []vg.Length, _ vg.Length) { c.dashes = pattern }

func (c *svgCanvas) SetColor(colour color.Color) {
	if colour == nil {
		colour = color.Black
	}
	c.colour, _ = color.NRGBAModel.Convert(colour).(color.NRGBA)
}

func (c *svgCanvas) Rotate(radians float64) { c.turn *= cmplx.Rect(1, radians) }

func (c *svgCanvas) Translate(by vg.Point) { c.shift += c.turn * complex(float64(by.X), float64(by.Y)) }

func (c *svgCanvas) Push() { c.saved = append(c.saved, c.state) }

func (c *svgCanvas) Pop() { c.state, c.saved = c.saved[len(c.saved)-1], c.saved[:len(c.saved)-1] }

// Scale makes Bytes fail: no figure needs it.
func (c *svgCanvas) Scale(_, _ float64) { c.refuse("scaling") }

// DrawImage makes Bytes fail: no figure needs it.
func (c *svgCanvas) DrawImage(vg.Rectangle, image.Image) { c.refuse("an image") }

func (c *svgCanvas) refuse(what string) { c.err = fmt.Errorf("%s cannot be written as SVG", what) }

func (c *svgCanvas) Stroke(path vg.Path) {
	if c.lineWidth <= 0 {
		return
	}
	attributes := fmt.Sprintf(`fill="none" %s stroke-width="%s"`, c.paint("stroke"), number(c.lineWidth))
	if len(c.dashes) > 0 {
		attributes += ` stroke-dasharray="` + strings.Join(each(c.dashes, number), " ") + `"`
	}
	c.write(attributes+` stroke-linecap="round"`, path)
}

func (c *svgCanvas) Fill(path vg.Path) { c.write(c.paint("fill"), path) }

// FillString holds the text to its width, so that it fits in whatever font the reader has.
func (c *svgCanvas) FillString(face font.Face, at vg.Point, text string) {
	c.closePath()
	x, y := c.place(at)
	fmt.Fprintf(&c.body, `<text x="%s" y="%s" font-size="%s" %s textLength="%s" lengthAdjust="spacingAndGlyphs"`,
		number(x), number(y), number(face.Font.Size), c.paint("fill"), number(svgTextWidth(face, text)))
	if face.Font.Weight >= xfont.WeightBold {
		c.body.WriteString(` font-weight="bold"`)
	}
	if strings.Join(strings.Fields(text), " ") != text {
		c.body.WriteString(` xml:space="preserve"`)
	}
	if c.turn != 1 {
		fmt.Fprintf(&c.body, ` transform="rotate(%s %s %s)"`, number(-cmplx.Phase(c.turn)*180/math.Pi), number(x),
			number(y))
	}
	fmt.Fprintf(&c.body, ">%s</text>", escape(text))
}

// fontHas says whether a font can draw a character.
func fontHas(face font.Face, character rune) bool {
	glyph, err := face.Face.GlyphIndex(nil, character)
	return err == nil && glyph != 0
}

// svgTextWidth measures text as a browser sets it, which takes from other fonts the characters that this one lacks.
func svgTextWidth(face font.Face, text string) vg.Length {
	var ems vg.Length
	known := strings.Map(func(character rune) rune {
		switch {
		case fontHas(face, character):
			return character
		case isWide(character):
			ems++
		case !unicode.Is(unicode.Mn, character):
			ems += 0.6
		}
		return -1
	}, text)
	return face.Width(known) + ems*face.Font.Size
}

func (c *svgCanvas) paint(attribute string) string {
	text := fmt.Sprintf(`%s="#%02x%02x%02x"`, attribute, c.colour.R, c.colour.G, c.colour.B)
	if c.colour.A < 255 {
		text += fmt.Sprintf(` opacity="%.2f"`, float64(c.colour.A)/255)
	}
	return text
}

// place returns where a point lies in the file, whose y runs downwards, rounded as it is written.
func (c *svgCanvas) place(point vg.Point) (x, y float64) {
	z := c.turn*complex(float64(point.X), float64(point.Y)) + c.shift
	if cmplx.IsNaN(z) || cmplx.IsInf(z) {
		c.refuse("a point that is not a number")
	}
	return math.Round(10*real(z)) / 10, math.Round(10*(float64(c.height)-imag(z))) / 10
}

func (c *svgCanvas) write(attributes string, path vg.Path) {
	if len(path) == 0 {
		return
	}
	if attributes != c.open || c.colour.A < 255 { // shapes of one path do not darken each other
		c.closePath()
		c.open = attributes
		fmt.Fprintf(&c.body, `<path %s d="`, attributes)
	}
	var lastX, lastY float64
	for _, step := range path {
		if step.Type == vg.CloseComp {
			c.body.WriteByte('z')
			continue
		}
		x, y := c.place(step.Pos)
		switch {
		case step.Type == vg.MoveComp:
			fmt.Fprintf(&c.body, "M%s %s", number(x), number(y))
		case step.Type == vg.ArcComp && math.Abs(step.Angle) >= 2*math.Pi:
			radius := float64(step.Radius)
			fmt.Fprintf(&c.body, "M%s %sa%[3]s %[3]s 0 1 0 0 .01", number(x+radius), number(y), number(radius))
		case step.Type != vg.LineComp:
			c.refuse("a curve")
		case y == lastY:
			c.body.WriteString("h" + number(x-lastX))
		case x == lastX:
			c.body.WriteString("v" + number(y-lastY))
		default:
			fmt.Fprintf(&c.body, "l%s %s", number(x-lastX), number(y-lastY))
		}
		lastX, lastY = x, y
	}
}

func (c *svgCanvas) closePath() {
	if c.open != "" {
		c.body.WriteString(`"/>`)
		c.open = ""
	}
}

func number[T ~float64](value T) string {
	return strconv.FormatFloat(math.Round(10*float64(value))/10, 'f', -1, 64)
}

func escape(text string) string {
	var out strings.Builder
	_ = xml.EscapeText(&out, []byte(text)) // a Builder does not fail
	return out.String()
}
