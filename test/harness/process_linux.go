package harness

import (
	"os/exec"
	"syscall"
)

// dieWithParent keeps a test run that times out or is killed from leaving servers behind.
func dieWithParent(cmd *exec.Cmd) {
	if cmd.SysProcAttr == nil {
		cmd.SysProcAttr = &syscall.SysProcAttr{}
	}
	cmd.SysProcAttr.Pdeathsig = syscall.SIGKILL
}
