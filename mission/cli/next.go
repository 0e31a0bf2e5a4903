package cli

import (
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/muster/muster/fault"
	"github.com/muster/muster/mission"
	"github.com/muster/muster/mission/cli/internal/termview"
	"github.com/muster/muster/mission/gobuild"
	"github.com/muster/muster/tier"
)

// printNext prints the commands that a person is likely to want now.
func (a *app) printNext(s termview.Screen, r runResult) {
	var steps [][2]string
	add := func(why, command string) { steps = append(steps, [2]string{why, command}) }
	if r.PullRequest != "" {
		add("Review", r.PullRequest)
	} else if r.Branch != "" {
		add("See the changes", a.command("diff", r.Run))
	}
	if r.Status == mission.Delivered && r.Branch != "" && r.PullRequest == "" && filepath.IsAbs(r.Repo) {
		if _, err := os.Stat(filepath.Join(r.Repo, ".git")); err == nil {
			add("Take them", takeCommand(r.Report))
		}
	}
	a.addUnitSteps(r, add)
	undecided := slices.ContainsFunc(r.Parked, func(p mission.ParkedUnit) bool { return !p.Approved })
	rejected := slices.ContainsFunc(r.Units, func(u mission.UnitReport) bool { return u.Status == mission.Rejected })
	switch refused := r.Status == mission.Refused; {
	case r.Successor != "":
		add("Its successor", a.command("status", r.Successor))
	case r.Status == mission.Running:
		add("Follow it", a.command("logs", r.Run, "-f"))
	case r.Resume == "":
	case refused && r.Cause == fault.Budget:
		add("Raise the budget", r.Resume+" --budget "+raisedBudget(r.Budget))
	case refused && rejected:
		add("Ask again", a.command("propose", r.Run))
	case refused && r.Cause == fault.Baseline: // an amendment stays on the old commit unless it is told otherwise
		add("Mend the plan", a.command("amend", r.Run))
		add("Or mend the base", a.command("amend", r.Run)+" "+newBaseFlag(r.Report))
	case refused && len(r.Parked) == 0: // the same plan would be refused again
		add("Mend it, then", a.command("amend", r.Run))
	case undecided:
		add("Then resume", r.Resume)
	case slices.ContainsFunc(r.Units, func(u mission.UnitReport) bool { return u.Status == mission.Failed && u.ByHand && u.Model != "" }):
		add("Let an agent go on", r.Resume)
	case r.Status == mission.Failed && r.Origin != fault.Infra:
		add("Try again", r.Resume)
	default:
		add("Resume", r.Resume)
	}
	if len(steps) > 0 {
		s.Heading("Next")
	}
	for _, step := range steps {
		s.Printf("  %-18s %s", step[0]+":", step[1])
	}
}

// newBaseFlag returns the flag that starts a run's successor from what its base is now.
func newBaseFlag(r mission.Report) string {
	if r.SnapshotOf != "" {
		return "--uncommitted"
	}
	return shellWords("--base", cmp.Or(r.BaseRef, "HEAD"))
}

// takeCommand returns what brings a delivered branch into the checkout that it was made from.
func takeCommand(r mission.Report) string {
	git := "git"
	if here, _ := os.Getwd(); here != r.Repo {
		git = shellWords("git", "-C", r.Repo)
	}
	if r.SnapshotOf == "" {
		return git + " merge " + shellWords(r.Branch)
	}
	// A merge would stop at the uncommitted files, which the branch has too.
	return fmt.Sprintf("%s diff-tree -p --binary %.12s %s | %[1]s apply", git, r.Base, shellWords(r.Branch))
}

// raisedBudget returns a value for --budget to suggest once budget is spent.
func raisedBudget(budget tier.USD) string {
	raised := budget.Add(budget)
	if raised.Cmp(tier.Dollars(0.25)) < 0 { // too little for one request's worst case
		raised = tier.Dollars(1)
	}
	return strings.TrimPrefix(raised.String(), "$")
}

// command spells a command of this tool as the user would type it.
func (a *app) command(words ...string) string {
	program := []string{os.Args[0]}
	if path, _ := exec.LookPath(filepath.Base(os.Args[0])); path == os.Args[0] {
		program[0] = filepath.Base(path)
	} else if isGoRun() {
		program = []string{a.Name}
		if source, err := gobuild.Find(a.source); a.source != "" && err == nil {
			here, _ := os.Getwd()
			program = append([]string{"go", "run"}, source.Files(here)...)
		}
	}
	return shellWords(slices.Concat(program, words, a.storeFlags())...)
}

var plainWord = regexp.MustCompile(`^[\w@%+=:,./-]+$`)

func shellWords(words ...string) string {
	quoted := make([]string, len(words))
	for i, word := range words {
		quoted[i] = word
		if !plainWord.MatchString(word) {
			quoted[i] = "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
		}
	}
	return strings.Join(quoted, " ")
}
