package cache_test

import (
	"fmt"

	"github.com/muster/muster/cache"
)

func ExampleKey() {
	type options struct {
		Model string `json:"model"`
		Seed  int64  `json:"seed"`
	}
	a, _ := cache.Key("Summarise the diff.", options{Model: "qwen3", Seed: 1})
	b, _ := cache.Key("Summarise the diff.", map[string]any{"seed": 1.0, "model": "qwen3"})
	fmt.Println(a == b)

	_, err := cache.Key("Summarise the diff.", options{Seed: 1<<53 + 1})
	fmt.Println(err)
	// Output:
	// true
	// opts.seed cannot be part of a cache key: the integer 9007199254740993 is past 2^53 and would be rounded; pass it as a string
}
