package scheduler

import (
	"cmp"
	"context"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/belay-run/belay/server/internal/provider/hpc/scheduler/host"
)

// survey is the queue and some jobs' records, read in that order: a job that
// ends in between has left its record.
type survey struct {
	scheduler  Scheduler
	now        time.Time
	node       string
	queue      map[string][]observation
	queueFault string
	records    map[string]*records
	// elsewhere holds a survey of each other cluster that one of the jobs was sent to.
	elsewhere map[string]*survey
}

func (c *Cluster) survey(ctx context.Context, recordCalls string) (*survey, error) {
	s, err := c.surveyCluster(ctx, "", recordCalls)
	if err != nil {
		return nil, err
	}
	s.elsewhere = map[string]*survey{}
	for key := range s.records {
		cluster := s.here(key).sentTo()
		if cluster == "" || s.elsewhere[cluster] != nil {
			continue
		}
		s.elsewhere[cluster], err = c.surveyCluster(ctx, cluster, recordCalls)
		if err != nil {
			return nil, err
		}
	}
	return s, nil
}

func (c *Cluster) surveyCluster(ctx context.Context, cluster, recordCalls string) (*survey, error) {
	const fence = "\nend-of-queue "
	list := "(\n" + c.Scheduler.on(cluster).list() + "\n)\nprintf '" + fence + "%d %d %s\n' $? \"$(date +%s)\" \"$(uname -n)\"\n"
	result, err := c.Host.Run(ctx, readRecords+list+recordCalls)
	if err != nil {
		return nil, err
	}
	// A job's command line may hold anything, but a record's lines are prefixed.
	at := strings.LastIndex(result.Stdout, fence)
	if at < 0 {
		return nil, fmt.Errorf("list the jobs: %s", host.Excerpt(result.Stderr))
	}
	head, rest, _ := strings.Cut(result.Stdout[at+len(fence):], "\n")
	code, head, _ := strings.Cut(head, " ")
	clock, node, _ := strings.Cut(head, " ")
	s := &survey{scheduler: c.Scheduler, now: unixTime(clock), queue: map[string][]observation{}, records: parseRecords(rest)}
	if _, local := c.Host.(host.Local); !local { // a container has a new name each time it starts
		s.node = node
	}
	if code != "0" {
		s.queueFault = "the scheduler does not answer: " + cmp.Or(host.Excerpt(result.Stderr), "exit code "+code)
		return s, nil
	}
	for _, seen := range c.Scheduler.readList(result.Stdout[:at]) {
		s.queue[seen.key] = append(s.queue[seen.key], seen)
	}
	return s, nil
}

// evidenceFor returns what is known of a job, from the cluster that it is on.
func (s *survey) evidenceFor(key string) evidence {
	e := s.here(key)
	cluster := e.sentTo()
	other := s.elsewhere[cluster]
	// A name from the job's own record may be that of the host's own cluster,
	// which cannot be asked for by name where there is no accounting.
	if other == nil || other.queueFault != "" && e.reply.cluster == "" {
		return e
	}
	e = other.here(key)
	e.cluster = cluster
	return e
}

func (s *survey) here(key string) evidence {
	e := evidence{now: s.now, records: s.records[key], queue: s.queue[key], queueFault: s.queueFault, local: s.scheduler == Shell}
	switch {
	case e.records == nil:
		e.records = &records{}
	case e.code == nil:
	case *e.code == unprepared:
		e.reply = reply{verdict: rejected, message: host.Excerpt(e.output)}
	default:
		e.reply = s.scheduler.readReply(*e.code, e.output)
		e.reply.message = cmp.Or(e.reply.message, "exit code "+strconv.Itoa(*e.code))
	}
	if e.node != "" && s.node != "" && e.node != s.node {
		// One host name often leads to several login nodes. They share files but not
		// processes, so this node's list says nothing of the job.
		e.queue = nil
		e.queueFault = fmt.Sprintf("it was started on %s, and this connection has reached %s", e.node, s.node)
	}
	return e
}

// sentTo returns the cluster to look on for a job that the host's own queue does
// not list, or "". A script, a variable or a site's own sbatch may have chosen it.
func (e evidence) sentTo() string {
	switch {
	case len(e.queue) > 0 || e.complete():
		return ""
	case e.tries == 1 && e.reply.verdict == accepted:
		return e.reply.cluster
	}
	// A reply was lost, so the copy that runs may not be the one that the last reply names.
	return cmp.Or(e.records.cluster, e.reply.cluster)
}

// history is what one cluster's accounting has on some IDs.
type history struct {
	byID map[string][]observation
	// down is set if accounting exists, and did not answer.
	down bool
}

func (c *Cluster) history(ctx context.Context, cluster string, ids []string) (history, error) {
	script := c.Scheduler.on(cluster).history(ids)
	if script == "" {
		return history{}, nil
	}
	result, err := c.Host.Run(ctx, script)
	observations, answered := c.Scheduler.readHistory(result.Code, result.Stdout+"\n"+result.Stderr)
	found := history{byID: map[string][]observation{}, down: !answered}
	for _, seen := range observations {
		found.byID[seen.id] = append(found.byID[seen.id], seen)
	}
	return found, err
}
