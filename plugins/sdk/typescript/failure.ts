// What a strategy is asked about.

/** A mebibyte, in bytes. */
export const MIB = 2 ** 20;
/** A gibibyte, in bytes. */
export const GIB = 2 ** 30;
/** A second, in milliseconds. */
export const SECOND = 1000;
/** A minute, in milliseconds. */
export const MINUTE = 60 * SECOND;
/** An hour, in milliseconds. */
export const HOUR = 60 * MINUTE;

/** What can follow a failure. */
export type Action = "retry" | "ignore" | "finish" | "terminate";

/** What a task's own error shows that it lacked or met. Later releases may add others. */
export type Cause =
  "heap" | "memory" | "gpu-memory" | "shm" | "disk" | "time" | "transient" | "hardware" | (string & {});

/** What a launch had, or the ceilings on it. */
export interface Resources {
  /** Memory, in bytes. */
  readonly memory?: number;
  /** Processor time, in thousandths of a core. */
  readonly millicpus?: number;
  /** Local disk, in bytes. */
  readonly disk?: number;
  /** How long a launch may take. */
  readonly timeMs?: number;
  /** All else by its name in Kubernetes, such as `nvidia.com/gpu`. */
  readonly other: ReadonlyMap<string, number>;
}

/** A launch that ended badly. */
export interface Failure {
  /** What the task exited with; 128 + the signal if one killed it. 0 is possible, so compare with `undefined`. */
  readonly exitStatus?: number;
  /** Why it ended, such as `OOMKilled` or `Evicted`. Absent for an ordinary error exit. */
  readonly terminationReason?: string;
  /** Whether the platform took the pod away or refused it. */
  readonly aborted: boolean;
  /** The task's own try, from 1. An aborted launch does not raise it. */
  readonly attempt: number;
  /** Whose fault it is: the task's, the platform's, or that of how the task is written. */
  readonly class: "application" | "infrastructure" | "configuration";
  /** The limit that was passed, by the task or by `container`. Later releases may add others. */
  readonly limit?: "memory" | "disk" | "time" | (string & {});
  /** Whether the task's container ever ran. */
  readonly started: boolean;
  /** The container at fault, if it is known and is not the task's own. */
  readonly container?: string;
  /** How many of the task's launches were aborted, this one included. */
  readonly aborts: number;
  /** The task's name, such as `align[liver]`. */
  readonly task: string;
  /** The name of its group, such as `align`. */
  readonly group: string;
  /** Its item in the group, such as `liver`. */
  readonly item?: string;
  /** The node that the pod was bound to. */
  readonly node?: string;
  /** What Kubernetes, or retrial in its place, said. */
  readonly message?: string;
  /** How long the task's container ran. */
  readonly runTimeMs?: number;
  /** What the launch had. */
  readonly resources: Resources;
  /** The launch's node selector. */
  readonly nodeSelector: ReadonlyMap<string, string>;
}

/** An earlier failure of the same task. */
export interface PastFailure {
  readonly failure: Failure;
  /** What retrial did about it. */
  readonly action: Action;
  /** The note of the strategy's answer to it. */
  readonly note?: string;
  /** Its cause, if it had one. */
  readonly cause?: Cause;
}

/** Whether the termination reason is `name`, whole and in any letter case, as `retryOn` matches it. */
export function hasReason(failure: Failure, name: string): boolean {
  return failure.terminationReason?.toLowerCase() === name.toLowerCase();
}
