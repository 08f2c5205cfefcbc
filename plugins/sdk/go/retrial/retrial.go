// Package retrial is the SDK for an error strategy: write a [Strategy], and [Register] it.
//
//	func decide(failure retrial.Failure, _ retrial.Host) (retrial.Answer, error) {
//		if failure.ExitedWith(104) {
//			return retrial.Retry(), nil
//		}
//		return retrial.Finish(), nil
//	}
//
//	func init() { retrial.Register(decide) }
//
// All but the files named *_wasip1.go builds on any platform, so `go test` can call a strategy.
package retrial

// A Strategy proposes what is to follow a failure. It has no state: each decision runs in a fresh instance.
// The user sees an error or a panic, and the task's onFault answers in its place.
type Strategy func(Failure, Host) (Answer, error)

var registered Strategy

// Register makes a function the component's strategy. Call it from init: main never runs.
func Register(strategy Strategy) { registered = strategy }

// Host is what a strategy may ask beyond the failure itself. Nothing here waits.
// [CauseOf], [CauseLineOf] and [RetryDelayOf] ask it for more.
type Host interface {
	// Params decodes the task's params as json.Unmarshal does. What they leave out keeps its value.
	Params(into any) error
	// ParamsJSON is the task's params as JSON text: {} if it has none.
	ParamsJSON() string
	// Labels are the task's labels.
	Labels() map[string]string
	// History is the task's earlier failures, oldest first: the latest 100 at most.
	History() []PastFailure
	// LogTail is the end of the log of the container at fault: 16 KiB at most. A lost node leaves none.
	LogTail() Option[string]
	// RetriesLeft is how many more retries the budgets allow, this one included. None if no budget is set.
	RetriesLeft() Option[int]
	// Ceilings are the most that a retry can be given.
	Ceilings() Resources
	// Log writes a line that the user sees beside the decision.
	Log(message string)
}

// An Option is a value that may be absent. The zero Option is none, and its Value is zero.
type Option[T any] struct {
	Set   bool
	Value T
}

// Some is an Option that holds a value.
func Some[T any](value T) Option[T] { return Option[T]{Set: true, Value: value} }

// Or is the value, or the fallback if there is none.
func (o Option[T]) Or(fallback T) T {
	if o.Set {
		return o.Value
	}
	return fallback
}
