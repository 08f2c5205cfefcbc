// Triage waits out network errors, and leaves it to the task file whether a lack of memory is worth a retry.
package main

import (
	"fmt"
	"math"
	"strings"
	"time"

	"strategy/retrial"
)

// Linux's ECONNRESET, which some tools pass on as their exit status.
const connectionReset = 104

func decide(failure retrial.Failure, host retrial.Host) (retrial.Answer, error) {
	if failure.Limit == retrial.LimitMemory && !failure.Container.Set {
		host.Log(fmt.Sprintf("%s ran out of memory on attempt %d", failure.Task, failure.Attempt))
		// `retryOn: OOMKilled` overrides this.
		return retrial.Terminate(), nil
	}

	if failure.ExitedWith(connectionReset) || strings.Contains(host.LogTail().Value, "Connection reset") {
		params := struct {
			Patience float64 `json:"patience"`
		}{Patience: 3}
		if err := host.Params(&params); err != nil {
			return retrial.Answer{}, err
		}
		if float64(failure.Attempt) > params.Patience {
			return retrial.Ignore().WithNote("the network stayed down"), nil
		}
		return retrial.Retry().After(delay(failure.Attempt)).WithNote("a passing network error"), nil
	}

	if failure.Aborted && failure.Node.Set {
		return retrial.Retry().AvoidNode(failure.Node.Value), nil
	}
	return retrial.Finish(), nil
}

// delay is 10 s, doubled with each attempt for as long as a Duration can hold it.
func delay(attempt int) time.Duration {
	if attempt > 30 {
		return math.MaxInt64
	}
	return 10 * time.Second << (attempt - 1)
}

func init() { retrial.Register(decide) }

// A component has no main program, but Go asks for one.
func main() {}
