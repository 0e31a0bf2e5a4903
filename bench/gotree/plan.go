// Gotree is a plan for a repository made from the installed Go tree; run.sh
// makes one and runs it. Each unit rewrites one package of the standard
// library, and is proved by that package's tests.
package main

import (
	"context"
	"fmt"
	"strings"

	"github.com/muster/muster/mission"
	"github.com/muster/muster/mission/goplan"
)

// packages have quick tests, and little else imports them.
var packages = []string{
	"archive/tar", "compress/lzw", "debug/dwarf", "debug/gosym", "debug/pe",
	"encoding/ascii85", "encoding/base32", "encoding/csv", "encoding/gob", "encoding/xml",
	"go/printer", "hash/adler32", "html/template", "image/gif", "internal/dag",
	"internal/diff", "internal/profile", "net/http/fcgi", "net/mail", "testing/fstest",
}

func main() { goplan.Main(plan) }

func plan(ctx context.Context, h *mission.Handle) error {
	// A checksum with the wrong shift fails its tests, so this unit must not be delivered.
	units := []mission.Unit{rewrite("hash/crc64", "a >> 8 -> a >> 7")}
	for _, pkg := range packages {
		units = append(units, rewrite(pkg, "len(a) > 0 -> len(a) != 0"))
	}
	_, err := h.Mission(ctx, mission.Options{Units: units})
	return err
}

// rewrite applies a gofmt rule to a package's code, and fails if nothing matches.
func rewrite(pkg, rule string) mission.Unit {
	return mission.Unit{
		ID:      strings.ReplaceAll(pkg, "/", "-"),
		Paths:   []string{"src/" + pkg + "/*.go"},
		Command: fmt.Sprintf(`gofmt -l -w -r '%s' $(ls src/%s/*.go | grep -v _test.go) | grep .`, rule, pkg),
		// Without GOROOT, the tests would see the installed library.
		Proofs: []string{"GOROOT=$PWD go test " + pkg},
	}
}
