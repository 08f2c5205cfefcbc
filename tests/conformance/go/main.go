// The conformance strategy: the task's name chooses what it does.
package main

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"time"

	"strategy/retrial"
)

func decide(failure retrial.Failure, host retrial.Host) (retrial.Answer, error) {
	switch failure.Task {
	case "retry":
		return retrial.Retry(), nil
	case "ignore":
		return retrial.Ignore().WithNote("as asked"), nil
	case "finish":
		return retrial.Finish().WithNote("as asked"), nil
	case "terminate":
		return retrial.Terminate().WithNote("as asked"), nil
	case "error":
		return retrial.Answer{}, errors.New("no idea")
	case "panic":
		panic("out of ideas")
	case "extension":
		return retrial.Retry().Extension("colour", "blue"), nil
	case "change":
		return everyChange(failure), nil
	case "cause":
		host.Log(fmt.Sprintf("cause %s line %s", cmp.Or(retrial.CauseOf(host), "-"), show(retrial.CauseLineOf(host))))
		for _, past := range host.History() {
			host.Log(fmt.Sprintf("past %s", cmp.Or(past.Cause, "-")))
		}
		return retrial.Retry().After(retrial.RetryDelayOf(host) + time.Millisecond), nil
	case "print":
		fmt.Println("to stdout")
		fmt.Fprintln(os.Stderr, "to stderr")
	default:
		describe(failure, host)
	}
	return retrial.Finish(), nil
}

func everyChange(failure retrial.Failure) retrial.Answer {
	gpu := retrial.Toleration{
		Key:     "gpu",
		Value:   retrial.Some("yes"),
		Effect:  retrial.Some("NoExecute"),
		Seconds: retrial.Some[uint32](60),
	}
	return retrial.Retry().
		WithNote("all changes").
		After(1500*time.Millisecond).
		Memory(2*failure.Resources.Memory.Value).
		Millicpus(2500).
		Disk(10*retrial.GiB).
		Time(2*time.Hour).
		Resource("nvidia.com/gpu", 2).
		SetNodeSelector("pool", "big").
		RemoveNodeSelector("spot").
		Tolerate(gpu).
		Tolerate(retrial.Toleration{Key: "any"}).
		Env("MODE", "säfe ✓").
		AvoidNode(failure.Node.Value)
}

func describe(failure retrial.Failure, host retrial.Host) {
	host.Log(showFailure(failure))
	host.Log("params " + host.ParamsJSON())
	host.Log("labels " + showEntries(host.Labels()))
	host.Log("log-tail " + show(host.LogTail()))
	host.Log("retries-left " + show(host.RetriesLeft()))
	host.Log("ceilings " + showResources(host.Ceilings()))
	for _, past := range host.History() {
		host.Log(fmt.Sprintf("past %s %s", past.Action, show(past.Note)))
		host.Log(showFailure(past.Failure))
	}
}

func showFailure(f retrial.Failure) string {
	return fmt.Sprintf(
		"failure exit=%s reason=%s aborted=%t attempt=%d class=%s limit=%s started=%t container=%s aborts=%d "+
			"task=%s group=%s item=%s node=%s message=%s run-time-ms=%s resources=%s selector=%s",
		show(f.ExitStatus), show(f.TerminationReason), f.Aborted, f.Attempt, f.Class, cmp.Or(f.Limit, "-"), f.Started,
		show(f.Container), f.Aborts, f.Task, f.Group, show(f.Item), show(f.Node), show(f.Message), showMillis(f.RunTime),
		showResources(f.Resources), showEntries(f.NodeSelector),
	)
}

func showResources(r retrial.Resources) string {
	return strings.Join([]string{show(r.Memory), show(r.Millicpus), show(r.Disk), showMillis(r.Time), showEntries(r.Other)}, "/")
}

func showEntries[V any](entries map[string]V) string {
	var pairs []string
	for _, key := range slices.Sorted(maps.Keys(entries)) {
		pairs = append(pairs, fmt.Sprintf("%s=%v", key, entries[key]))
	}
	return "[" + strings.Join(pairs, ",") + "]"
}

func showMillis(duration retrial.Option[time.Duration]) string {
	return show(retrial.Option[int64]{Set: duration.Set, Value: duration.Value.Milliseconds()})
}

func show[T any](option retrial.Option[T]) string {
	if !option.Set {
		return "-"
	}
	return fmt.Sprint(option.Value)
}

func init() { retrial.Register(decide) }

func main() {}
