// Muster turns a plan into a branch on which every proof passed. Run
// `muster help` for its commands.
package main

import (
	"os"

	"github.com/muster/muster/mission/cli"
)

func main() { os.Exit(cli.Execute(cli.New(cli.Config{}))) }
