package job

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"

	"github.com/muster/muster/fault"
	"github.com/muster/muster/internal/proof"
	shellscript "github.com/muster/muster/internal/shell"
)

var errTimeout = errors.New("the job's time is up")

var (
	// notFound is how bash, zsh, dash, make, env and Go say so.
	notFound = regexp.MustCompile(`(?m)(?:: (\S+): (?:command )?not found|command not found: (\S+)|` +
		`^(?:make(?:\[\d+\])?|(?:/usr/bin/)?env): ['‘]?([^\s/'’]+)['’]?: No such file or directory)\r?$|exec: "([^"]+)": executable file not found`)
	noSpace   = regexp.MustCompile(`(?i)no space left on device|ENOSPC|disk is full`)
	overQuota = regexp.MustCompile(`(?i)disk quota exceeded|EDQUOT`)
)

func timedOut(ctx context.Context) bool { return errors.Is(context.Cause(ctx), errTimeout) }

func (r *run) timeoutFailure() string {
	text := r.job.Timeout.String()
	for _, zero := range []string{"m0s", "h0m"} {
		if strings.HasSuffix(text, zero) {
			text = text[:len(text)-2]
		}
	}
	return "timed out after " + text
}

// explain says why a command exited with a status that is not zero.
func (r *run) explain(v proof.Verdict, script, output string, access accessValues) string {
	failure := fmt.Sprintf("exited with status %d", v.Exit)
	if v.Reason != "" {
		failure += ": " + v.Reason
	}
	if all := notFound.FindAllStringSubmatch(output, -1); all != nil {
		missing := proof.NotInstalled(slices.Max(all[len(all)-1][1:]))
		if v.Exit == 127 {
			return missing
		}
		failure += "; " + missing
	}
	for _, hint := range r.hints(script, output, access) {
		failure += "; " + hint
	}
	return failure
}

// missingProgram returns the program that a failed script calls in its own text, or
// that ended it from within another script, and that is not installed, unless the
// repository may be meant to supply it.
func (r *run) missingProgram(script, output string, exit int, access accessValues) string {
	calls, _ := shellscript.Calls(script) // the calls before a fault in the syntax still ran
	checkout := r.box.Inside(r.checkoutMount(access))
	for _, c := range calls {
		name := c.Args[0]
		elsewhere := filepath.IsAbs(name) && !strings.HasPrefix(name, checkout+"/") || !strings.Contains(name, "/") && !setsPath.MatchString(script)
		complaint := regexp.MustCompile(`(?m)[ '‘]` + regexp.QuoteMeta(strings.ToValidUTF8(name, "")) + `['’]?: ((command )?not found|No such file or directory)\r?$`)
		if elsewhere && complaint.MatchString(output) {
			return name
		}
	}
	if all := notFound.FindAllStringSubmatch(output, -1); all != nil && exit == 127 && !setsPath.MatchString(script) {
		if name := slices.Max(all[len(all)-1][1:]); !strings.Contains(name, "/") {
			return name
		}
	}
	return ""
}

var setsPath = regexp.MustCompile(`\bPATH=`)

// A disk with less than full is full. One with less than low was full if the
// command says so: it may have removed its files since.
const (
	fullBytes = 64 << 10
	lowBytes  = 1 << 30
	lowFiles  = 1000
)

// diskFull returns an infra error if a full disk explains a command's failure.
// Its word alone is not enough, since a test may print anything.
func (r *run) diskFull(output string) error {
	for _, dir := range []string{r.dir, r.temp.path, r.cache.path} {
		var disk syscall.Statfs_t
		if syscall.Statfs(dir, &disk) != nil || disk.Blocks == 0 {
			continue
		}
		blocks := disk.Bavail
		if syscall.Geteuid() == 0 {
			blocks = disk.Bfree
		}
		free := blocks * uint64(disk.Bsize)
		counted := disk.Files > 0
		full := free < fullBytes || counted && disk.Ffree == 0
		low := free < lowBytes || counted && disk.Ffree < lowFiles
		if full || low && noSpace.MatchString(output) || overQuota.MatchString(output) && !canWrite(r.temp.path) {
			return fault.Errorf(fault.Infra, "the disk that holds %s is full (%w); free some space, with `muster gc` for one, and resume", dir, syscall.ENOSPC)
		}
	}
	return nil
}

// canWrite reports whether this user's quota has room for a megabyte in dir.
func canWrite(dir string) bool {
	return os.WriteFile(filepath.Join(dir, "quota"), make([]byte, 1<<20), 0o600) == nil
}
