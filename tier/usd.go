package tier

import (
	"cmp"
	"fmt"
	"math"
	"math/big"
	"regexp"
	"strings"
)

// USD is an exact amount of US dollars, kept in billionths. The zero value
// means "not stated" and counts as 0 in arithmetic; Dollars(0) is a stated
// zero. Arithmetic stops at about nine billion dollars either side of zero
// instead of wrapping.
type USD struct {
	nano int64
	set  bool
}

const nanoPerDollar = 1_000_000_000

// Dollars returns d to the nearest billionth, except that nothing but zero
// becomes zero. NaN gives the unstated amount.
func Dollars(d float64) USD {
	if math.IsNaN(d) {
		return USD{}
	}
	return fromRat(new(big.Rat).SetFloat64(max(-1e12, min(d, 1e12))))
}

func fromRat(dollars *big.Rat) USD {
	nano, _ := new(big.Int).SetString(new(big.Rat).Mul(dollars, big.NewRat(nanoPerDollar, 1)).FloatString(0), 10)
	if nano.Sign() == 0 {
		nano.SetInt64(int64(dollars.Sign()))
	}
	return saturate(nano)
}

func saturate(nano *big.Int) USD {
	if nano.BitLen() > 63 {
		return USD{int64(nano.Sign()) * math.MaxInt64, true}
	}
	return USD{nano.Int64(), true}
}

var decimal = regexp.MustCompile(`^-?(\d{1,40}\.?\d{0,40}|\.\d{1,40})([eE][-+]?\d{1,3})?$`)

// ParseUSD reads an amount such as "10", "$0.25" or "1e-4", and refuses a
// negative one.
func ParseUSD(s string) (USD, error) {
	u, err := parseDecimal(strings.TrimPrefix(strings.TrimSpace(s), "$"))
	if err == nil && u.nano < 0 {
		return USD{}, fmt.Errorf("%q is negative: give an amount of 0 or more", s)
	}
	return u, err
}

func parseDecimal(s string) (USD, error) {
	if decimal.MatchString(s) {
		if r, ok := new(big.Rat).SetString(s); ok {
			return fromRat(r), nil
		}
	}
	return USD{}, fmt.Errorf("%.40q is not an amount in US dollars: write a number such as 10 or 0.25", s)
}

// Add returns u+v, which is stated if either is.
func (u USD) Add(v USD) USD {
	sum := u.nano + v.nano
	switch {
	case v.nano > 0 && sum < u.nano:
		sum = math.MaxInt64
	case v.nano < 0 && sum > u.nano, sum == math.MinInt64:
		sum = -math.MaxInt64
	}
	return USD{sum, u.set || v.set}
}

// Sub returns u-v, which may be negative.
func (u USD) Sub(v USD) USD { return u.Add(USD{-v.nano, v.set}) }

// Times returns u multiplied by n.
func (u USD) Times(n int64) USD {
	return USD{saturate(u.product(n)).nano, u.set}
}

func (u USD) product(n int64) *big.Int {
	return new(big.Int).Mul(big.NewInt(u.nano), big.NewInt(n))
}

// Cmp returns -1, 0 or 1 as u is less than, equal to or more than v.
func (u USD) Cmp(v USD) int { return cmp.Compare(u.nano, v.nano) }

// Equal reports whether the amounts are the same, stated or not.
func (u USD) Equal(v USD) bool { return u.nano == v.nano }

// IsSet reports whether the amount was stated.
func (u USD) IsSet() bool { return u.set }

// Float returns the amount in dollars, for display and metrics.
func (u USD) Float() float64 { return float64(u.nano) / nanoPerDollar }

// String gives the amount for a person to read: "$10.00", "$0.0123". It shows
// at most four decimals, or all of them for less than a tenth of a cent.
func (u USD) String() string {
	sign := ""
	nano := u.nano
	digits := 4
	if nano < 0 {
		sign = "-"
		nano = -nano
	}
	if nano < nanoPerDollar/1000 {
		digits = 9
	}
	s := big.NewRat(nano, nanoPerDollar).FloatString(digits)
	cents := len(s) - digits + 2
	return sign + "$" + s[:cents] + strings.TrimRight(s[cents:], "0")
}

// MarshalJSON writes an exact decimal number, or null if none was stated.
func (u USD) MarshalJSON() ([]byte, error) {
	if !u.set {
		return []byte("null"), nil
	}
	s := big.NewRat(u.nano, nanoPerDollar).FloatString(9)
	return []byte(strings.TrimSuffix(strings.TrimRight(s, "0"), ".")), nil
}

// UnmarshalJSON reads a number, null, or a string that [ParseUSD] accepts.
func (u *USD) UnmarshalJSON(data []byte) (err error) {
	switch s := string(data); {
	case s == "null":
		*u = USD{}
	case strings.HasPrefix(s, `"`):
		*u, err = ParseUSD(strings.Trim(s, `"`))
	default:
		*u, err = parseDecimal(s)
	}
	return err
}
