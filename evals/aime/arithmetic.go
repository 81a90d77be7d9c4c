package aime

import (
	"math/big"
	"regexp"
	"strings"
)

// These bound the work that a box can ask for. Its length bounds the number of operations.
const (
	mostBits         = 4096 // of a numerator or denominator
	largestFactorial = 500
)

var (
	decimal      = regexp.MustCompile(`^(\d+(\.\d+)?|\.\d+)`)
	digitTexts   = strings.Split("0123456789", "")
	factorStarts = []string{"(", `\frac`, `\dfrac`, `\tfrac`, `\sqrt`, `\binom`, `\dbinom`, `\tbinom`}
	brackets     = [][2]string{{"(", ")"}, {"{", "}"}, {"[", "]"}, {`\{`, `\}`}}
)

// evaluate works out LaTeX arithmetic on rational numbers: + − × ÷, fractions, powers, roots that come out
// exactly, factorials and binomial coefficients. It returns nil for anything else, or beyond the bounds.
func evaluate(text string) *big.Rat {
	p := &parser{rest: text}
	value := p.sum()
	if p.failed || strings.TrimSpace(p.rest) != "" {
		return nil
	}
	return value
}

// parser's methods never return nil. After a failure it reads no more, and its values mean nothing.
type parser struct {
	rest   string
	failed bool
}

func (p *parser) fail() *big.Rat {
	p.rest, p.failed = "", true
	return big.NewRat(1, 1)
}

func (p *parser) bounded(value *big.Rat) *big.Rat {
	if value.Num().BitLen() > mostBits || value.Denom().BitLen() > mostBits {
		return p.fail()
	}
	return value
}

// sees returns the first of some texts that comes next, or "".
func (p *parser) sees(texts ...string) string {
	p.rest = strings.TrimSpace(p.rest)
	for _, text := range texts {
		if strings.HasPrefix(p.rest, text) {
			return text
		}
	}
	return ""
}

func (p *parser) takes(texts ...string) bool {
	text := p.sees(texts...)
	p.rest = p.rest[len(text):]
	return text != ""
}

func (p *parser) sum() *big.Rat {
	value := p.product()
	for p.sees("+", "-") != "" {
		value = p.bounded(value.Add(value, p.product())) // the product takes the sign
	}
	return value
}

func (p *parser) product() *big.Rat {
	for value := p.signed(); ; {
		switch {
		case p.takes("*", `\times`, `\cdot`), p.sees(factorStarts...) != "":
			value = p.bounded(value.Mul(value, p.signed()))
		case p.takes("/", `\div`):
			value = p.divide(value, p.signed())
		default:
			return value
		}
	}
}

func (p *parser) divide(dividend, divisor *big.Rat) *big.Rat {
	if divisor.Sign() == 0 {
		return p.fail()
	}
	return p.bounded(dividend.Quo(dividend, divisor))
}

func (p *parser) signed() *big.Rat {
	if p.takes("-") {
		return new(big.Rat).Neg(p.signed())
	}
	p.takes("+")
	value := p.atom()
	if p.takes("!") {
		value = new(big.Rat).SetInt(new(big.Int).MulRange(1, p.whole(value, largestFactorial)))
		if p.sees(digitTexts...) != "" { // as in 4!4!
			return p.bounded(value.Mul(value, p.signed()))
		}
	}
	if p.takes("^", "**") {
		return p.power(value, p.signed())
	}
	return value
}

// whole reads a value as an integer from 0 to most.
func (p *parser) whole(value *big.Rat, most int64) int64 {
	if !value.IsInt() || value.Sign() < 0 || value.Num().Cmp(big.NewInt(most)) > 0 {
		return p.fail().Num().Int64()
	}
	return value.Num().Int64()
}

func (p *parser) power(base, exponent *big.Rat) *big.Rat {
	degree := p.whole(new(big.Rat).SetInt(exponent.Denom()), 64)
	times := p.whole(new(big.Rat).SetInt(new(big.Int).Abs(exponent.Num())), mostBits)
	bits := int64(max(base.Num().BitLen(), base.Denom().BitLen()) - 1)
	if times*bits > mostBits*degree || degree > 1 && base.Sign() < 0 {
		return p.fail()
	}
	raise := func(part *big.Int) *big.Int { return new(big.Int).Exp(p.root(part, degree), big.NewInt(times), nil) }
	value := new(big.Rat).SetFrac(raise(base.Num()), raise(base.Denom()))
	if exponent.Sign() < 0 {
		return p.divide(big.NewRat(1, 1), value)
	}
	return p.bounded(value)
}

// root finds an exact root bit by bit.
func (p *parser) root(value *big.Int, degree int64) *big.Int {
	if degree == 1 {
		return value
	}
	root, raised := new(big.Int), new(big.Int)
	for bit := value.BitLen() / int(degree); bit >= 0; bit-- {
		root.SetBit(root, bit, 1)
		raised.Exp(root, big.NewInt(degree), nil)
		if raised.Cmp(value) > 0 {
			root.SetBit(root, bit, 0)
		}
	}
	raised.Exp(root, big.NewInt(degree), nil)
	if raised.Cmp(value) != 0 {
		return p.fail().Num()
	}
	return root
}

func (p *parser) atom() *big.Rat {
	for _, pair := range brackets {
		if p.takes(pair[0]) {
			value := p.sum()
			if !p.takes(pair[1]) {
				return p.fail()
			}
			return value
		}
	}
	switch {
	case p.takes(`\frac`, `\dfrac`, `\tfrac`):
		return p.divide(p.argument(), p.argument())
	case p.takes(`\binom`, `\dbinom`, `\tbinom`):
		n := p.whole(p.argument(), mostBits)
		k := p.whole(p.argument(), mostBits)
		return new(big.Rat).SetInt(new(big.Int).Binomial(n, k))
	case p.takes(`\sqrt`):
		degree := big.NewRat(2, 1)
		if p.sees("[") != "" {
			degree = p.atom()
		}
		return p.power(p.atom(), p.divide(big.NewRat(1, 1), degree))
	}
	// The digits are read apart from the point, since a leading zero would make a fraction's parts octal.
	number := decimal.FindString(p.rest)
	whole, fraction, _ := strings.Cut(number, ".")
	digits, ok := new(big.Int).SetString(whole+fraction, 10)
	if !ok {
		return p.fail()
	}
	p.rest = p.rest[len(number):]
	return new(big.Rat).SetFrac(digits, new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(len(fraction))), nil))
}

// argument is a group, or a single digit as in \frac12.
func (p *parser) argument() *big.Rat {
	if digit := p.sees(digitTexts...); digit != "" {
		p.takes(digit)
		return big.NewRat(int64(digit[0]-'0'), 1)
	}
	return p.atom()
}
