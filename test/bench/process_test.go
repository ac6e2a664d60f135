//go:build bench

package bench

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/chandler-dev/chandler/internal/must"
	"github.com/chandler-dev/chandler/test/internal/fixture"
)

// memory returns a field of a running process's status, such as VmHWM for its peak resident memory.
func memory(p fixture.Process, field string) size {
	status := must.Get(os.ReadFile(fmt.Sprintf("/proc/%d/status", p.Process.Pid)))
	return size(must.Get(strconv.Atoi(string(regexp.MustCompile(field + `:\s+(\d+)`).FindSubmatch(status)[1])))) << 10
}

// processorTime adds up that of a running process's threads, which the scheduler counts in nanoseconds.
func processorTime(p fixture.Process) (total time.Duration) {
	for _, path := range must.Get(filepath.Glob(fmt.Sprintf("/proc/%d/task/*/schedstat", p.Process.Pid))) {
		if text, err := os.ReadFile(path); err == nil {
			total += time.Duration(must.Get(strconv.Atoi(strings.Fields(string(text))[0])))
		}
	}
	return total
}

// peakOf returns the peak resident memory of a process that has ended.
func peakOf(command *exec.Cmd) size {
	return size(command.ProcessState.SysUsage().(*syscall.Rusage).Maxrss) << 10
}

func timed(work func()) time.Duration {
	began := time.Now()
	work()
	return time.Since(began)
}

// sample times some work n times.
func sample(n int, work func(i int)) (samples []time.Duration) {
	for i := range n {
		samples = append(samples, timed(func() { work(i) }))
	}
	return samples
}

func diskSize(root string) (total size) {
	must.Do(filepath.Walk(root, func(_ string, info os.FileInfo, err error) error {
		if err == nil && !info.IsDir() {
			total += size(info.Size())
		}
		return err
	}))
	return total
}
