package retrial

import (
	"fmt"
	"maps"
	"slices"
	"time"
)

func lowerAnswer(answer Answer) (wireAnswer, error) {
	action := slices.Index(actions[:], answer.Action)
	if action < 0 {
		return wireAnswer{}, fmt.Errorf("the action %q is none of retry, ignore, finish and terminate", answer.Action)
	}
	return wireAnswer{action: uint8(action), changes: lowerChanges(answer.Changes), note: convert(answer.Note, lowerText)}, nil
}

func lowerChanges(changes Changes) wireChanges {
	set, removed := map[string]string{}, []string{}
	for _, key := range sortedKeys(changes.NodeSelector) {
		if value := changes.NodeSelector[key]; value.Set {
			set[key] = value.Value
		} else {
			removed = append(removed, key)
		}
	}
	return wireChanges{
		delayMs:            convert(changes.Delay, lowerDuration),
		resources:          lowerResources(changes.Resources),
		setNodeSelector:    lowerEntries(set),
		removeNodeSelector: newList(each(removed, lowerText)),
		tolerations:        newList(each(changes.Tolerations, lowerToleration)),
		env:                lowerEntries(changes.Env),
		avoidNodes:         newList(each(changes.AvoidNodes, lowerText)),
		extensions:         lowerEntries(changes.Extensions),
	}
}

func lowerResources(resources Resources) wireResources {
	return wireResources{
		memory:    resources.Memory,
		millicpus: resources.Millicpus,
		disk:      resources.Disk,
		timeMs:    convert(resources.Time, lowerDuration),
		other: newList(each(sortedKeys(resources.Other), func(name string) wireNamedResource {
			return wireNamedResource{name: lowerText(name), amount: resources.Other[name]}
		})),
	}
}

func lowerToleration(toleration Toleration) wireToleration {
	return wireToleration{
		key:     lowerText(toleration.Key),
		value:   convert(toleration.Value, lowerText),
		effect:  convert(toleration.Effect, lowerText),
		seconds: toleration.Seconds,
	}
}

func lowerEntries(entries map[string]string) list[wireEntry] {
	return newList(each(sortedKeys(entries), func(key string) wireEntry {
		return wireEntry{key: lowerText(key), value: lowerText(entries[key])}
	}))
}

// lowerDuration takes a negative time as none at all, as time.Sleep does.
func lowerDuration(duration time.Duration) uint64 { return uint64(max(duration.Milliseconds(), 0)) }

func sortedKeys[V any](entries map[string]V) []string { return slices.Sorted(maps.Keys(entries)) }
