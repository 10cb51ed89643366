package hpc_test

import (
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/belay-run/belay/integration/services"
	"github.com/belay-run/belay/server/internal/provider"
	"github.com/belay-run/belay/server/internal/provider/hpc"
	"github.com/belay-run/belay/server/internal/provider/providertest"
	"github.com/belay-run/belay/server/internal/template/value"
)

type properties = providertest.Properties

var slurmKind, shellKind, simulatedKind = hpc.Providers(true)[0], hpc.Providers(true)[1], hpc.Providers(true)[2]

func localStack(t *testing.T) providertest.Stack {
	t.Parallel()
	return providertest.NewStack(t, shellKind, map[string]string{"base-dir": filepath.Join(t.TempDir(), "it's $(odd)")})
}

// listing returns what a user sees under a folder, and the marks.
func listing(folder string) func(testing.TB) any {
	return func(testing.TB) any {
		files := map[string]string{}
		_ = filepath.WalkDir(folder, func(name string, entry fs.DirEntry, _ error) error {
			if entry != nil && name != folder && (entry.Name() == "mark" || !strings.Contains(name, "/.belay/")) {
				content, _ := os.ReadFile(name)
				files[name] = string(content)
			}
			return nil
		})
		return files
	}
}

func read(folder, name string) string {
	content, _ := os.ReadFile(filepath.Join(folder, name))
	return string(content)
}

