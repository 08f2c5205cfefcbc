// What a strategy proposes.

import type { Action } from "./failure.ts";

/** Throw this when there is no answer. The user sees its message, and `onFault` answers instead. */
export class StrategyError extends Error {}

/** Lets a pod onto nodes that have a taint. */
export interface Toleration {
  /** The taint's key. */
  readonly key: string;
  /** The taint's value; without one, any is tolerated. */
  readonly value?: string;
  /** Without one, all three are tolerated. */
  readonly effect?: "NoSchedule" | "PreferNoSchedule" | "NoExecute";
  /** With `NoExecute`: how long the pod may stay once the taint is there. */
  readonly seconds?: number;
}

/** How the next launch differs. All but `afterMs` lasts for the task's later launches too. Amounts are rounded. */
export interface Changes {
  /** How long to wait first, in place of `retryDelay`. */
  readonly afterMs?: number;
  /** Memory, in bytes. */
  readonly memory?: number;
  /** Processor time, in thousandths of a core. */
  readonly millicpus?: number;
  /** Local disk, in bytes. */
  readonly disk?: number;
  /** How long the launch may take. */
  readonly timeMs?: number;
  /** Other amounts by their names in Kubernetes, such as `nvidia.com/gpu`. 0 drops one. */
  readonly resources?: Readonly<Record<string, number>>;
  /** Node selector entries to set, or with `null` to remove. */
  readonly nodeSelector?: Readonly<Record<string, string | null>>;
  /** Tolerations to add. */
  readonly tolerations?: readonly Toleration[];
  /** Environment variables to set. Names that begin with `RETRIAL_` are taken. */
  readonly env?: Readonly<Record<string, string>>;
  /** Nodes to keep away from while another will do. */
  readonly avoidNodes?: readonly string[];
  /** Changes that a later release defines. A key that retrial does not know is a fault. */
  readonly extensions?: Readonly<Record<string, string>>;
}

export interface Noted {
  /** One line that is shown and recorded with the decision. */
  readonly note?: string;
}

/** What `retry`, `ignore`, `finish` and `terminate` make. Only a retry takes changes along. */
export interface Answer extends Noted, Changes {
  readonly action: Action;
}

/** Launch the task again. */
export function retry(options: Noted & Changes = {}): Answer {
  return { ...options, action: "retry" };
}

/** Give this task up, and go on with the others. */
export function ignore(options: Noted = {}): Answer {
  return { ...options, action: "ignore" };
}

/** Start nothing new, let running tasks end, then fail. */
export function finish(options: Noted = {}): Answer {
  return { ...options, action: "finish" };
}

/** Stop running tasks now, and fail. */
export function terminate(options: Noted = {}): Answer {
  return { ...options, action: "terminate" };
}
