package retrial

import (
	"maps"
	"slices"
	"testing"
)

func TestAnswersBuiltFromOneBaseShareNothing(t *testing.T) {
	// Three appends leave room for a fourth, which both answers would otherwise write to.
	base := Retry().AvoidNode("a").AvoidNode("b").AvoidNode("c").Env("MODE", "base")
	left := base.AvoidNode("left").Env("MODE", "left")
	base.AvoidNode("right").Env("MODE", "right")

	if got := left.Changes.AvoidNodes; !slices.Equal(got, []string{"a", "b", "c", "left"}) {
		t.Errorf("the first answer avoids %v", got)
	}
	if got := base.Changes.Env; !maps.Equal(got, map[string]string{"MODE": "base"}) {
		t.Errorf("the base has the variables %v", got)
	}
}

func TestNoExitStatusIsNotExitZero(t *testing.T) {
	if (Failure{}).ExitedWith(0) || !(Failure{ExitStatus: Some(0)}).ExitedWith(0) {
		t.Error("exit status 0 and none are confused")
	}
}
