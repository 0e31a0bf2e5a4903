package cli

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/muster/muster/mission"
	"github.com/muster/muster/mission/cli/internal/termview"
	"github.com/muster/muster/mission/internal/words"
)

func (a *app) logsCommand() *cobra.Command {
	var follow bool
	cmd := &cobra.Command{Use: "logs [RUN [TASK]]", Short: "Print the output of a run's workers and proofs, or of one unit or task"}
	cmd.Flags().BoolVarP(&follow, "follow", "f", false, "go on printing until the run ends")
	return a.onRun(cmd, 1, func(ctx context.Context, runs *mission.Runs, run string, rest []string) error {
		t := tail{screen: a.out, read: map[string]int64{}}
		for {
			// The status is read first, so that the last pass sees all that was written.
			live, began := false, time.Now()
			if follow {
				r, err := runs.Status(ctx, run)
				if err != nil {
					return err
				}
				live = r.Status == mission.Running
			}
			logs, err := runs.Logs(ctx, run, first(rest))
			switch {
			case err != nil:
				return err
			case a.json && !live:
				return a.logsAsJSON(logs)
			case len(logs) == 0 && !live:
				a.log.Printf("Nothing was printed, or the logs are on another machine or were cleaned up.")
			}
			for _, log := range logs {
				if !a.json {
					err = errors.Join(err, t.print(log, live))
				}
			}
			if err != nil || !live {
				return err
			}
			select {
			case <-ctx.Done():
				return ctx.Err()
			case <-time.After(max(200*time.Millisecond, 4*time.Since(began))):
			}
		}
	})
}

// tail prints what each log has gained, under the name of its task.
type tail struct {
	screen termview.Screen
	read   map[string]int64 // bytes printed, by path
	last   string           // the task whose name is above the cursor
}

func (t *tail) print(log mission.Log, live bool) error {
	info, err := os.Stat(log.Path)
	if errors.Is(err, fs.ErrNotExist) || err == nil && info.Size() <= t.read[log.Path] {
		return nil
	} else if err != nil {
		return err
	}
	f, err := os.Open(log.Path)
	if err != nil {
		return err
	}
	defer f.Close()
	from, size := t.read[log.Path], info.Size()-t.read[log.Path]
	if live {
		// Half a line waits for its end, since it may hold half an escape sequence.
		end := make([]byte, min(size, 4096))
		if _, err := f.ReadAt(end, from+size-int64(len(end))); err != nil {
			return err
		}
		if size -= int64(len(end) - 1 - strings.LastIndexByte(string(end), '\n')); size == 0 {
			return nil
		}
	}
	if t.last != log.Task {
		t.last = log.Task
		t.screen.Heading("==> %s <==", log.Task)
	}
	t.read[log.Path] += size
	w := &words.Cleaner{W: t.screen.W}
	if _, err := io.Copy(w, io.NewSectionReader(f, from, size)); err != nil {
		return err
	}
	return w.Flush()
}

// logsAsJSON holds one log in memory at a time.
func (a *app) logsAsJSON(logs []mission.Log) error {
	type entry struct {
		Task  string `json:"task"`
		Path  string `json:"path"`
		Text  string `json:"text"`
		Error string `json:"error,omitempty"`
	}
	_, err := io.WriteString(a.out.W, "[")
	for i, log := range logs {
		data, readErr := os.ReadFile(log.Path)
		e := entry{Task: log.Task, Path: log.Path, Text: words.Clean(string(data))}
		if readErr != nil {
			e.Error = readErr.Error()
		}
		if i > 0 {
			_, _ = io.WriteString(a.out.W, ",")
		}
		err = errors.Join(err, writeJSON(a.out.W, e))
	}
	_, _ = io.WriteString(a.out.W, "]\n")
	return err
}
