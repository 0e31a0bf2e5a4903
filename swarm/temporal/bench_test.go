package temporal_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/muster/muster/internal/objects"
	"github.com/muster/muster/mission/ids"
	"github.com/muster/muster/swarm/job"
	"github.com/muster/muster/swarm/temporal"
)

// BenchmarkJob times jobs that do next to nothing, one after another. It also
// reports the CPU time that the server used in all, start-up aside.
func BenchmarkJob(b *testing.B) {
	for _, c := range []struct {
		kind    job.Kind
		command string
	}{{job.KindProof, "true"}, {job.KindWork, "date +%s%N >file"}} {
		for _, where := range []string{"local", "fleet"} {
			b.Run(string(c.kind)+"/"+where, func(b *testing.B) {
				idle := startServer(b)
				idle.kill()
				s := startServer(b)
				r := newRig(b, s)
				drain := r.worker(temporal.WorkerConfig{})
				for b.Loop() {
					j := r.job(c.kind, c.command)
					j.Local = where == "local"
					result, err := r.run(j, job.Hooks{})
					require.NoError(b, err)
					require.Empty(b, result.Failure)
				}
				drain()
				s.kill()
				if where == "fleet" {
					b.ReportMetric((s.cpu()-idle.cpu()).Seconds()*1000/float64(b.N), "server-cpu-ms/op")
				}
			})
		}
	}
}

func (p *process) cpu() time.Duration {
	return p.cmd.ProcessState.UserTime() + p.cmd.ProcessState.SystemTime()
}

// BenchmarkPush times a worker's push to a remote that has so many of a run's refs.
func BenchmarkPush(b *testing.B) {
	r := newRig(b, startServer(b))
	tree, err := r.ws.Tree(b.Context(), r.base)
	require.NoError(b, err)
	made := 0
	commit := func() string {
		made++
		id, err := objects.Of(r.ws).Commit(b.Context(), ids.Tree(tree), ids.Commit(r.base), fmt.Sprint(made))
		require.NoError(b, err)
		return string(id)
	}
	for _, refs := range []int{0, 1000, 5000} {
		var commits []string
		for made < refs {
			commits = append(commits, commit())
		}
		require.NoError(b, r.ws.Share(b.Context(), "run", commits...))
		b.Run(fmt.Sprint(refs), func(b *testing.B) {
			for b.Loop() {
				require.NoError(b, r.ws.Share(b.Context(), "run", commit()))
			}
		})
	}
}
