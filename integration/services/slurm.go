package services

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

// Slurm is a real cluster of one node on this machine, run as this user.
type Slurm struct {
	// Conf is the value of SLURM_CONF that leads to it.
	Conf string

	machine string
	// shared holds the lines of slurm.conf that another cluster of the site has too.
	shared string
}

// SlurmOptions says how a cluster differs from the plainest.
type SlurmOptions struct {
	// Accounting adds slurmdbd and its database, which takes some seconds.
	Accounting bool
	// Conf holds further lines of slurm.conf.
	Conf []string
}

// NewSlurm starts a cluster that stops when the test ends. It has 64 CPUs
// whatever the machine has, and the partitions main (the default), spare, and
// closed, whose jobs stay pending.
func NewSlurm(t testing.TB, options SlurmOptions) *Slurm {
	t.Helper()
	needPrograms(t, "slurm-wlm and munge", "munged", "slurmctld", "slurmd", "sbatch")
	// Slurm can bind to one address only by resolving the machine's own name.
	machine, _ := os.Hostname()
	addresses, err := net.DefaultResolver.LookupIP(t.Context(), "ip4", machine)
	if err != nil || !addresses[0].IsLoopback() {
		unavailable(t, "Slurm would listen beyond loopback, since /etc/hosts does not give %s an address there", machine)
	}
	machine, _, _ = strings.Cut(machine, ".")

	d := newDaemons(t, "slurm")
	d.write("munge.key", strings.Repeat(filepath.Base(d.folder), 8))
	d.start("munged", "--foreground", "--force", "--socket="+d.path("munge.sock"), "--key-file="+d.path("munge.key"),
		"--pid-file="+d.path("munged.pid"), "--seed-file="+d.path("munge.seed"), "--origin="+loopback)
	d.await("munged", func() error { _, err := os.Stat(d.path("munge.sock")); return err })

	d.environment = append(d.environment, "SLURM_CONF="+d.path("slurm.conf")) // slurmdbd.conf is beside it
	shared := "AuthInfo=socket=" + d.path("munge.sock") + "\n" + strings.Join(options.Conf, "\n") + "\n"
	if options.Accounting {
		shared += startAccounting(d, machine)
	}
	return startCluster(d, "test", machine, shared)
}

// AddCluster starts another cluster that shares this one's accounting, so that
// --clusters leads from either to the other. The first is named "test".
func (s *Slurm) AddCluster(t testing.TB, name string) *Slurm {
	t.Helper()
	d := newDaemons(t, "slurm")
	d.environment = append(d.environment, "SLURM_CONF="+d.path("slurm.conf"))
	cluster := startCluster(d, name, s.machine, s.shared)
	d.await("slurmctld", func() error { _, err := s.try(t.Context(), "squeue", "--clusters="+name); return err })
	return cluster
}

