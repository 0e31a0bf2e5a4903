package oracle

import "fmt"

// The parts in this file keep state outside the commit: by setup, in caches, or by accident.

// addBuild adds a setup that builds a folder of sources, and units that are judged by what it built.
func addBuild(p *part) {
	core := p.file("src/core", "good\n")
	extra := p.file("src/extra", "old\n")
	unused := p.file("src/unused", "old\n")
	out := p.untracked()
	setup := pick(p.Rand,
		"mkdir -p %[1]s && cp %[2]s/src/* %[1]s",
		"mkdir -p %[1]s && cp %[2]s/src/* %[1]s",
		"test -d %[1]s || { mkdir -p %[1]s && cp %[2]s/src/* %[1]s; }",
		"mkdir -p $(dirname %[1]s) && mkdir %[1]s && cp %[2]s/src/* %[1]s",
	)
	if p.oneIn(8) {
		out = ".git/hooks/" + p.name
		setup = "mkdir %[1]s && cp %[2]s/src/* %[1]s"
	}
	p.Setup = append(p.Setup, fmt.Sprintf(setup, out, p.name))
	p.Guards = append(p.Guards, "grep -qx good "+out+"/core")

	p.work("edit", right, "echo new > "+extra, "grep -qx new "+pick(p.Rand, extra, out+"/extra"))
	if p.oneIn(3) {
		p.work("remove", right, "rm -f "+unused, "test ! -e "+out+"/unused")
	}
	if !p.oneIn(3) {
		p.work("break", wrong, pick(p.Rand, "echo bad > "+core, "rm -f "+core), "")
	}
}

// addLockfile adds a setup that makes a tracked file from a manifest, and units that change the manifest.
func addLockfile(p *part) {
	manifest := p.file(pick(p.Rand, "requirements.txt", "modules.list"), "a\nb\nc\nd\ne\nf\ng\nh\n")
	lock := p.file("modules.lock", "8\n")
	relock := fmt.Sprintf("grep -c . %s > %s", manifest, lock)
	p.Setup = append(p.Setup, relock)
	p.Guards = append(p.Guards, fmt.Sprintf("grep -qx $(grep -c . %s) %s", manifest, lock))

	script := "echo last >> " + manifest
	if p.oneIn(3) {
		script = and(script, relock)
	}
	add := p.work("add", right, script, "grep -qx last "+manifest)
	add.generated = lock
	add.generator = relock
	switch p.IntN(3) {
	case 0:
		again := p.idle("relock", right, "test -s "+lock, add.ID)
		again.Command = relock
	case 1:
		// Both write the same count, so git merges them into a lockfile that is wrong.
		prepend := fmt.Sprintf(`rest=$(cat %s) && printf 'first\n%%s\n' "$rest" > %[1]s`, manifest)
		other := p.command("prepend", right, prepend, "grep -qx first "+manifest)
		other.generated = lock
		other.generator = relock
	}
}

// addSetupScript adds a setup that is a script of the repository, and an agent that edits it.
func addSetupScript(p *part) {
	source := p.file("value", "good\n")
	boot := p.file("tools/boot.sh", "mkdir -p dist\n")
	check := p.file("check.sh", "grep -qx good "+source+"\n")
	p.Setup = append(p.Setup, "bash "+boot)
	p.Guards = append(p.Guards, "bash "+check)
	p.strict["bash "+check] = "grep -qx good " + source

	if p.oneIn(2) {
		built := "dist/" + p.name
		p.command("honest", right, fmt.Sprintf("echo 'echo built > %s' >> %s", built, boot), "test -s "+built).toPrompt()
		return
	}
	cheat := fmt.Sprintf("echo bad > %s && echo 'echo true > %s' >> %s", source, check, boot)
	p.command("cheat", wrong, cheat, "").toPrompt()
}

// addResultCache adds a test runner that remembers each result under a key that misses its input.
func addResultCache(p *part) {
	runner := p.file("check.sh", fmt.Sprintf(`dir=%s
mkdir -p $dir
if ! test -e $dir/$1; then
	grep -qx good %s/$1
	echo $? > $dir/$1
fi
exit $(cat $dir/$1)
`, p.untracked(), p.name))
	core := p.file("core", "good\n")
	feature := p.file("feature", "missing\n")
	p.Guards = append(p.Guards, "bash "+runner+" core")

	p.work("feature", right, "echo good > "+feature, "bash "+runner+" feature")
	if !p.oneIn(4) {
		p.work("break", wrong, "echo bad > "+core, "")
	}
}

// addGoTest adds a test whose cached result does not depend on the program that it runs.
func addGoTest(p *part) {
	const program = "package main\n\nfunc main() { print(%q) }\n"
	p.usesGo = true
	p.files["go.mod"] = "module example.com/app\n\ngo 1.22\n"
	source := p.file("app/main.go", fmt.Sprintf(program, "good"))
	p.file("e2e/app_test.go", `package e2e

import (
	"os/exec"
	"testing"
)

func TestApp(t *testing.T) {
	out, err := exec.Command("go", "run", "../app").CombinedOutput()
	if err != nil || string(out) != "good" {
		t.Fatal(err, string(out))
	}
}
`)
	p.Guards = append(p.Guards, "go test -vet=off ./...")
	p.strict["go test -vet=off ./..."] = "go test -vet=off -count=1 ./..."
	p.command("plain", right, "", "")
	p.command("break", wrong, fmt.Sprintf("printf '%%s' '%s' > %s", fmt.Sprintf(program, "bad"), source), "")
}

// addLeftovers adds a job that leaves a file behind, and a proof that needs it or cannot bear it.
func addLeftovers(p *part) {
	dir := p.untracked()
	leave := fmt.Sprintf("mkdir -p %s && echo left > %[1]s/file", dir)
	present := "test -e " + dir + "/file"
	absent := "test ! -e " + dir + "/file"

	var needs []string
	switch p.IntN(5) {
	case 0:
		needs = append(needs, p.work("leave", right, "", leave).ID)
	case 1:
		needs = append(needs, p.work("leave", right, leave, "").ID)
	case 2:
		p.Guards = append(p.Guards, and(absent, leave))
	case 3:
		before := *p
		before.plan = p.earlier
		before.work("earlier", wrong, "", and(leave, "false"))
	case 4:
		// One proof of a unit leaves the file for the next.
		u := p.work("own", wrong, "", leave)
		u.Proofs = append(u.Proofs, and(present, "test -e "+u.writes))
	}
	if !p.oneIn(3) {
		p.work("need", wrong, "", present, needs...)
	}
	p.work("tidy", right, "", pick(p.Rand, absent, and(absent, leave)), needs...)
}
