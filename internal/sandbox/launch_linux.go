package sandbox

import (
	"errors"
	"os"
	"os/exec"
	"runtime"
	"syscall"
)

var levels = []Level{Bwrap, LandlockNS, Landlock}

const sockCloexec = syscall.SOCK_CLOEXEC

func (s *Sandbox) launch(c Command) (launch, error) {
	switch s.level {
	case None:
		return s.grouped(s.script(atGate+thenExec, c), c.Dir), nil
	case Bwrap:
		if s.bwrap == "" {
			return launch{}, errors.New("it is not on PATH")
		}
		return s.launchBwrap(c), nil
	}
	if s.abi < 1 {
		return launch{}, errors.New("the kernel does not offer Landlock")
	}
	if s.level == LandlockNS {
		return s.launchNamespaces(c), nil
	}
	return s.launchLandlock(c), nil
}

// startOnThread starts cmd from a thread of its own, after confine, if any, has
// run there. The thread lives until done is called, because its death is what
// sends the parent-death signal. A confined thread then dies, and is never used
// for anything else.
func startOnThread(cmd *exec.Cmd, confine func() error) (tid int, done func(), err error) {
	started := make(chan error)
	release := make(chan struct{})
	var onThread func()
	onThread = func() {
		runtime.LockOSThread()
		tid = syscall.Gettid()
		if tid == os.Getpid() {
			// The main thread never dies. While it is held here, the next try gets another.
			defer runtime.UnlockOSThread()
			go onThread()
			<-release
			return
		}
		var err error
		if confine == nil {
			defer runtime.UnlockOSThread()
		} else {
			err = confine()
		}
		if err == nil {
			err = cmd.Start()
		}
		started <- err
		<-release
	}
	go onThread()
	if err := <-started; err != nil {
		close(release)
		return 0, nil, err
	}
	return tid, func() { close(release) }, nil
}
