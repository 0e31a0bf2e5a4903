package mission

import (
	"context"
	"errors"
	"iter"

	"github.com/muster/muster/ledger"
)

// Live is a run that [Start] began in this process. Its methods may be called at once.
type Live struct {
	session *session
	ledger  ledger.Store
	done    chan struct{}
	// report and err are set before done is closed.
	report Report
	err    error
}

// Start is [Run] in the background. It checks cfg and takes the run's lease, and
// returns without waiting for the repository or the plan; whatever goes wrong
// after that comes from [Live.Wait]. The run ends early if ctx does.
func Start(ctx context.Context, cfg Config, plan Plan) (*Live, error) {
	cfg, err := cfg.withDefaults()
	if err != nil {
		return nil, err
	}
	s := newSession(cfg)
	lease, err := s.leaseEarly(ctx)
	if err != nil {
		return nil, err
	}
	s.cfg.Ledger = leasedStore{Store: cfg.Ledger, run: s.id, lease: lease}
	l := &Live{session: s, ledger: cfg.Ledger, done: make(chan struct{})}
	go func() {
		defer close(l.done)
		l.report, l.err = s.run(ctx, plan)
		_ = lease.Release() // the session has, unless it stored nothing
	}()
	return l, nil
}

// leaseEarly takes the lease before the session needs it. That is how a
// follower, in any process, tells a run that is starting from one that is over.
func (s *session) leaseEarly(ctx context.Context) (ledger.Lease, error) {
	if s.cfg.Resume != "" {
		if _, err := (&Runs{s.cfg}).meta(ctx, s.id); err != nil {
			return nil, err
		}
	}
	if err := s.cfg.layout().Create(); err != nil {
		return nil, err
	}
	lease, err := s.cfg.Ledger.Lease(ctx, s.id)
	if errors.Is(err, ledger.ErrLeased) {
		return nil, liveElsewhere(s.id, err)
	}
	return lease, err
}

// leasedStore gives a session the lease that was taken for it.
type leasedStore struct {
	ledger.Store
	run   string
	lease ledger.Lease
}

func (s leasedStore) Lease(ctx context.Context, run string) (ledger.Lease, error) {
	if run == s.run {
		return s.lease, nil
	}
	return s.Store.Lease(ctx, run)
}

// ID returns the run's id. [Runs.Follow] takes it at once. The other methods
// of [Runs] know it from its first event, which the plan's first valid,
// confirmed call stores.
func (l *Live) ID() string { return l.session.id }

// Events yields the run's events from the first, each as it commits, until the
// run ends. One that ends before it is stored has none, and [Live.Wait] says
// why. The end of ctx, or of the loop, leaves the run going.
func (l *Live) Events(ctx context.Context) iter.Seq2[Event, error] {
	return follow(ctx, l.ledger, l.ID(), 0)
}

// Done is closed when the run has ended.
func (l *Live) Done() <-chan struct{} { return l.done }

// Wait waits for the run to end, and returns what [Run] would.
func (l *Live) Wait() (Report, error) {
	<-l.done
	return l.report, l.err
}

// Report returns how the run stands now. Until it has ended, that is [Running].
func (l *Live) Report() Report {
	select {
	case <-l.done:
		return l.report
	default:
	}
	r := l.session.report()
	r.Status = Running
	return r
}
