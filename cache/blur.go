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

// blur is a part of a value that its canonical JSON would lose.
type blur struct{ path, why string }

func (b *blur) under(step string) *blur { return &blur{step + b.path, b.why} }

// findBlur walks a value the way encoding/json does.
func findBlur(v reflect.Value) *blur {
	if !v.IsValid() || (v.Kind() == reflect.Pointer || v.Kind() == reflect.Interface) && v.IsNil() {
		return nil
	}
	if m, ok := as[json.Marshaler](v); ok {
		return cmp.Or(blurInJSON(m.MarshalJSON()), hiddenByEmbedding(v, m))
	}
	if m, ok := as[encoding.TextMarshaler](v); ok {
		return blurInText(m.MarshalText())
	}
	switch kind := v.Kind(); {
	case v.Type() == reflect.TypeFor[json.Number]():
		return blurInNumber(v.String())
	case kind == reflect.String && !utf8.ValidString(v.String()):
		return notUTF8()
	case v.CanInt():
		return blurInNumber(strconv.FormatInt(v.Int(), 10))
	case v.CanUint():
		return blurInNumber(strconv.FormatUint(v.Uint(), 10))
	case kind == reflect.Pointer || kind == reflect.Interface:
		return findBlur(v.Elem())
	case kind == reflect.Struct:
		return blurInStruct(v, map[string]bool{})
	case kind == reflect.Map:
		return blurInMap(v)
	case kind == reflect.Slice && v.Type().Elem() != reflect.TypeFor[byte](), kind == reflect.Array:
		for i := range v.Len() {
			if b := findBlur(v.Index(i)); b != nil {
				return b.under(fmt.Sprintf("[%d]", i))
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
func hiddenByEmbedding(v reflect.Value, m json.Marshaler) *blur {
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
			return &blur{why: fmt.Sprintf("the embedded %s hides the other fields; give it a field name", field.Name)}
		}
	}
	return nil
}

// blurInStruct checks fields. Embedded structs share the names of their parent.
func blurInStruct(v reflect.Value, names map[string]bool) *blur {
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
				if b := blurInStruct(inner, names); b != nil {
					return b
				}
				continue
			}
		}
		name = cmp.Or(name, field.Name)
		var b *blur
		switch {
		case !field.IsExported():
			b = &blur{why: "the field is unexported; export it, or tag it `json:\"-\"` if it does not affect the result"}
		case names[name]:
			b = &blur{why: "two fields have this JSON name; rename one"}
		default:
			b = findBlur(value)
		}
		if b != nil {
			return b.under("." + name)
		}
		names[name] = true
	}
	return nil
}

func blurInMap(v reflect.Value) *blur {
	for key, value := range v.Seq2() {
		b := findBlur(value)
		// An integer key is written as a string, which is exact.
		if b == nil && !key.CanInt() && !key.CanUint() {
			b = findBlur(key)
		}
		if b != nil {
			return b.under(fmt.Sprintf("[%.40q]", fmt.Sprint(key)))
		}
	}
	return nil
}

func blurInJSON(text []byte, err error) *blur {
	if b := blurInText(text, err); b != nil {
		return b
	}
	tokens := json.NewDecoder(bytes.NewReader(text))
	tokens.UseNumber()
	for token, err := tokens.Token(); err == nil; token, err = tokens.Token() {
		if n, ok := token.(json.Number); ok {
			if b := blurInNumber(n.String()); b != nil {
				return b
			}
		}
	}
	return nil
}

func blurInText(text []byte, err error) *blur {
	if err != nil {
		return &blur{why: err.Error()}
	}
	if !utf8.Valid(text) {
		return notUTF8()
	}
	return nil
}

func notUTF8() *blur { return &blur{why: "it is not valid UTF-8; pass binary data as []byte"} }

func blurInNumber(number string) *blur {
	if number == "" || strings.ContainsAny(number, ".eE") {
		return nil
	}
	if n, err := strconv.ParseUint(strings.TrimPrefix(number, "-"), 10, 64); err != nil || n > maxExact {
		return &blur{why: fmt.Sprintf("the integer %.40s is past 2^53 and would be rounded; pass it as a string", number)}
	}
	return nil
}
