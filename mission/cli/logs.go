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
	"golang.org/x/sync/errgroup"

	"github.com/muster/muster/mission"
	"github.com/muster/muster/mission/cli/internal/termview"
	"github.com/muster/muster/mission/internal/words"
)

func (a *app) logsCommand() *cobra.Command {
	var follow bool
	cmd := &cobra.Command{Use: "logs [RUN [TASK]]", Short: "Print the output of a run's workers and proofs, or of one unit or task"}
	cmd.Flags().BoolVarP(&follow, "follow", "f", false, "go on printing until the run ends")
	return a.onRun(cmd, 1, func(ctx context.Context, runs *mission.Runs, run string, rest []string) error {
		t := &tail{screen: a.out, read: map[string]int64{}}
		if follow {
			if err := a.followLogs(ctx, runs, run, first(rest), t); err != nil {
				return err
			}
		}
		logs, err := runs.Logs(ctx, run, first(rest))
		switch {
		case err != nil:
			return err
		case a.json:
			return a.logsAsJSON(logs)
		case len(logs) == 0:
			a.log.Printf("Nothing was printed, or the logs are on another machine or were cleaned up.")
		}
		return t.printAll(logs, false)
	})
}

// followLogs prints what the logs gain until the run ends. A job's output is
// no event, so while the run is live its files are looked at by the clock.
func (a *app) followLogs(ctx context.Context, runs *mission.Runs, run, task string, t *tail) error {
	group, ctx := errgroup.WithContext(ctx)
	stored := make(chan struct{})
	ended := make(chan struct{})
	group.Go(func() error {
		for e, err := range runs.Follow(ctx, run, 0) {
			if err != nil {
				return err
			}
			if e.Seq == 1 {
				close(stored)
			}
		}
		close(ended)
		return nil
	})
	group.Go(func() error {
		select {
		case <-stored:
		case <-ctx.Done():
		}
		for {
			began := time.Now()
			logs, err := runs.Logs(ctx, run, task)
			if err == nil && !a.json {
				err = t.printAll(logs, true)
			}
			if err != nil {
				return err
			}
			select {
			case <-ended:
				return nil
			case <-ctx.Done():
				return ctx.Err()
			case <-time.After(max(200*time.Millisecond, 4*time.Since(began))):
			}
		}
	})
	return group.Wait()
}

// tail prints what each log has gained, under the name of its task.
type tail struct {
	screen termview.Screen
	read   map[string]int64 // bytes printed, by path
	last   string           // the task whose name is above the cursor
}

func (t *tail) printAll(logs []mission.Log, live bool) (err error) {
	for _, log := range logs {
		err = errors.Join(err, t.print(log, live))
	}
	return err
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
	from := t.read[log.Path]
	size := info.Size() - from
	if live {
		// Half a line waits for its end, since it may hold half an escape sequence.
		end := make([]byte, min(size, 4096))
		if _, err := f.ReadAt(end, from+size-int64(len(end))); err != nil {
			return err
		}
		size -= int64(len(end) - 1 - strings.LastIndexByte(string(end), '\n'))
		if size == 0 {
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
