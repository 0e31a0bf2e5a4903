package fault_test

import (
	"errors"
	"fmt"
	"io"

	"github.com/muster/muster/fault"
)

func ExampleOriginOf() {
	failed := fault.Errorf(fault.Code, "the proof exited with status %d", 1)
	fmt.Println(fault.OriginOf(fmt.Errorf("unit parse: %w", failed)))
	fmt.Println(fault.OriginOf(fault.Wrap(fault.Policy, failed)))
	fmt.Println(fault.OriginOf(io.ErrUnexpectedEOF))
	// Output:
	// code
	// policy
	// infra
}

func ExampleRecover() {
	call := func() (err error) {
		defer fault.Recover(&err, "the plan")
		panic("oops")
	}
	err := call()
	fmt.Println(errors.Is(err, fault.ErrPanic), fault.OriginOf(err))
	// Output: true infra
}
