package retrial

import (
	"math"
	"time"
)

func liftFailure(wire wireFailure) Failure {
	return Failure{
		ExitStatus:        convert(wire.exitStatus, liftInt),
		TerminationReason: convert(wire.terminationReason, liftText),
		Aborted:           wire.aborted,
		Attempt:           int(wire.attempt),
		Class:             classes[wire.class],
		Limit:             Limit(convert(wire.limit, liftText).Value),
		Started:           wire.started,
		Container:         convert(wire.container, liftText),
		Aborts:            int(wire.aborts),
		Task:              liftText(wire.task),
		Group:             liftText(wire.group),
		Item:              convert(wire.item, liftText),
		Node:              convert(wire.node, liftText),
		Message:           convert(wire.message, liftText),
		RunTime:           convert(wire.runTimeMs, liftDuration),
		Resources:         liftResources(wire.resources),
		NodeSelector:      liftEntries(wire.nodeSelector),
	}
}

func liftPastFailure(wire wirePastFailure) PastFailure {
	return PastFailure{Failure: liftFailure(wire.failure), Action: actions[wire.action], Note: convert(wire.note, liftText)}
}

func liftCause(wire Option[text]) Cause { return Cause(convert(wire, liftText).Value) }

func liftResources(wire wireResources) Resources {
	other := make(map[string]uint64, wire.other.length)
	for _, resource := range wire.other.items() {
		other[liftText(resource.name)] = resource.amount
	}
	return Resources{
		Memory:    convert(wire.memory, liftAmount),
		Millicpus: convert(wire.millicpus, liftAmount),
		Disk:      convert(wire.disk, liftAmount),
		Time:      convert(wire.timeMs, liftDuration),
		Other:     other,
	}
}

func liftEntries(wire list[wireEntry]) map[string]string {
	entries := make(map[string]string, wire.length)
	for _, entry := range wire.items() {
		entries[liftText(entry.key)] = liftText(entry.value)
	}
	return entries
}

func liftInt[T int32 | uint32](number T) int { return int(number) }

func liftAmount(amount uint64) uint64 { return amount }

// liftDuration stops at the 292 years that a Duration can hold.
func liftDuration(ms uint64) time.Duration {
	return time.Duration(min(ms, uint64(math.MaxInt64/time.Millisecond))) * time.Millisecond
}
