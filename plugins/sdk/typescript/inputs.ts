// From the interface's types to the SDK's.

import * as host from "retrial:strategy/host@1.1.0";

import { StrategyError } from "./answer.ts";
import type { Context } from "./context.ts";
import type { Failure, PastFailure, Resources } from "./failure.ts";

export class HostContext implements Context {
  #params?: unknown;
  #labels?: Map<string, string>;
  #history?: PastFailure[];
  #logTail?: string;

  get params() {
    return (this.#params ??= JSON.parse(this.paramsJson));
  }

  get paramsJson() {
    return host.params();
  }

  get labels() {
    return (this.#labels ??= map(host.labels()));
  }

  get history() {
    return (this.#history ??= pastFailures());
  }

  get logTail() {
    return (this.#logTail ??= host.logTail() ?? undefined);
  }

  get retriesLeft() {
    return host.retriesLeft() ?? undefined;
  }

  get ceilings() {
    return resources(host.ceilings());
  }

  get cause() {
    return host.cause() ?? undefined;
  }

  get causeLine() {
    return host.causeLine() ?? undefined;
  }

  get retryDelayMs() {
    return Number(host.retryDelayMs());
  }

  param<T>(name: string, fallback: T): T {
    if (kind(this.params) !== "a map") {
      throw new StrategyError(`params: expected a map, not ${this.paramsJson}`);
    }
    const value = Object.hasOwn(this.params, name) ? this.params[name] : null;
    const wanted = kind(fallback);
    if (value !== null && wanted !== undefined && kind(value) !== wanted) {
      throw new StrategyError(`params.${name}: expected ${wanted}, not ${JSON.stringify(value)}`);
    }
    return value ?? fallback;
  }

  log(message: string) {
    host.log(String(message).toWellFormed());
  }
}

export function failure(given: host.Failure): Failure {
  return {
    ...given,
    exitStatus: given.exitStatus ?? undefined,
    terminationReason: given.terminationReason ?? undefined,
    limit: given.limit ?? undefined,
    container: given.container ?? undefined,
    item: given.item ?? undefined,
    node: given.node ?? undefined,
    message: given.message ?? undefined,
    runTimeMs: number(given.runTimeMs),
    resources: resources(given.resources),
    nodeSelector: map(given.nodeSelector),
  };
}

function pastFailures(): PastFailure[] {
  const causes = host.pastCauses();
  return host.history().map((given, index) => ({
    failure: failure(given.failure),
    action: given.action,
    note: given.note ?? undefined,
    cause: causes[index] ?? undefined,
  }));
}

function resources(given: host.Resources): Resources {
  return {
    memory: number(given.memoryBytes),
    millicpus: number(given.millicpus),
    disk: number(given.diskBytes),
    timeMs: number(given.timeMs),
    other: new Map(given.other.map(({ name, amount }) => [name, Number(amount)])),
  };
}

function map(entries: host.Entry[]): Map<string, string> {
  return new Map(entries.map(({ key, value }) => [key, value]));
}

/** Exact up to 2^53, which is 8 PiB. */
function number(amount: bigint | null): number | undefined {
  return amount === null ? undefined : Number(amount);
}

const JSON_KINDS: Record<string, string> = {
  boolean: "true or false",
  number: "a number",
  string: "text",
  object: "a map",
};

function kind(value: unknown): string | undefined {
  if (value === null) return undefined;
  return Array.isArray(value) ? "a list" : JSON_KINDS[typeof value];
}
