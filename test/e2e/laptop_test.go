//go:build e2e

package e2e

import (
	"io"
	"net"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"

	"k8s.io/client-go/tools/clientcmd"

	"github.com/chandler-dev/chandler/internal/must"
	"github.com/chandler-dev/chandler/internal/testing/catalogtest"
	"github.com/chandler-dev/chandler/internal/testing/clustertest"
	"github.com/chandler-dev/chandler/test/internal/fixture"
)

// tenancy gives the user carol what the manual says that a tenant needs.
const tenancy = `
{apiVersion: operators.coreos.com/v1, kind: OperatorGroup, metadata: {name: tenant},
  spec: {targetNamespaces: [laptop], serviceAccountName: installer}}
---
{apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {name: edit},
  roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: edit}, subjects: [{kind: User, name: carol}]}
---
{apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {name: subscribe},
  rules: [{apiGroups: [operators.coreos.com], resources: [subscriptions, installplans], verbs: ["*"]}]}
---
{apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {name: subscribe},
  roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: subscribe}, subjects: [{kind: User, name: carol}]}`

func worksWithOnlyTheAPIServer(c cluster) {
	tree := catalogtest.Tree(c, operator("lent", "1.0.0", ""), operator("lent", "2.0.0", "1.0.0"))
	image := c.publish("laptop", tree, "--push-bundles", "--bundle-image", c.mirror+"/lent:{{.Version}}")
	global := c
	global.Namespace = "olm"
	source := global.AddCatalog("lending", "image: "+image)
	c.Apply(tenancy)
	c.Await("olm/packagemanifests/", names, "lent")

	dir := catalogtest.Files{
		"lent.yaml": clustertest.Subscription("lent", source, "startingCSV: lent.v1.0.0, installPlanApproval: Manual"),
	}.Write(c, c.TempDir())
	operator("own", "1.0.0", "").Bundle().Write(c, filepath.Join(dir, "bundle"))
	machine := c.newLaptop(dir)
	admin := machine.as("")
	carol := machine.as("carol")

	// Neither the registry nor the catalog's pod is in reach.
	admin.expect("chandler show lent --use-http --catalog docker://"+c.mirror+"/laptop || true", "unreachable|refused")

	admin.expect("chandler plan -f lent.yaml || true", "the account installer lacks")
	admin.expect("chandler rbac -f lent.yaml --service-account installer | kubectl apply -f -", "created")
	for _, user := range []laptopUser{admin, carol} {
		user.expect("kubectl get packagemanifests -n olm", "lent")
		user.expect("chandler search lent", "lent +2.0.0")
		user.expect("chandler show lent", "An operator for tests")
		user.expect("chandler graph lent", "1.0.0 +-> 2.0.0")
		user.expect("chandler rbac -f lent.yaml --service-account installer", "kind: Role")
		user.expect("chandler plan -f lent.yaml", "install laptop/lent 1.0.0")
	}

	carol.expect("chandler install lent --version 1.0.0 --yes", "source: lending")
	carol.expect("chandler outdated", "laptop/lent +1.0.0 +1.0.0 +2.0.0\n.*outside the pin")
	carol.expect("kubectl get subscriptions.operators.coreos.com", `AVAILABLE +PENDING\n.* 2.0.0`)
	carol.expect("chandler apply -f lent.yaml --yes", "1.0.0 -> 2.0.0")
	for _, user := range []laptopUser{admin, carol} {
		user.expect("chandler status --exit-code", "laptop/lent: ready, lent.v2.0.0")
		user.expect("chandler history lent", "(?s)1.0.0.*2.0.0")
	}
	carol.expect("chandler rollback lent --yes || true", "needs an administrator's rights")

	admin.expect("chandler rollback lent --yes", "version: 1.0.0")
	admin.expect("chandler state backup backup.json && stat -c %a backup.json", "private keys.*\n600")
	admin.expect("chandler uninstall lent --yes", "uninstalled")
	admin.expect("chandler install ./bundle -n laptop-own --yes", "source: local-own")
	admin.expect("chandler detach own -n laptop-own --yes", "detached")
}

// A laptop runs commands in a network namespace of its own, in which only the API server is forwarded.
type laptop struct {
	cluster
	dir string
	// work is done on the thread that is in that namespace, since a process starts in its parent's.
	work    chan func()
	address string
}

func (c cluster) newLaptop(dir string) *laptop {
	l := &laptop{cluster: c, dir: dir, work: make(chan func())}
	go func() {
		// The thread is never unlocked, so it ends with the goroutine.
		runtime.LockOSThread()
		for work := range l.work {
			work()
		}
	}()
	c.Cleanup(func() { close(l.work) })

	var listener net.Listener
	c.Check(l.do(func() error { return syscall.Unshare(syscall.CLONE_NEWNET) }))
	c.Check(l.do(exec.Command("ip", "link", "set", "lo", "up").Run))
	c.Check(l.do(func() (err error) {
		listener, err = net.Listen("tcp", "127.0.0.1:0")
		return err
	}))
	c.Cleanup(func() { listener.Close() })
	l.address = listener.Addr().String()
	go forward(listener, must.Get(url.Parse(c.Config.Host)).Host)
	return l
}

func (l *laptop) do(work func() error) error {
	done := make(chan error)
	l.work <- func() { done <- work() }
	return <-done
}

func forward(listener net.Listener, address string) {
	// A copy ends as either side closes, which is no fault.
	pipe := func(to, from net.Conn) {
		_, _ = io.Copy(to, from)
		to.Close()
	}
	for {
		inside, err := listener.Accept()
		if err != nil {
			return
		}
		outside, err := net.Dial("tcp", address)
		if err != nil {
			inside.Close()
			continue
		}
		go pipe(inside, outside)
		go pipe(outside, inside)
	}
}

type laptopUser struct {
	*laptop
	kubeconfig string
}

// as returns a user that the administrator impersonates or, with no name, the administrator.
func (l *laptop) as(name string) laptopUser {
	config := must.Get(clientcmd.LoadFromFile(os.Getenv("KUBECONFIG")))
	context := config.Contexts[config.CurrentContext]
	context.Namespace = l.Namespace
	config.AuthInfos[context.AuthInfo].Impersonate = name
	server := config.Clusters[context.Cluster]
	server.TLSServerName = must.Get(url.Parse(server.Server)).Hostname()
	server.Server = "https://" + l.address

	path := filepath.Join(l.dir, name+".kubeconfig")
	l.Check(clientcmd.WriteToFile(*config, path))
	return laptopUser{laptop: l, kubeconfig: path}
}

// expect runs a line of shell that has to succeed, and matches all that it prints.
func (u laptopUser) expect(line, pattern string) {
	u.Helper()
	command := exec.Command("bash", "-o", "pipefail", "-c", line)
	command.Dir = u.dir
	command.Env = []string{
		"HOME=" + u.dir,
		"KUBECONFIG=" + u.kubeconfig,
		"PATH=" + filepath.Dir(fixture.Chandler(u)) + ":" + os.Getenv("PATH"),
	}
	var output strings.Builder
	command.Stdout = &output
	command.Stderr = &output
	if err := u.do(command.Run); err != nil {
		u.Fatalf("%s: %v\n%s", line, err, &output)
	}
	u.expectMatch(output.String(), pattern)
}
