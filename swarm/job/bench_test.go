package job_test

import (
	"testing"

	"github.com/muster/muster/swarm/job"
)

func BenchmarkProof(b *testing.B) {
	for _, name := range append([]string{"none"}, linuxLevels...) {
		b.Run(name, func(b *testing.B) {
			f := newFixture(b, nil, userEnv, level(name))
			for b.Loop() {
				f.pass(job.Job{Kind: job.KindProof, Command: "true"})
			}
		})
	}
}
