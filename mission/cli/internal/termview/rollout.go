package termview

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/muster/muster/mission"
	"github.com/muster/muster/mission/internal/words"
	"github.com/muster/muster/mission/rollout"
)

// Rollout prints where a plan is about to run. The preview of the plan is to follow.
func (s Screen) Rollout(p rollout.Preview, full bool) {
	each := "a branch"
	if p.PullRequests {
		each = "a pull request"
	}
	s.Printf("%s, %d at once, with %s each:", repositories(len(p.Repos)), p.Parallel, each)
	for i, repo := range p.Repos {
		if i == 2*brief && !full {
			s.Printf("  and %d more; --dry-run lists them all", len(p.Repos)-i)
			break
		}
		s.Printf("  %s", words.Exact(repo))
	}
	s.Printf("\nThe plan on one of them follows. The cost is that of all together.\n")
}

// RolloutTable prints a row for each repository, and their sum. No cell is cut to
// the terminal's width, as the last is a link or says what went wrong.
func (s Screen) RolloutTable(r rollout.Report) {
	rows := [][]string{{"REPOSITORY", "STATUS", "COST", "RUN", "RESULT"}}
	for _, repo := range r.Repos {
		rows = append(rows, []string{repo.Repo, string(repo.Status), repo.Cost.String(), repo.Run, Outcome(repo)})
	}
	s.Width = 0
	s.Table("", rows)
	s.Heading("Rollout %s: %s", r.Rollout, r.Status)
	s.field("repos", Tally(r))
	s.field("cost", words.Spending(mission.Report{Cost: r.Cost, Budget: r.Budget, Unmetered: r.Unmetered}))
}

// Outcome says what a repository has got, and why it has no more.
func Outcome(r rollout.RepoReport) string {
	if r.Unchanged {
		return "nothing to change"
	}
	why := r.Error
	if why != "" {
		why = suffixed(string(r.Origin), ": ") + why
	}
	return strings.TrimSpace(cmp.Or(r.PullRequest, r.Branch) + " " + why)
}

// Tally counts the repositories by their status.
func Tally(r rollout.Report) string {
	counts := map[mission.Status]int{}
	var order []mission.Status
	for _, repo := range r.Repos {
		if counts[repo.Status] == 0 {
			order = append(order, repo.Status)
		}
		counts[repo.Status]++
	}
	parts := make([]string, len(order))
	for i, status := range order {
		parts[i] = fmt.Sprintf("%d %s", counts[status], status)
	}
	return strings.Join(parts, ", ")
}

func repositories(n int) string {
	if n == 1 {
		return "1 repository"
	}
	return fmt.Sprintf("%d repositories", n)
}
