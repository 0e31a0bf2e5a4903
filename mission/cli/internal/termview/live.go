package termview

import (
	"fmt"
	"strings"
	"sync"
	"time"

	tea "charm.land/bubbletea/v2"
	"github.com/charmbracelet/colorprofile"

	"github.com/muster/muster/mission"
	"github.com/muster/muster/mission/internal/words"
)

// live draws frames under the printed lines. It reads no input, so the
// terminal is never put in raw mode or asked a question, and Ctrl-C stays a signal.
type live struct {
	quit    chan struct{}
	running sync.WaitGroup
}

func startLive(p *Progress) *live {
	l := &live{quit: make(chan struct{})}
	program := tea.NewProgram(view{screen: p.screen}, tea.WithInput(nil), tea.WithOutput(p.screen.W), tea.WithEnvironment(p.env),
		tea.WithoutSignalHandler(), tea.WithColorProfile(colorprofile.ANSI), tea.WithFPS(20))
	// A terminal that cannot be drawn on is no reason to stop a run.
	l.running.Go(func() { _, _ = program.Run() })
	l.running.Go(func() {
		for {
			began := time.Now()
			report, lines := p.take()
			if lines != "" {
				program.Send(tea.Println(lines)())
			}
			program.Send(p.frame(report))
			// A frame costs time in proportion to the plan, so a large one gets fewer.
			select {
			case <-time.After(max(100*time.Millisecond, 20*time.Since(began))):
			case <-l.quit:
				program.Send(frame{})
				program.Quit()
				program.Wait()
				if _, lines := p.take(); lines != "" {
					fmt.Fprintln(p.screen.W, lines)
				}
				return
			}
		}
	})
	return l
}

func (l *live) stop() {
	close(l.quit)
	l.running.Wait()
}

// frame is what the live view shows at one moment. The zero frame is blank.
type frame struct {
	done, total, failed int
	spending            string
	age                 time.Duration
	active              [][]string
	parked              []string
}

func (p *Progress) frame(r mission.Report) frame {
	f := newFrame(r, p.action, time.Since(p.started))
	if action := p.lastAction.Load(); action != nil && len(f.active) == 0 && r.Status == mission.Running {
		f.active = [][]string{{"checking", *action}} // as in a baseline or a full check
	}
	return f
}

func newFrame(r mission.Report, action func(mission.UnitReport) string, age time.Duration) frame {
	f := frame{total: len(r.Units), spending: words.Spending(r), age: age}
	for _, u := range r.Units {
		switch {
		case u.Status == mission.Parked:
			f.parked = append(f.parked, words.Name(r, u))
		case u.Status == mission.Failed:
			f.failed++
			f.done++
		case u.Status != mission.Pending || u.Step == mission.Landed:
			f.done++
		case u.Step != "":
			row := []string{words.Line(words.Name(r, u), 28), string(u.Step), fmt.Sprintf("try %d", max(u.Attempts, 1)), u.Model, action(u)}
			f.active = append(f.active, row)
		}
	}
	return f
}

type view struct {
	screen Screen
	height int
	frame  frame
}

func (v view) Init() tea.Cmd { return nil }

func (v view) Update(msg tea.Msg) (tea.Model, tea.Cmd) {
	switch msg := msg.(type) {
	case tea.WindowSizeMsg:
		v.screen.Width = msg.Width
		v.height = msg.Height
	case frame:
		v.frame = msg
	}
	return v, nil
}

func (v view) View() tea.View { return tea.NewView(v.render()) }

func (v view) render() string {
	s := v.screen
	f := v.frame
	if f.spending == "" {
		return ""
	}
	spinner := []rune("⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏")
	head := s.paint(cyan, string(spinner[int(f.age/(100*time.Millisecond))%len(spinner)])) + " "
	if f.total > 0 {
		if cells := min(24, s.Width-50); cells >= 8 {
			filled := cells * f.done / f.total
			head += s.paint(green, strings.Repeat("━", filled)) + s.paint(faint, strings.Repeat("─", cells-filled)) + " "
		}
		head += fmt.Sprintf("%d/%d  ", f.done, f.total)
	}
	if f.failed > 0 {
		head += s.paint(red, fmt.Sprintf("%d failed", f.failed)) + "  "
	}
	lines := []string{"", s.fit(head + f.spending + "  " + s.paint(faint, f.age.Round(time.Second).String()))}
	shown := min(len(f.active), max(1, min(v.height-6, 16)))
	lines = append(lines, s.table("  ", f.active[:shown])...)
	if shown < len(f.active) {
		lines = append(lines, s.fit(fmt.Sprintf("  and %d more", len(f.active)-shown)))
	}
	if len(f.parked) > 0 {
		lines = append(lines, s.fit("  "+s.paint(yellow, "parked")+" "+words.Line(strings.Join(f.parked, ", "), s.Width)))
	}
	return strings.Join(lines, "\n")
}
