package job

import (
	"io"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/muster/muster/internal/sandbox"
	"github.com/muster/muster/internal/text"
)

const (
	objectionFile = "ask"
	maxObjection  = 8 << 10
	// maxObjectionRead is far more, so that a secret is redacted before it can be cut in two.
	maxObjectionRead = 1 << 20
)

// agentFolder holds what MUSTER_ASK and MUSTER_CHECK name.
func (r *run) agentFolder() sandbox.Mount {
	return sandbox.Mount{Path: filepath.Join(r.temp.path, "a"), At: "/muster/agent", Write: true}
}

// offerObjection gives the agent's processes their folder, and MUSTER_ASK.
func (s *shell) offerObjection() error {
	folder := s.run.agentFolder()
	s.mounts = append(s.mounts, folder)
	s.env = append(s.env, "MUSTER_ASK="+filepath.Join(s.run.box.Inside(folder), objectionFile))
	return emptyFolder(folder.Path)
}

// objection returns what the agent wrote to MUSTER_ASK. Only a plain file in its folder counts.
func (r *run) objection() string {
	if r.job.Kind != KindWork {
		return ""
	}
	file, err := os.OpenFile(filepath.Join(r.agentFolder().Path, objectionFile), os.O_RDONLY|syscall.O_NONBLOCK|syscall.O_NOFOLLOW, 0)
	if err != nil {
		return ""
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil || !info.Mode().IsRegular() {
		return ""
	}
	data, _ := io.ReadAll(io.LimitReader(file, maxObjectionRead)) // what was read is still its word
	said := r.redact(strings.ReplaceAll(string(data), "\x00", ""))
	return strings.TrimSpace(text.Clip(said, maxObjection))
}
