// Waits out network errors, keeps away from nodes that lose pods, and stops at anything else.

import { type Answer, type Context, type Failure, SECOND, finish, ignore, retry, terminate } from "./sdk/index.ts";

/** Linux's ECONNRESET, which some tools pass on as their exit status. */
const CONNECTION_RESET = 104;

export function decide(failure: Failure, context: Context): Answer {
  if (failure.limit === "memory" && failure.container === undefined) {
    context.log(`${failure.task} ran out of memory on attempt ${failure.attempt}`);
    // `retryOn: OOMKilled` overrides this.
    return terminate();
  }

  if (failure.exitStatus === CONNECTION_RESET || context.logTail?.includes("Connection reset")) {
    if (failure.attempt > context.param("patience", 3)) {
      return ignore({ note: "the network stayed down" });
    }
    return retry({ afterMs: 10 * SECOND * 2 ** (failure.attempt - 1), note: "a passing network error" });
  }

  if (failure.aborted && failure.node !== undefined) {
    return retry({ avoidNodes: [failure.node] });
  }

  return finish();
}
