package retrial

import (
	"strings"
	"time"
)

// A Failure is a launch that ended badly.
type Failure struct {
	// ExitStatus is 128 + the signal if one killed the task. None if it never ran, or its end was not seen.
	ExitStatus Option[int]
	// TerminationReason is why it ended, such as OOMKilled or Evicted. None for an ordinary error exit.
	TerminationReason Option[string]
	// Aborted is whether the platform took the pod away or refused it.
	Aborted bool
	// Attempt is the task's own try, from 1. An aborted launch does not raise it.
	Attempt int
	// Class is whose fault it is.
	Class Class
	// Limit is the limit that was passed, by the task or by Container.
	Limit Limit
	// Started is whether the task's container ever ran.
	Started bool
	// Container is the container at fault, if it is known and is not the task's own.
	Container Option[string]
	// Aborts is how many of the task's launches were aborted, this one included.
	Aborts int
	// Task is the task's name, such as align[liver].
	Task string
	// Group is the name of its group, such as align.
	Group string
	// Item is its item in the group, such as liver.
	Item Option[string]
	// Node is the node that the pod was bound to.
	Node Option[string]
	// Message is what Kubernetes, or retrial in its place, said.
	Message Option[string]
	// RunTime is how long the task's container ran.
	RunTime Option[time.Duration]
	// Resources are what the launch had.
	Resources Resources
	// NodeSelector is the launch's node selector.
	NodeSelector map[string]string
}

// ExitedWith reports whether the task has an exit status, and it is that one.
func (f Failure) ExitedWith(status int) bool { return f.ExitStatus == Some(status) }

// HasReason reports whether the termination reason is name, whole and in any letter case, as retryOn matches it.
func (f Failure) HasReason(name string) bool {
	return f.TerminationReason.Set && strings.EqualFold(f.TerminationReason.Value, name)
}

// A Class says whose fault a failure is.
type Class string

const (
	// ClassApplication means that the task failed, or passed a limit of its own.
	ClassApplication Class = "application"
	// ClassInfrastructure means that the platform took the pod away or refused it.
	ClassInfrastructure Class = "infrastructure"
	// ClassConfiguration means that the task cannot start as it is written.
	ClassConfiguration Class = "configuration"
)

// A Limit is what a launch had too little of.
type Limit string

// The limits of this release of retrial. Later ones may name others.
const (
	LimitNone   Limit = ""
	LimitMemory Limit = "memory"
	LimitDisk   Limit = "disk"
	LimitTime   Limit = "time"
)

// Sizes, in bytes.
const (
	MiB = 1 << 20
	GiB = 1 << 30
)

// Resources are what a launch had, a change to that, or the ceilings on it.
type Resources struct {
	// Memory is in bytes.
	Memory Option[uint64]
	// Millicpus is processor time, in thousandths of a core.
	Millicpus Option[uint64]
	// Disk is local disk, in bytes.
	Disk Option[uint64]
	// Time is how long a launch may take.
	Time Option[time.Duration]
	// Other is all else by its name in Kubernetes, such as nvidia.com/gpu.
	Other map[string]uint64
}

// A PastFailure is an earlier failure of the same task.
type PastFailure struct {
	// Failure is how that launch ended.
	Failure Failure
	// Action is what retrial did about it.
	Action Action
	// Note is the note of the strategy's answer to it.
	Note Option[string]
	// Cause is its cause, if it had one.
	Cause Cause
}
