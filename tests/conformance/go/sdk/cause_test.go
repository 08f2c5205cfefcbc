package retrial

import (
	"testing"
	"time"
)

type plainHost struct{ Host }

type causedHost struct{ Host }

func (causedHost) Cause() Cause              { return CauseHeap }
func (causedHost) CauseLine() Option[string] { return Some("full") }
func (causedHost) RetryDelay() time.Duration { return time.Second }

func TestAHostOfATestSetsTheCauseOnlyIfItWants(t *testing.T) {
	if host := (plainHost{}); CauseOf(host) != CauseNone || CauseLineOf(host).Set || RetryDelayOf(host) != 0 {
		t.Error("a Host without the methods has answers")
	}
	if host := (causedHost{}); CauseOf(host) != CauseHeap || CauseLineOf(host) != Some("full") || RetryDelayOf(host) != time.Second {
		t.Error("the methods of a Host are not asked")
	}
}
