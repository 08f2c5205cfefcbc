package retrial

import "time"

// A Cause is what a task's own error shows that it lacked or met.
type Cause string

// The causes of this release of retrial. Later ones may name others.
const (
	CauseNone      Cause = ""
	CauseHeap      Cause = "heap"
	CauseMemory    Cause = "memory"
	CauseGPUMemory Cause = "gpu-memory"
	CauseShm       Cause = "shm"
	CauseDisk      Cause = "disk"
	CauseTime      Cause = "time"
	CauseTransient Cause = "transient"
	CauseHardware  Cause = "hardware"
)

// These are functions, because a new method of Host would break every Host that a test has defined.

// CauseOf is the failure's cause, or CauseNone if its error is not one that retrial knows.
// A test's Host sets it with a method Cause() Cause.
func CauseOf(host Host) Cause {
	if host, ok := host.(interface{ Cause() Cause }); ok {
		return host.Cause()
	}
	return CauseNone
}

// CauseLineOf is the line that shows the cause. Keep it out of a note, which more people can read than the log.
// A test's Host sets it with a method CauseLine() Option[string].
func CauseLineOf(host Host) Option[string] {
	if host, ok := host.(interface{ CauseLine() Option[string] }); ok {
		return host.CauseLine()
	}
	return Option[string]{}
}

// RetryDelayOf is the wait that the task's retryDelay gives after this attempt.
// A test's Host sets it with a method RetryDelay() time.Duration.
func RetryDelayOf(host Host) time.Duration {
	if host, ok := host.(interface{ RetryDelay() time.Duration }); ok {
		return host.RetryDelay()
	}
	return 0
}
