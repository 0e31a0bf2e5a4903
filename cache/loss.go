package cache

import (
	"bytes"
	"cmp"
	"encoding"
	"encoding/json"
	"fmt"
	"reflect"
	"strconv"
	"strings"
	"unicode/utf8"
)

// maxExact is the last integer before a JSON number, a float64, starts to skip.
const maxExact = 1 << 53

// loss is a part of a value that its canonical JSON would lose.
type loss struct{ path, why string }

func (l *loss) under(step string) *loss { return &loss{step + l.path, l.why} }

// findLoss walks a value the way encoding/json does.
func findLoss(v reflect.Value) *loss {
	if !v.IsValid() || (v.Kind() == reflect.Pointer || v.Kind() == reflect.Interface) && v.IsNil() {
		return nil
	}
	if m, ok := as[json.Marshaler](v); ok {
		return cmp.Or(lossInJSON(m.MarshalJSON()), hiddenByEmbedding(v, m))
	}
	if m, ok := as[encoding.TextMarshaler](v); ok {
		return lossInText(m.MarshalText())
	}
	switch kind := v.Kind(); {
	case v.Type() == reflect.TypeFor[json.Number]():
		return lossInNumber(v.String())
	case kind == reflect.String && !utf8.ValidString(v.String()):
		return notUTF8()
	case v.CanInt():
		return lossInNumber(strconv.FormatInt(v.Int(), 10))
	case v.CanUint():
		return lossInNumber(strconv.FormatUint(v.Uint(), 10))
	case kind == reflect.Pointer || kind == reflect.Interface:
		return findLoss(v.Elem())
	case kind == reflect.Struct:
		return lossInStruct(v, map[string]bool{})
	case kind == reflect.Map:
		return lossInMap(v)
	case kind == reflect.Slice && v.Type().Elem() != reflect.TypeFor[byte](), kind == reflect.Array:
		for i := range v.Len() {
			if lost := findLoss(v.Index(i)); lost != nil {
				return lost.under(fmt.Sprintf("[%d]", i))
			}
		}
	}
	return nil
}

// as finds the method that encoding/json would: on v, or on its address if it has one.
func as[T any](v reflect.Value) (m T, ok bool) {
	if v.CanAddr() && v.Kind() != reflect.Pointer && v.Kind() != reflect.Interface {
		v = v.Addr()
	}
	if !v.CanInterface() || !v.Type().Implements(reflect.TypeFor[T]()) {
		return m, false
	}
	return reflect.TypeAssert[T](v)
}

// hiddenByEmbedding catches a struct that is encoded as just one embedded field,
// because it inherits that field's MarshalJSON.
func hiddenByEmbedding(v reflect.Value, m json.Marshaler) *loss {
	for v.Kind() == reflect.Pointer || v.Kind() == reflect.Interface {
		v = v.Elem()
	}
	if v.Kind() != reflect.Struct || v.NumField() < 2 {
		return nil
	}
	for field, value := range v.Fields() {
		if _, ok := as[json.Marshaler](value); !ok || !field.Anonymous {
			continue
		}
		whole, _ := json.Marshal(m)
		if part, _ := json.Marshal(value.Interface()); bytes.Equal(whole, part) {
			return &loss{why: fmt.Sprintf("the embedded %s hides the other fields; give it a field name", field.Name)}
		}
	}
	return nil
}

// lossInStruct checks fields. Embedded structs share the names of their parent.
func lossInStruct(v reflect.Value, names map[string]bool) *loss {
	for field, value := range v.Fields() {
		tag := field.Tag.Get("json")
		if tag == "-" || field.Name == "_" {
			continue
		}
		name, _, _ := strings.Cut(tag, ",")
		if field.Anonymous && name == "" {
			inner := reflect.Indirect(value)
			if !inner.IsValid() {
				continue
			}
			if inner.Kind() == reflect.Struct {
				if lost := lossInStruct(inner, names); lost != nil {
					return lost
				}
				continue
			}
		}
		name = cmp.Or(name, field.Name)
		var lost *loss
		switch {
		case !field.IsExported():
			lost = &loss{why: "the field is unexported; export it, or tag it `json:\"-\"` if it does not affect the result"}
		case names[name]:
			lost = &loss{why: "two fields have this JSON name; rename one"}
		default:
			lost = findLoss(value)
		}
		if lost != nil {
			return lost.under("." + name)
		}
		names[name] = true
	}
	return nil
}

func lossInMap(v reflect.Value) *loss {
	for key, value := range v.Seq2() {
		lost := findLoss(value)
		// An integer key is written as a string, which is exact.
		if lost == nil && !key.CanInt() && !key.CanUint() {
			lost = findLoss(key)
		}
		if lost != nil {
			return lost.under(fmt.Sprintf("[%.40q]", fmt.Sprint(key)))
		}
	}
	return nil
}

func lossInJSON(text []byte, err error) *loss {
	if lost := lossInText(text, err); lost != nil {
		return lost
	}
	tokens := json.NewDecoder(bytes.NewReader(text))
	tokens.UseNumber()
	for token, err := tokens.Token(); err == nil; token, err = tokens.Token() {
		if n, ok := token.(json.Number); ok {
			if lost := lossInNumber(n.String()); lost != nil {
				return lost
			}
		}
	}
	return nil
}

func lossInText(text []byte, err error) *loss {
	if err != nil {
		return &loss{why: err.Error()}
	}
	if !utf8.Valid(text) {
		return notUTF8()
	}
	return nil
}

func notUTF8() *loss { return &loss{why: "it is not valid UTF-8; pass binary data as []byte"} }

func lossInNumber(number string) *loss {
	if number == "" || strings.ContainsAny(number, ".eE") {
		return nil
	}
	if n, err := strconv.ParseUint(strings.TrimPrefix(number, "-"), 10, 64); err != nil || n > maxExact {
		return &loss{why: fmt.Sprintf("the integer %.40s is past 2^53 and would be rounded; pass it as a string", number)}
	}
	return nil
}
