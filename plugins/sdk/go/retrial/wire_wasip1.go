package retrial

import (
	"strings"
	"structs"
)

// The types of wit/strategy.wit as the component model's canonical ABI lays them out in memory: each field in the
// WIT's order, at its natural alignment. An Option has that layout already.

type text = list[byte]

func liftText(t text) string { return string(t.items()) }

// A Go string may hold any bytes, but the host takes only UTF-8.
func lowerText(s string) text { return newList([]byte(strings.ToValidUTF8(s, "\uFFFD"))) }

// An enum or variant is the index of its case.
var (
	classes = [...]Class{ClassApplication, ClassInfrastructure, ClassConfiguration}
	actions = [...]Action{ActionRetry, ActionIgnore, ActionFinish, ActionTerminate}
)

type wireEntry struct {
	_          structs.HostLayout
	key, value text
}

type wireNamedResource struct {
	_      structs.HostLayout
	name   text
	amount uint64
}

type wireResources struct {
	_                               structs.HostLayout
	memory, millicpus, disk, timeMs Option[uint64]
	other                           list[wireNamedResource]
}

type wireFailure struct {
	_                   structs.HostLayout
	exitStatus          Option[int32]
	terminationReason   Option[text]
	aborted             bool
	attempt             uint32
	class               uint8
	limit               Option[text]
	started             bool
	container           Option[text]
	aborts              uint32
	task, group         text
	item, node, message Option[text]
	runTimeMs           Option[uint64]
	resources           wireResources
	nodeSelector        list[wireEntry]
}

type wirePastFailure struct {
	_       structs.HostLayout
	failure wireFailure
	action  uint8
	note    Option[text]
}

type wireToleration struct {
	_             structs.HostLayout
	key           text
	value, effect Option[text]
	seconds       Option[uint32]
}

type wireChanges struct {
	_                  structs.HostLayout
	delayMs            Option[uint64]
	resources          wireResources
	setNodeSelector    list[wireEntry]
	removeNodeSelector list[text]
	tolerations        list[wireToleration]
	env                list[wireEntry]
	avoidNodes         list[text]
	extensions         list[wireEntry]
}

type wireAnswer struct {
	_       structs.HostLayout
	action  uint8
	changes wireChanges
	note    Option[text]
}

// wireResult is either case of result<answer, string>. Both start at the alignment of the wider one.
type wireResult[T wireAnswer | text] struct {
	_      structs.HostLayout
	failed bool
	_      [0]uint64
	value  T
}

// convert never reads the value of a none, where the host leaves the bytes as they were.
func convert[A, B any](option Option[A], by func(A) B) Option[B] {
	if !option.Set {
		return Option[B]{}
	}
	return Some(by(option.Value))
}

func each[A, B any](items []A, by func(A) B) []B {
	converted := make([]B, len(items))
	for i, item := range items {
		converted[i] = by(item)
	}
	return converted
}