func startCluster(d *daemons, name, machine, shared string) *Slurm {
	t := d.t
	cluster := &Slurm{Conf: d.path("slurm.conf"), machine: machine, shared: shared}
	conf := fmt.Sprintf(`ClusterName=%[8]s
SlurmctldHost=%[1]s(%[2]s)
SlurmctldPort=%[3]s
SlurmdPort=%[4]s
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
SlurmUser=%[5]s
SlurmdUser=%[5]s
StateSaveLocation=%[6]s/state
SlurmdSpoolDir=%[6]s/spool
SlurmctldPidFile=%[6]s/slurmctld.pid
SlurmdPidFile=%[6]s/slurmd.pid
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
MailProg=/bin/true
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SlurmdParameters=config_overrides
ReturnToService=2
KillWait=2
SchedulerParameters=batch_sched_delay=0,sched_min_interval=0,sched_interval=1,default_queue_depth=1000
NodeName=n1 NodeHostname=%[1]s NodeAddr=%[2]s CPUs=64 RealMemory=64000
PartitionName=main Nodes=n1 Default=YES MaxTime=INFINITE State=UP
PartitionName=spare Nodes=n1 MaxTime=60 State=UP
PartitionName=closed Nodes=n1 State=DOWN
%[7]s
`, machine, loopback, d.port(), d.port(), d.user, d.folder, shared, name)
	d.write("slurm.conf", conf)
	d.check(errors.Join(os.Mkdir(d.path("state"), 0o700), os.Mkdir(d.path("spool"), 0o755)))

	d.start("slurmctld", "-D")
	d.await("slurmctld", func() error { _, err := cluster.try(t.Context(), "scontrol", "ping"); return err })
	d.start("slurmd", "-D", "-N", "n1")
	d.await("slurmd", func() error { return cluster.prints(t.Context(), "idle\n", "sinfo", "-h", "-p", "main", "-o", "%t") })
	t.Cleanup(func() {
		// A job would outlive the daemons.
		ctx := context.WithoutCancel(t.Context())
		_, _ = cluster.try(ctx, "scancel", "--user="+d.user)
		d.await("the jobs to end", func() error { return cluster.prints(ctx, "", "squeue", "-h") })
	})
	return cluster
}

// startAccounting starts slurmdbd and its database, and returns the lines of slurm.conf that lead to them.
func startAccounting(d *daemons, machine string) string {
	needPrograms(d.t, "slurmdbd and mariadb-server", "slurmdbd", "mariadbd", "mariadb-install-db")
	databasePort, port := d.port(), d.port()
	database := []string{
		"--no-defaults", "--datadir=" + d.path("db"), "--user=" + d.user,
		"--innodb-log-file-size=16M", "--innodb-flush-log-at-trx-commit=0",
	}
	d.run("mariadb-install-db", append(database, "--auth-root-authentication-method=normal", "--skip-test-db")...)
	d.start("mariadbd", append(database, "--bind-address="+loopback, "--port="+databasePort, "--socket="+d.path("db.sock"))...)
	d.awaitPort("mariadbd", databasePort)
	d.write("slurmdbd.conf", fmt.Sprintf(`AuthInfo=socket=%[1]s/munge.sock
DbdHost=%[2]s
DbdAddr=%[3]s
DbdPort=%[4]s
CommunicationParameters=NoInAddrAny
SlurmUser=%[5]s
PidFile=%[1]s/slurmdbd.pid
StorageType=accounting_storage/mysql
StorageHost=%[3]s
StoragePort=%[6]s
StorageUser=root
`, d.folder, machine, loopback, port, d.user, databasePort))
	d.start("slurmdbd", "-D")
	d.awaitPort("slurmdbd", port)
	return fmt.Sprintf("AccountingStorageType=accounting_storage/slurmdbd\n"+
		"AccountingStorageHost=%s\nAccountingStoragePort=%s\nAccountingStoragePass=%s\n",
		loopback, port, d.path("munge.sock"))
}

// Command runs one of Slurm's programs against the cluster, and returns its output.
func (s *Slurm) Command(t testing.TB, program string, arguments ...string) string {
	t.Helper()
	printed, err := s.try(t.Context(), program, arguments...)
	if err != nil {
		t.Fatal(err)
	}
	return printed
}

func (s *Slurm) try(ctx context.Context, program string, arguments ...string) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	command := exec.CommandContext(ctx, program, arguments...)
	command.Env = []string{"PATH=" + os.Getenv("PATH"), "SLURM_CONF=" + s.Conf}
	command.Dir = filepath.Dir(s.Conf)
	printed, err := command.CombinedOutput()
	if err != nil {
		err = fmt.Errorf("%s: %w: %s", program, err, printed)
	}
	return string(printed), err
}

func (s *Slurm) prints(ctx context.Context, want, program string, arguments ...string) error {
	printed, err := s.try(ctx, program, arguments...)
	if err == nil && printed != want {
		err = fmt.Errorf("%s prints %q", program, printed)
	}
	return err
}
