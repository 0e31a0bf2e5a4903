package sandbox

var levels = []Level{Seatbelt}

const sockCloexec = 0

func landlockABI() int { return 0 }

func (s *Sandbox) launch(c Command) (launch, error) {
	args := s.script(atGate+thenExec, c)
	if s.level == Seatbelt {
		args = append(append([]string{"/usr/bin/sandbox-exec"}, seatbeltArgs(s.view.with(c.Read), c)...), args...)
	}
	return s.grouped(args, c.Dir), nil
}
