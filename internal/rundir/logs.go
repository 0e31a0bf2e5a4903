package rundir

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

// MaxLog is the most that one task's log keeps, over all its attempts.
const MaxLog = 64 << 20

const logFull = "\n[the log is full; later output is dropped]\n"

func (r Run) logs() string { return filepath.Join(string(r), "logs") }

// Log appends one job's output to a task's log. The file is made by the first
// write, so a silent job costs nothing. Its writes never fail: a job is judged
// by its result, not by whether its log could be kept.
type Log struct {
	path, heading string
	file          *os.File
	room          int64
	opened        bool
	midLine       bool
}

// Log returns a writer for one job, which puts heading before its output. The
// task's id must be made of safe names and slashes.
func (r Run) Log(task, heading string) *Log {
	// The folder of a unit "a.log" must not be the log of a unit "a". No id has a '+'.
	task = strings.ReplaceAll(task, ".log/", ".log+/")
	return &Log{path: filepath.Join(r.logs(), filepath.FromSlash(task)+".log"), heading: heading}
}

func (l *Log) Write(p []byte) (int, error) {
	if !l.opened && len(p) > 0 {
		l.opened = true
		l.open()
		l.write([]byte("--- " + l.heading + "\n"))
	}
	if len(p) > 0 {
		l.midLine = p[len(p)-1] != '\n'
	}
	l.write(p)
	return len(p), nil
}

func (l *Log) open() {
	if os.MkdirAll(filepath.Dir(l.path), 0o700) != nil {
		return
	}
	file, err := os.OpenFile(l.path, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return
	}
	l.file = file
	if info, err := file.Stat(); err == nil {
		l.room = MaxLog - int64(len(logFull)) - info.Size()
	}
}

func (l *Log) write(p []byte) {
	if l.room <= 0 {
		return
	}
	if int64(len(p)) >= l.room {
		p = append(p[:l.room:l.room], logFull...)
	}
	l.room -= int64(len(p))
	if _, err := l.file.Write(p); err != nil {
		l.room = 0
	}
}

// End says how the job ended. Unless always is set, one that passed in silence is logged
// only after others of its task.
func (l *Log) End(failure string, always bool) {
	if failure == "" && !l.opened && !always {
		if _, err := os.Stat(l.path); err != nil {
			return
		}
	}
	line := "=== passed\n"
	if failure != "" {
		line = "=== failed: " + failure + "\n"
	}
	if l.midLine {
		line = "\n" + line
	}
	_, _ = l.Write([]byte(line))
}

// Close ends the job's part of the log.
func (l *Log) Close() error {
	if l.file == nil {
		return nil
	}
	return l.file.Close()
}

// LogFile is the log of one task.
type LogFile struct {
	Task, Path string
	Size       int64
	Modified   time.Time
}

// Logs lists the logs that exist, by task.
func (r Run) Logs() ([]LogFile, error) {
	var files []LogFile
	err := filepath.WalkDir(r.logs(), func(path string, d fs.DirEntry, err error) error {
		var info fs.FileInfo
		if err == nil {
			info, err = d.Info()
		}
		if errors.Is(err, fs.ErrNotExist) { // there are none, or they are being removed
			return nil
		}
		if err != nil || d.IsDir() {
			return err
		}
		task := strings.TrimSuffix(filepath.ToSlash(path[len(r.logs())+1:]), ".log")
		files = append(files, LogFile{strings.ReplaceAll(task, "+", ""), path, info.Size(), info.ModTime()})
		return nil
	})
	slices.SortFunc(files, func(a, b LogFile) int { return strings.Compare(a.Task, b.Task) })
	return files, err
}

// RemoveLogs deletes the run's logs and says how many bytes they held.
func (r Run) RemoveLogs() (freed int64, err error) {
	files, err := r.Logs()
	if err != nil {
		return 0, err
	}
	for _, f := range files {
		freed += f.Size
	}
	return freed, os.RemoveAll(r.logs())
}
