// The interface in wit/, as QuickJS presents it. `jco guest-types` has `undefined` where QuickJS has `null`.

declare module "retrial:strategy/host@1.1.0" {
  export interface Entry {
    key: string;
    value: string;
  }

  export interface Resources {
    memoryBytes: bigint | null;
    millicpus: bigint | null;
    diskBytes: bigint | null;
    timeMs: bigint | null;
    other: { name: string; amount: bigint }[];
  }

  export interface Failure {
    exitStatus: number | null;
    terminationReason: string | null;
    aborted: boolean;
    attempt: number;
    class: "application" | "infrastructure" | "configuration";
    limit: string | null;
    started: boolean;
    container: string | null;
    aborts: number;
    task: string;
    group: string;
    item: string | null;
    node: string | null;
    message: string | null;
    runTimeMs: bigint | null;
    resources: Resources;
    nodeSelector: Entry[];
  }

  export interface PastFailure {
    failure: Failure;
    action: "retry" | "ignore" | "finish" | "terminate";
    note: string | null;
  }

  export interface Toleration {
    key: string;
    value: string | null;
    effect: string | null;
    seconds: number | null;
  }

  export interface Changes {
    delayMs: bigint | null;
    resources: Resources;
    setNodeSelector: Entry[];
    removeNodeSelector: string[];
    tolerations: Toleration[];
    env: Entry[];
    avoidNodes: string[];
    extensions: Entry[];
  }

  export interface Answer {
    action: { tag: "retry"; val: Changes } | { tag: "ignore" | "finish" | "terminate" };
    note: string | null;
  }

  export function params(): string;
  export function labels(): Entry[];
  export function history(): PastFailure[];
  export function logTail(): string | null;
  export function retriesLeft(): number | null;
  export function ceilings(): Resources;
  export function log(message: string): void;
  export function cause(): string | null;
  export function causeLine(): string | null;
  export function pastCauses(): (string | null)[];
  export function retryDelayMs(): bigint;
}
