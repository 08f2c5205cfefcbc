// What a strategy may ask beyond the failure itself.

import type { Cause, PastFailure, Resources } from "./failure.ts";

/** The way to the host. Each part is fetched when it is first used, so what a strategy ignores costs nothing. */
export interface Context {
  /** The task's `params`, parsed: `{}` if it has none. */
  readonly params: unknown;
  /** The task's `params` as JSON text. */
  readonly paramsJson: string;
  /** The task's labels. */
  readonly labels: ReadonlyMap<string, string>;
  /** The task's earlier failures, oldest first: the latest 100 at most. */
  readonly history: readonly PastFailure[];
  /** The end of the log of the container at fault: 16 KiB at most. A lost node leaves none. */
  readonly logTail: string | undefined;
  /** How many more retries the budgets allow, this one included. Absent if no budget is set. */
  readonly retriesLeft: number | undefined;
  /** The most that a retry can be given. */
  readonly ceilings: Resources;
  /** What the task's own error shows. Absent if it is not an error that retrial knows. */
  readonly cause?: Cause;
  /** The line that shows the cause. Keep it out of a note, which more people can read than the log. */
  readonly causeLine?: string;
  /** The wait that the task's `retryDelay` gives after this attempt. Only a test's own context can leave it out. */
  readonly retryDelayMs?: number;
  /** One of the `params`, or `fallback`. One of another kind than `fallback` is an error that names it. */
  param<T>(name: string, fallback: T): T;
  /** Writes a line that the user sees beside the decision. */
  log(message: string): void;
}

declare global {
  /** Each of these writes a line beside the decision, as `context.log` does. */
  var console: Record<"log" | "debug" | "info" | "warn" | "error", (...values: unknown[]) => void>;
}
