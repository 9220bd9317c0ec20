package machine

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"
)

const cgroupRoot = "/sys/fs/cgroup"

// cgroupParents returns, for each hierarchy, the cgroup under which nodes get theirs. With cgroup v1 that is our own,
// so its limits cover the nodes. Under v2 a group that holds processes cannot pass on controllers, so it is the root.
func cgroupParents() ([]string, error) {
	if _, err := os.Stat(filepath.Join(cgroupRoot, "cgroup.controllers")); err == nil {
		return []string{cgroupRoot}, nil
	}
	memberships, err := os.ReadFile("/proc/self/cgroup")
	var parents []string
	for line := range strings.Lines(string(memberships)) {
		fields := strings.SplitN(strings.TrimSpace(line), ":", 3)
		hierarchy := strings.TrimPrefix(fields[1], "name=")
		if hierarchy == "" {
			hierarchy = "unified"
		}
		parent := filepath.Join(cgroupRoot, hierarchy, fields[2])
		if _, err := os.Stat(parent); err == nil {
			parents = append(parents, parent)
		}
	}
	return parents, err
}

// enterCgroups moves a process into a new cgroup under each parent, and returns those that it made.
func enterCgroups(parents []string, name string, pid int) (made []string, err error) {
	for _, parent := range parents {
		dir := filepath.Join(parent, name)
		if err := os.Mkdir(dir, 0o755); err != nil {
			return made, err
		}
		made = append(made, dir)
		// A new v1 cpuset has no processors and no memory, and accepts no process until it has.
		for _, setting := range []string{"cpuset.cpus", "cpuset.mems"} {
			if value, readErr := os.ReadFile(filepath.Join(parent, setting)); readErr == nil {
				err = errors.Join(err, os.WriteFile(filepath.Join(dir, setting), value, 0))
			}
		}
		err = errors.Join(err, os.WriteFile(filepath.Join(dir, "cgroup.procs"), []byte(strconv.Itoa(pid)), 0))
	}
	return made, err
}

// Cgroups lists the cgroups that the nodes of the Host in dir have now.
func Cgroups(dir string) ([]string, error) {
	parents, err := cgroupParents()
	var all []string
	for _, parent := range parents {
		found, globErr := filepath.Glob(filepath.Join(parent, filepath.Base(dir)+"-*"))
		all, err = append(all, found...), errors.Join(err, globErr)
	}
	return all, err
}

// Sweep removes the cgroups that the Host in dir left because its process died.
func Sweep(dir string) error {
	left, err := Cgroups(dir)
	return errors.Join(err, removeCgroups(left))
}

func removeCgroups(tops []string) error {
	var dirs []string
	var err error
	for _, top := range tops {
		err = errors.Join(err, filepath.WalkDir(top, func(path string, entry fs.DirEntry, err error) error {
			if err == nil && entry.IsDir() {
				dirs = append(dirs, path)
			}
			return err
		}))
	}
	for _, dir := range slices.Backward(dirs) {
		err = errors.Join(err, removeCgroup(dir))
	}
	return err
}

// removeCgroup allows for a cgroup staying busy a moment after its last process has gone.
func removeCgroup(dir string) error {
	err := os.Remove(dir)
	for tries := 0; errors.Is(err, syscall.EBUSY) && tries < 100; tries++ {
		time.Sleep(50 * time.Millisecond)
		err = os.Remove(dir)
	}
	return err
}
