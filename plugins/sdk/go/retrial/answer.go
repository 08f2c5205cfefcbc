package retrial

import (
	"maps"
	"slices"
	"time"
)

// An Action is what can follow a failure.
type Action string

// The actions, as [Retry], [Ignore], [Finish] and [Terminate] describe them.
const (
	ActionRetry     Action = "retry"
	ActionIgnore    Action = "ignore"
	ActionFinish    Action = "finish"
	ActionTerminate Action = "terminate"
)

// Retry launches the task again.
func Retry() Answer { return Answer{Action: ActionRetry} }

// Ignore gives this task up, and goes on with the others.
func Ignore() Answer { return Answer{Action: ActionIgnore} }

// Finish starts nothing new, lets running tasks end, then fails.
func Finish() Answer { return Answer{Action: ActionFinish} }

// Terminate stops running tasks now, and fails.
func Terminate() Answer { return Answer{Action: ActionTerminate} }

// An Answer is built like Retry().Memory(4 * GiB).After(time.Minute).WithNote("why").
// Each method returns a changed copy.
type Answer struct {
	// Action is what the strategy proposes.
	Action Action
	// Note is one line for the user.
	Note Option[string]
	// Changes are how the next launch differs. Only a retry takes them along.
	Changes Changes
}

// Changes are how the next launch differs. All but the delay lasts for every later launch of the task.
type Changes struct {
	// Delay is how long to wait first. None leaves it to retryDelay.
	Delay Option[time.Duration]
	// Resources are the new amounts.
	Resources Resources
	// NodeSelector holds the entries to set, or with none to remove.
	NodeSelector map[string]Option[string]
	// Tolerations are added to the pod's.
	Tolerations []Toleration
	// Env holds the environment variables to set.
	Env map[string]string
	// AvoidNodes are the nodes to keep away from while another will do.
	AvoidNodes []string
	// Extensions are changes that later releases of retrial define.
	Extensions map[string]string
}

// A Toleration lets a pod onto nodes that have a taint.
type Toleration struct {
	// Key is the taint's key.
	Key string
	// Value is the taint's value; none tolerates any.
	Value Option[string]
	// Effect is NoSchedule, PreferNoSchedule or NoExecute; none tolerates all three.
	Effect Option[string]
	// Seconds is how long the pod may stay once a NoExecute taint is there.
	Seconds Option[uint32]
}

// WithNote says why, in one line that is shown and recorded with the decision.
func (a Answer) WithNote(note string) Answer {
	a.Note = Some(note)
	return a
}

// After waits before the retry, in place of retryDelay.
func (a Answer) After(delay time.Duration) Answer {
	a.Changes.Delay = Some(delay)
	return a
}

// Memory sets the memory, in bytes.
func (a Answer) Memory(bytes uint64) Answer {
	a.Changes.Resources.Memory = Some(bytes)
	return a
}

// Millicpus sets the processor time, in thousandths of a core.
func (a Answer) Millicpus(millicpus uint64) Answer {
	a.Changes.Resources.Millicpus = Some(millicpus)
	return a
}

// Disk sets the local disk, in bytes.
func (a Answer) Disk(bytes uint64) Answer {
	a.Changes.Resources.Disk = Some(bytes)
	return a
}

// Time sets how long the launch may take.
func (a Answer) Time(limit time.Duration) Answer {
	a.Changes.Resources.Time = Some(limit)
	return a
}

// Resource sets a resource by its name in Kubernetes, such as nvidia.com/gpu. 0 drops it.
func (a Answer) Resource(name string, amount uint64) Answer {
	a.Changes.Resources.Other = with(a.Changes.Resources.Other, name, amount)
	return a
}

// SetNodeSelector adds an entry to the node selector, or replaces one.
func (a Answer) SetNodeSelector(key, value string) Answer {
	a.Changes.NodeSelector = with(a.Changes.NodeSelector, key, Some(value))
	return a
}

// RemoveNodeSelector takes an entry out of the node selector.
func (a Answer) RemoveNodeSelector(key string) Answer {
	a.Changes.NodeSelector = with(a.Changes.NodeSelector, key, Option[string]{})
	return a
}

// Tolerate adds a toleration.
func (a Answer) Tolerate(toleration Toleration) Answer {
	a.Changes.Tolerations = append(slices.Clip(a.Changes.Tolerations), toleration)
	return a
}

// Env sets an environment variable. Names that begin with RETRIAL_ are taken.
func (a Answer) Env(name, value string) Answer {
	a.Changes.Env = with(a.Changes.Env, name, value)
	return a
}

// AvoidNode keeps away from a node while another will do.
func (a Answer) AvoidNode(node string) Answer {
	a.Changes.AvoidNodes = append(slices.Clip(a.Changes.AvoidNodes), node)
	return a
}

// Extension asks for a change that a later release defines. To a release that does not know the key, it is a fault.
func (a Answer) Extension(key, value string) Answer {
	a.Changes.Extensions = with(a.Changes.Extensions, key, value)
	return a
}

// with copies the map, since the answer that it came from may still be used.
func with[V any](entries map[string]V, key string, value V) map[string]V {
	copied := make(map[string]V, len(entries)+1)
	maps.Copy(copied, entries)
	copied[key] = value
	return copied
}
