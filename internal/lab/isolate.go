package lab

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"syscall"

	"github.com/terraformproviderefa/terraform-provider-efa/internal/lab/machine"
)

// The outer process tells the inner one where its files go, and whether it has namespaces of its own.
const (
	stateVariable    = "_LAB_STATE"
	isolatedVariable = "_LAB_ISOLATED"
	statePattern     = "efa-lab-"
)

const namespaces = syscall.CLONE_NEWNET | syscall.CLONE_NEWNS | syscall.CLONE_NEWPID

// CanIsolate says whether this process may make namespaces. Root in a container often may not.
func CanIsolate() bool {
	probe := exec.Command("true")
	probe.SysProcAttr = &syscall.SysProcAttr{Cloneflags: namespaces}
	return probe.Run() == nil
}

// supervise runs this program again, in fresh namespaces if isolated, and cleans up after it however it ends.
func supervise(isolated bool) (exitCode int, err error) {
	sweepAbandoned()
	dir, err := os.MkdirTemp("", statePattern)
	if err != nil {
		return 0, err
	}
	claim, err := claimState(dir)
	if err != nil {
		return 0, err
	}
	defer func() { err = errors.Join(err, removeState(dir), claim.Close()) }()

	self, err := os.Executable()
	if err != nil {
		return 0, err
	}
	cmd := exec.Command(self, os.Args[1:]...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = os.Stdin, os.Stdout, os.Stderr
	cmd.Env = append(os.Environ(), stateVariable+"="+dir, fmt.Sprint(isolatedVariable, "=", isolated))
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	if isolated {
		cmd.SysProcAttr.Cloneflags = namespaces
	}
	return RunForwardingSignals(cmd)
}

// RunForwardingSignals runs a command in the foreground and returns its exit code. This process outlives it:
// a request to terminate is passed on, and Ctrl-C, which the terminal sends to both, is left to the command.
func RunForwardingSignals(cmd *exec.Cmd) (int, error) {
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, syscall.SIGINT, syscall.SIGQUIT, syscall.SIGTERM, syscall.SIGHUP)
	defer close(signals)
	defer signal.Stop(signals)
	if err := cmd.Start(); err != nil {
		return 0, err
	}
	go func() {
		for s := range signals {
			if s == syscall.SIGTERM || s == syscall.SIGHUP {
				_ = cmd.Process.Signal(s)
			}
		}
	}()
	err := cmd.Wait()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		return max(1, exit.ExitCode()), nil
	}
	return 0, err
}

// enterNamespaces readies the inner process's fresh namespaces. Its network has no way out.
func enterNamespaces() error {
	if err := syscall.Mount("", "/", "", syscall.MS_REC|syscall.MS_PRIVATE, ""); err != nil {
		return fmt.Errorf("making mounts private: %w", err)
	}
	if err := syscall.Mount("proc", "/proc", "proc", 0, ""); err != nil {
		return fmt.Errorf("mounting /proc: %w", err)
	}
	return machine.EnableLoopback()
}

// claimState takes a lock that lasts as long as the lab's outer process, so that later labs can tell an abandoned folder.
func claimState(dir string) (*os.File, error) {
	claim, err := os.Create(filepath.Join(dir, "claim"))
	if err != nil {
		return nil, err
	}
	if err := syscall.Flock(int(claim.Fd()), syscall.LOCK_EX|syscall.LOCK_NB); err != nil {
		return nil, errors.Join(err, claim.Close())
	}
	return claim, nil
}

// sweepAbandoned cleans up after labs whose outer process was killed. Only a lab that has started has a terraformrc.
func sweepAbandoned() {
	started, _ := filepath.Glob(filepath.Join(os.TempDir(), statePattern+"*", cliConfigName))
	for _, file := range started {
		if claim, err := claimState(filepath.Dir(file)); err == nil {
			_ = errors.Join(removeState(filepath.Dir(file)), claim.Close())
		}
	}
}

func removeState(dir string) error {
	err := machine.Sweep(dir)
	if keep := os.Getenv("LAB_KEEP_LOGS"); keep != "" {
		kept := filepath.Join(keep, filepath.Base(dir))
		return errors.Join(err, os.MkdirAll(keep, 0o755), os.Rename(dir, kept))
	}
	return errors.Join(err, os.RemoveAll(dir))
}
