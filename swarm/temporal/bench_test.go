package temporal_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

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
