package gittest

import (
	"os"
	"os/exec"
	"path/filepath"

	"github.com/muster/muster/internal/testenv"
)

// Signer is a user whose git signs commits, with a key that lives as long as the test.
type Signer struct {
	// Env has their home, and no agent but their own.
	Env []string
	// Key is the file of an SSH key, or the folder of GPG's.
	Key string
}

// SignWith sets r up to sign in a format: "ssh" or "openpgp".
func (r *Repo) SignWith(format string) Signer {
	r.t.Helper()
	dir, err := os.MkdirTemp("", "keys") // the path of an agent's socket must be short
	must(r.t, err)
	s := Signer{Env: append(Env(r.t), "GNUPGHOME="+dir), Key: dir}
	run := func(program string, args ...string) {
		cmd := exec.Command(testenv.Program(r.t, program), args...)
		cmd.Env = s.Env
		if out, err := cmd.CombinedOutput(); err != nil {
			r.t.Fatalf("%s: %v\n%s", program, err, out)
		}
	}
	r.t.Cleanup(func() { must(r.t, os.RemoveAll(dir)) })
	settings := [][2]string{{"user.name", "Ana"}, {"user.email", "ana@example.com"}, {"commit.gpgsign", "true"}, {"gpg.format", format}}
	if format == "ssh" {
		s.Key = filepath.Join(dir, "key")
		run("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", s.Key)
		public, err := os.ReadFile(s.Key + ".pub")
		must(r.t, err)
		must(r.t, os.WriteFile(s.Key+".allowed", append([]byte("ana@example.com "), public...), 0o600))
		settings = append(settings, [2]string{"user.signingkey", s.Key}, [2]string{"gpg.ssh.allowedSignersFile", s.Key + ".allowed"})
	} else {
		testenv.Program(r.t, "gpgconf")
		r.t.Cleanup(func() { run("gpgconf", "--homedir", dir, "--kill", "gpg-agent") })
		run("gpg", "--batch", "--passphrase", "", "--quick-generate-key", "Ana <ana@example.com>", "ed25519", "sign")
	}
	for _, setting := range settings {
		r.Git("config", setting[0], setting[1])
	}
	return s
}

// Verifies reports whether `git verify-commit` passes for the signer.
func (r *Repo) Verifies(s Signer, commit string) bool {
	cmd := r.command("verify-commit", commit)
	cmd.Env = s.Env
	return cmd.Run() == nil
}
