package tests_test

import (
	"fmt"

	"github.com/muster/muster/swarm/job/tests"
)

func ExampleFollow() {
	before := &tests.Results{Tests: []tests.Test{{Name: "TestAdd", Status: tests.Passed}, {Name: "TestSub", Status: tests.Passed}}}
	after := &tests.Results{Tests: []tests.Test{{Name: "TestAdd", Status: tests.Skipped}}}
	for _, o := range tests.Follow(before, tests.Passed, after) {
		fmt.Printf("%s: %q\n", o.Test, o.Now)
	}
	// Output:
	// TestAdd: "skipped"
	// TestSub: ""
}
