package retrial

import (
	"encoding/json"
	"errors"
	"fmt"
	"path"
	"runtime"
	"strings"
	"time"
)

//go:wasmexport retrial:strategy/strategy@1.1.0#decide
func exportDecide(failure uint32) uint32 {
	answer, err := decide(liftFailure(*at[wireFailure](failure)))
	if err != nil {
		return place(wireResult[text]{failed: true, value: lowerText(err.Error())})
	}
	return place(wireResult[wireAnswer]{value: answer})
}

func decide(failure Failure) (_ wireAnswer, err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("panic%s: %v", panicPlace(), cause)
		}
	}()
	if registered == nil {
		return wireAnswer{}, errors.New("no strategy is registered: call retrial.Register from init, since main never runs")
	}
	answer, err := registered(failure, host{})
	if err != nil {
		return wireAnswer{}, err
	}
	return lowerAnswer(answer)
}

// panicPlace names the line that panicked, for the deferred function that recovers.
func panicPlace() string {
	// The frames to skip are those of Callers, of this function and of the deferred one.
	callers := make([]uintptr, 16)
	frames := runtime.CallersFrames(callers[:runtime.Callers(3, callers)])
	for more := true; more; {
		var frame runtime.Frame
		frame, more = frames.Next()
		if !strings.HasPrefix(frame.Function, "runtime.") && !strings.HasPrefix(frame.Function, "internal/") {
			return fmt.Sprintf(" at %s:%d", path.Base(frame.File), frame.Line)
		}
	}
	return ""
}

// host is the real Host.
type host struct{}

func (h host) Params(into any) error {
	err := json.Unmarshal([]byte(h.ParamsJSON()), into)
	var mismatch *json.UnmarshalTypeError
	switch {
	case err == nil:
		return nil
	case errors.As(err, &mismatch) && mismatch.Field != "":
		return fmt.Errorf("params.%s: expected %s, found %s", mismatch.Field, mismatch.Type, mismatch.Value)
	default:
		return fmt.Errorf("params: %w", err)
	}
}

func (host) ParamsJSON() string { return liftText(ask[text](importParams)) }

func (host) Labels() map[string]string { return liftEntries(ask[list[wireEntry]](importLabels)) }

func (host) History() []PastFailure {
	history := each(ask[list[wirePastFailure]](importHistory).items(), liftPastFailure)
	for i, cause := range ask[list[Option[text]]](importPastCauses).items() {
		history[i].Cause = liftCause(cause)
	}
	return history
}

func (host) LogTail() Option[string] { return convert(ask[Option[text]](importLogTail), liftText) }

func (host) RetriesLeft() Option[int] {
	return convert(ask[Option[uint32]](importRetriesLeft), liftInt)
}

func (host) Ceilings() Resources { return liftResources(ask[wireResources](importCeilings)) }

func (host) Cause() Cause { return liftCause(ask[Option[text]](importCause)) }

func (host) CauseLine() Option[string] { return convert(ask[Option[text]](importCauseLine), liftText) }

func (host) RetryDelay() time.Duration { return liftDuration(importRetryDelayMs()) }

func (host) Log(message string) {
	line := lowerText(message)
	importLog(line.address, line.length)
}

// ask calls an import that writes its result to the address that it is given.
func ask[T any](call func(result uint32)) T {
	var empty T
	result := place(empty)
	call(result)
	return *at[T](result)
}

//go:wasmimport retrial:strategy/host@1.1.0 params
func importParams(result uint32)

//go:wasmimport retrial:strategy/host@1.1.0 labels
func importLabels(result uint32)

//go:wasmimport retrial:strategy/host@1.1.0 history
func importHistory(result uint32)

//go:wasmimport retrial:strategy/host@1.1.0 log-tail
func importLogTail(result uint32)

//go:wasmimport retrial:strategy/host@1.1.0 retries-left
func importRetriesLeft(result uint32)

//go:wasmimport retrial:strategy/host@1.1.0 ceilings
func importCeilings(result uint32)

//go:wasmimport retrial:strategy/host@1.1.0 log
func importLog(address, length uint32)

//go:wasmimport retrial:strategy/host@1.1.0 cause
func importCause(result uint32)

//go:wasmimport retrial:strategy/host@1.1.0 cause-line
func importCauseLine(result uint32)

//go:wasmimport retrial:strategy/host@1.1.0 past-causes
func importPastCauses(result uint32)

//go:wasmimport retrial:strategy/host@1.1.0 retry-delay-ms
func importRetryDelayMs() uint64