func exists(name string) bool {
	_, err := os.Lstat(name)
	return err == nil
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestConformance(t *testing.T) {
	t.Parallel()
	conform := func(t *testing.T, stack providertest.Stack, base string) {
		providertest.Conform(t, stack, providertest.Case{Type: hpc.WorkspaceType, Contents: listing(base)})
		folder := stack.Create(t, hpc.WorkspaceType, nil).ID
		job := func(file string) properties {
			return properties{"Workspace": folder, "Script": "true", "Bootstrap": "echo once >>" + file, "Revert": "rm -f " + file}
		}
		providertest.Conform(t, stack, providertest.Case{Type: hpc.JobType, Properties: job("a"), Updated: job("b"), Contents: listing(folder)})
	}
	t.Run("slurm over SSH", func(t *testing.T) {
		node := services.NewLoginNode(t, services.NewSlurm(t, services.SlurmOptions{}))
		conform(t, providertest.NewStack(t, slurmKind, node.Settings()), node.BaseDir())
	})
	t.Run("shell on this machine", func(t *testing.T) {
		base := t.TempDir()
		conform(t, providertest.NewStack(t, shellKind, map[string]string{"base-dir": base}), base)
	})
}

func TestASimulationRunsNothing(t *testing.T) {
	stack, witness := providertest.NewStack(t, simulatedKind, nil), filepath.Join(t.TempDir(), "ran")
	folder := stack.Create(t, hpc.WorkspaceType, nil)
	job := stack.Create(t, hpc.JobType, properties{"Workspace": folder.ID, "Name": "solve", "Script": "true", "Bootstrap": "touch " + witness})
	if got := job.Complete(t).Attributes["Workspace"].Text(); got != folder.ID || exists(witness) || exists(folder.ID) {
		t.Errorf("workspace = %q, or something was made", got)
	}
	job.Delete(t)
	folder.Delete(t)
}

func TestOnlyAMarkedWorkspaceIsRemoved(t *testing.T) {
	stack := localStack(t)
	for name, replace := range map[string]func(folder string) error{
		"by a folder": func(folder string) error { return os.Mkdir(folder, 0o755) },
		"by a link":   func(folder string) error { return os.Symlink(folder+".moved", folder) },
	} {
		workspace := stack.Create(t, hpc.WorkspaceType, nil)
		check(t, os.Rename(workspace.ID, workspace.ID+".moved"))
		check(t, replace(workspace.ID))
		check(t, os.WriteFile(filepath.Join(workspace.ID, "theirs"), []byte("data"), 0o644))
		workspace.Intend(provider.Delete)
		if err := workspace.Call(t); !provider.Foreign.Is(err) || read(workspace.ID, "theirs") != "data" {
			t.Errorf("replaced %s: Delete = %v", name, err)
		}
	}
}

func TestAMissingBaseFolderIsNotTakenForADeletion(t *testing.T) {
	stack := localStack(t)
	workspace := stack.Create(t, hpc.WorkspaceType, nil)
	job := stack.Create(t, hpc.JobType, properties{"Workspace": workspace.ID, "Script": "true"})
	base := filepath.Dir(workspace.ID)
	check(t, os.Rename(base, base+".away"))
	job.Intend(provider.Delete)
	workspace.Intend(provider.Delete)
	for _, err := range []error{job.Call(t), workspace.Call(t)} {
		if err == nil || provider.NotFound.Is(err) || !strings.Contains(err.Error(), "Mount it") {
			t.Errorf("with the base folder away: Delete = %v", err)
		}
	}
	check(t, os.Mkdir(base, 0o755))
	if err := workspace.Call(t); !provider.NotFound.Is(err) {
		t.Errorf("with an empty base folder: Delete = %v", err)
	}
}

func TestAnEmptyMountPointIsNotTakenForADeletion(t *testing.T) {
	t.Parallel()
	// A link to another file system stands in for a mount, which would need root.
	volume, err := os.MkdirTemp("/dev/shm", "belay-") //nolint:usetesting // it must be on another file system
	if err != nil {
		t.Skipf("no second file system: %v", err)
	}
	t.Cleanup(func() { check(t, os.RemoveAll(volume)) })
	base := filepath.Join(t.TempDir(), "scratch")
	check(t, os.Symlink(volume, base))
	stack := providertest.NewStack(t, shellKind, map[string]string{"base-dir": base})
	workspace := stack.Create(t, hpc.WorkspaceType, nil)
	job := stack.Create(t, hpc.JobType, properties{"Workspace": workspace.ID, "Script": "true", "Revert": "echo ran >../reverted"})

	check(t, os.Remove(base))
	check(t, os.Mkdir(base, 0o755))
	job.Intend(provider.Delete)
	workspace.Intend(provider.Delete)
	for _, err := range []error{job.Call(t), workspace.Call(t)} {
		if !provider.Permanent.Is(err) || !strings.Contains(err.Error(), "was on the file system at /dev/shm") {
			t.Errorf("while it is not mounted: Delete = %v", err)
		}
	}

	check(t, os.Remove(base))
	check(t, os.Symlink(volume, base))
	job.Delete(t)
	workspace.Delete(t)
	if read(volume, "reverted") != "ran\n" || exists(workspace.ID) {
		t.Error("once it was back, the revert did not run or the workspace stayed")
	}
}

func TestWhatABootstrapLeavesRunningIsItsRevertsToStop(t *testing.T) {
	stack := localStack(t)
	folder := stack.Create(t, hpc.WorkspaceType, nil).ID
	stack.Create(t, hpc.JobType, properties{
		"Workspace": folder, "Script": "true", "Bootstrap": "sleep 60 & echo $! >pid", "Revert": "grep -c sleep /proc/$(cat pid)/cmdline >found; kill $(cat pid)",
	}).Delete(t)
	if got := read(folder, "found"); got != "1\n" {
		t.Errorf("the revert found %q", got)
	}
}

func TestKeepSparesAWorkspaceThatHoldsAnything(t *testing.T) {
	stack := localStack(t)
	empty, full := stack.Create(t, hpc.WorkspaceType, properties{"Keep": true}), stack.Create(t, hpc.WorkspaceType, properties{"Keep": true})
	check(t, os.WriteFile(filepath.Join(full.ID, "result"), []byte("42"), 0o644))
	empty.Delete(t)
	full.Delete(t)
	if exists(empty.ID) || read(full.ID, "result") != "42" {
		t.Error("the empty one stayed, or the full one went")
	}
}

func TestARevertRunsOnlyWhereItsBootstrapStarted(t *testing.T) {
	stack := localStack(t)
	folder := stack.Create(t, hpc.WorkspaceType, nil).ID
	declare := func(bootstrap, revert string) *providertest.Resource {
		job := stack.Declare(t, hpc.JobType, properties{"Workspace": folder, "Script": "true", "Bootstrap": bootstrap, "Revert": revert})
		job.Start(t)
		return job
	}
	declare("true", "echo unstarted >>reverted").Delete(t)

	hung := declare("echo >started; sleep 60", "echo hung >>reverted")
	providertest.Eventually(t, "the bootstrap", func() bool { _, _ = hung.Read(t); return exists(filepath.Join(folder, "started")) })
	hung.Delete(t)

	broken := declare("echo no such module >&2; exit 3", "echo broken >>reverted; exit 4")
	if state, err := broken.Await(t); err != nil || state.Reason != "no such module; The bootstrap failed with exit code 3." {
		t.Fatalf("Read = %+v, %v", state, err)
	}
	wantFailedDelete := func(job *providertest.Resource) {
		job.Intend(provider.Delete)
		job.Start(t)
		if state, err := job.Await(t); err != nil || !strings.Contains(state.Reason, "The revert failed with exit code 4.") {
			t.Fatalf("Read = %+v, %v", state, err)
		}
	}
	wantFailedDelete(broken)
	broken.Delete(t) // it is owed one try

	sound := declare("true", "echo sound >>reverted; exit 4")
	sound.Complete(t)
	wantFailedDelete(sound)
	wantFailedDelete(sound)
	sound.Update(t, properties{"Workspace": folder, "Script": "true", "Bootstrap": "true", "Revert": "echo mended >>reverted"})
	sound.Delete(t)
	if got := read(folder, "reverted"); got != "hung\nbroken\nsound\nsound\nmended\n" {
		t.Errorf("reverts: %q", got)
	}
}

func TestAnUpdateCanMendTheRevertThatStoppedTheLast(t *testing.T) {
	stack := localStack(t)
	folder := stack.Create(t, hpc.WorkspaceType, nil).ID
	with := func(bootstrap, revert string) properties {
		return properties{"Workspace": folder, "Script": "true", "Bootstrap": "echo " + bootstrap + " >>steps", "Revert": revert}
	}
	job := stack.Create(t, hpc.JobType, with("one", "exit 4"))
	job.IntendUpdate(t, with("two", "exit 4"))
	job.Start(t)
	if state, err := job.Await(t); err != nil || state.Phase != provider.Failed {
		t.Fatalf("Read = %+v, %v", state, err)
	}
	job.Update(t, with("two", "echo undone >>steps"))
	if got := read(folder, "steps"); got != "one\nundone\ntwo\n" {
		t.Errorf("steps: %q", got)
	}
}

func TestDeleteCancelsLiveJobsBeforeItReverts(t *testing.T) {
	t.Parallel()
	slurm := services.NewSlurm(t, services.SlurmOptions{})
	stack := providertest.NewStack(t, slurmKind, services.NewLoginNode(t, slurm).Settings())
	folder := stack.Create(t, hpc.WorkspaceType, nil).ID
	submit := func(partition, revert string) *providertest.Resource {
		resource := stack.Create(t, hpc.JobType, properties{"Workspace": folder, "Name": "same", "Script": "sleep 60", "Partition": partition, "Revert": revert})
		job := hpc.JobOf(resource.Spec)
		job.Token = hpc.SubmissionPrefix + "1"
		check(t, stack.Connection.(*hpc.Connection).Cluster.Start(t.Context(), job))
		return resource
	}
	ours := submit("main", "squeue -h -o %P >queue")
	submit("closed", "")
	ours.Delete(t)
	if got := read(folder, "queue"); got != "closed\n" {
		t.Errorf("the revert saw the queue %q", got)
	}
}

func TestAnUnreachedClusterMadeNothing(t *testing.T) {
	t.Parallel()
	node := services.NewLoginNode(t, nil)
	node.SetDown(true)
	if err := providertest.NewStack(t, shellKind, node.Settings()).Declare(t, hpc.WorkspaceType, nil).Call(t); !provider.Transient.Is(err) {
		t.Errorf("with the node down, Create = %v", err)
	}
	node.SetDown(false)
	settings := node.Settings()
	settings["user"] = "nobody-at-all"
	if err := providertest.NewStack(t, shellKind, settings).Declare(t, hpc.WorkspaceType, nil).Call(t); !provider.Permanent.Is(err) {
		t.Errorf("with a wrong user, Create = %v", err)
	}
}

func TestBadSettingsAreNamed(t *testing.T) {
	t.Parallel()
	sound := services.NewLoginNode(t, nil).Settings()
	for name, text := range map[string]string{
		"host": "me@there", "port": "ssh", "user": "", "private-key": "/home/me/.ssh/id", "known-hosts": "", "certificate": "x",
		"jump": "a,,b", "max-sessions": "0", "poll-interval": "often", "login-shell": "yes", "base-dir": "a\nb",
	} {
		settings := maps.Clone(sound)
		settings[name] = text
		if _, err := slurmKind.Open(settings); err == nil || !strings.HasPrefix(err.Error(), name+": ") {
			t.Errorf("%s=%q: %v", name, text, err)
		}
	}
	if _, err := hpc.Providers(false)[0].Open(nil); err == nil || !strings.Contains(err.Error(), "--allow-local-exec") {
		t.Errorf("with no host: %v", err)
	}
}

func TestAJobsPropertiesAreChecked(t *testing.T) {
	jobType := providertest.NewStack(t, simulatedKind, nil).Type(t, hpc.JobType)
	for name, bad := range map[string]any{"Workspace": "relative", "Script": nil, "Time": "1h", "Retries": -1, "Revert": "a\r\n", "Environment": properties{"A": []any{}}} {
		given := properties{"Workspace": "/w", "Script": "true"}
		given[name] = bad
		if _, problems := jobType.Prepare(value.Of(given)); len(problems) != 1 || problems[0].Property != name {
			t.Errorf("%s: %v", name, problems)
		}
	}
}
