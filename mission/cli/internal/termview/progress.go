package termview

import (
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/muster/muster/mission"
	"github.com/muster/muster/mission/internal/words"
)

// Progress follows a run. It prints a line for each event worth one, and on a
// terminal keeps a live view under them. It is safe for concurrent use.
type Progress struct {
	screen  Screen
	env     []string
	started time.Time

	// turn is held to print, and to start or stop the live view.
	turn   sync.Mutex
	live   *live
	closed bool

	mu      sync.Mutex
	tracker mission.Tracker
	report  *mission.Report // nil when the tracker has moved on
	lines   []string        // for the live view to print

	actions    sync.Map               // by mission/unit
	lastAction atomic.Pointer[string] // of any job
}

// NewProgress returns a Progress that has shown nothing yet.
func NewProgress(s Screen, env []string) *Progress {
	return &Progress{screen: s, env: env, started: time.Now().Truncate(time.Millisecond)}
}

// Observe is for [mission.Config.Observe]. The events from before a resume
// count, but are not printed again.
func (p *Progress) Observe(e mission.Event) {
	p.mu.Lock()
	line := p.tracker.Apply(e)
	p.report = nil
	p.mu.Unlock()
	if !p.Fresh(e) {
		return
	}
	p.turn.Lock()
	defer p.turn.Unlock()
	if p.screen.Terminal && p.live == nil && !p.closed {
		p.live = startLive(p)
	}
	margin := p.screen.paint(faint, e.Time.Local().Format(time.TimeOnly)) + " "
	for part := range strings.Lines(line) {
		p.print(margin + words.Line(part, 500))
		margin = strings.Repeat(" ", len(time.TimeOnly)+3)
	}
}

// Fresh reports whether e happened now, and not before a resume.
func (p *Progress) Fresh(e mission.Event) bool { return !e.Time.Before(p.started) }

// Activity is for [mission.Config.Activity].
func (p *Progress) Activity(mission, unit, action string) {
	if p.screen.Terminal {
		p.actions.Store(mission+"/"+unit, action)
		p.lastAction.Store(new(suffixed(unit, ": ") + action))
	}
}

// Printf prints a line above the live view.
func (p *Progress) Printf(format string, args ...any) {
	p.turn.Lock()
	defer p.turn.Unlock()
	p.print(words.Clean(fmt.Sprintf(format, args...)))
}

func (p *Progress) print(line string) {
	if p.live == nil {
		fmt.Fprintln(p.screen.W, line)
		return
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.lines = append(p.lines, line)
}

// Aside takes the live view away and runs f with the screen to itself. The
// next event brings the view back.
func (p *Progress) Aside(f func(Screen)) {
	p.turn.Lock()
	defer p.turn.Unlock()
	if p.live != nil {
		p.live.stop()
		p.live = nil
	}
	f(p.screen)
}

// Close takes the live view away for good.
func (p *Progress) Close() { p.Aside(func(Screen) { p.closed = true }) }

// take returns the run's state, and the lines that wait to be printed.
func (p *Progress) take() (mission.Report, string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.report == nil {
		p.report = new(p.tracker.Report())
	}
	lines := strings.Join(p.lines, "\n")
	p.lines = nil
	return *p.report, lines
}

func (p *Progress) action(u mission.UnitReport) string {
	action, _ := p.actions.Load(u.Mission + "/" + u.ID)
	text, _ := action.(string)
	return text
}
