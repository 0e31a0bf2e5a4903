package planfile

import (
	"errors"
	"fmt"
	"math"
	"reflect"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/muster/muster/mission"
	"github.com/muster/muster/tier"
)

var usdType = reflect.TypeFor[tier.USD]()

// setScalar reads text as the type of v.
func setScalar(v reflect.Value, text string) (err error) {
	word := strings.ToLower(strings.TrimSpace(text))
	switch p := v.Addr().Interface().(type) {
	case *string:
		*p = text
	case *mission.Marker, *mission.AlreadyPassing:
		v.SetString(word)
	case *tier.Tier:
		// An unknown tier is left for the validator, which reports it with all else.
		*p = tier.Tier(strings.ToUpper(word))
	case *tier.USD:
		*p, err = tier.ParseUSD(text)
	case *time.Duration:
		*p, err = parseDuration(word)
	case *bool:
		*p, err = parseBool(word)
	case *int, *int64:
		n, err := strconv.ParseFloat(strings.ReplaceAll(word, "_", ""), 64)
		if err != nil || n != math.Trunc(n) || math.Abs(n) > 1<<53 {
			return fmt.Errorf("%.40q is not a whole number", text)
		}
		if thousands.MatchString(word) {
			return fmt.Errorf("%q could be two different numbers: write it without the point", text)
		}
		v.SetInt(int64(n))
	default:
		err = errors.New("it cannot be set from a file")
	}
	return err
}

func parseBool(word string) (bool, error) {
	switch word {
	case "true", "yes", "on", "y", "1":
		return true, nil
	case "false", "no", "off", "n", "0":
		return false, nil
	}
	return false, fmt.Errorf("%.40q is not true or false", word)
}

var (
	thousands = regexp.MustCompile(`^\d{1,3}\.000$`)
	unitWord  = regexp.MustCompile(`\s*(?:(h)(?:ou)?rs?|(m)in(?:ute)?s?|(s)ec(?:ond)?s?|([hms]))\s*`)
)

func parseDuration(word string) (time.Duration, error) {
	if n, err := strconv.ParseFloat(word, 64); err == nil && n != 0 {
		return 0, fmt.Errorf("%.40s could be seconds or minutes: write %.40[1]ss or %.40[1]sm", word)
	}
	d, err := time.ParseDuration(unitWord.ReplaceAllString(word, "$1$2$3$4"))
	if err != nil {
		return 0, fmt.Errorf("%.40q is not a length of time: write it as 90s, 10m or 1h30m", word)
	}
	return d, nil
}
