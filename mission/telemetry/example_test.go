package telemetry_test

import (
	"context"
	"fmt"

	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"

	"github.com/muster/muster/mission"
	"github.com/muster/muster/mission/missiontest"
	"github.com/muster/muster/mission/telemetry"
)

func Example() {
	ctx := context.Background()
	recorder := tracetest.NewSpanRecorder()
	spans := telemetry.New(ctx, telemetry.Config{Provider: sdktrace.NewTracerProvider(sdktrace.WithSpanProcessor(recorder))})
	defer spans.Close()

	plan := mission.Options{Units: []mission.Unit{{ID: "a", Command: "touch a", Proofs: []string{"test -e a"}}}}.Plan()
	_, err := missiontest.Run(ctx, plan, missiontest.Script{Configure: func(cfg *mission.Config) { cfg.Observe = spans.Observe }})

	for _, span := range recorder.Ended() {
		fmt.Println(span.Name())
	}
	fmt.Println(err)
	// Output:
	// muster.worker
	// muster.proof
	// muster.land
	// invoke_workflow muster
	// <nil>
}
