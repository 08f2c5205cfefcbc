// From the SDK's types to the interface's.
//
// Each value is checked here, because the bindings crash on a wrong one without saying which it was.

import type * as host from "retrial:strategy/host@1.1.0";

import { type Answer, type Changes, StrategyError, type Toleration } from "./answer.ts";
import { show } from "./console.ts";

const U32_MAX = 2 ** 32 - 1;
const U64_MAX = BigInt.asUintN(64, BigInt(-1));

export function answer(given: Answer | undefined): host.Answer {
  const note = optional(text, "note", given?.note);
  switch (given?.action) {
    case "retry":
      return { action: { tag: "retry", val: changes(given) }, note };
    case "ignore":
    case "finish":
    case "terminate":
      return { action: { tag: given.action }, note };
    default:
      throw new StrategyError(`\`decide\` must return retry(), ignore(), finish() or terminate(), not ${show(given)}`);
  }
}

function changes(given: Changes): host.Changes {
  const selector = Object.entries(given.nodeSelector ?? {});
  const other = Object.entries(given.resources ?? {});
  const selected = selector.filter(([, value]) => value !== null);
  return {
    delayMs: optional(amount, "afterMs", given.afterMs),
    resources: {
      memoryBytes: optional(amount, "memory", given.memory),
      millicpus: optional(amount, "millicpus", given.millicpus),
      diskBytes: optional(amount, "disk", given.disk),
      timeMs: optional(amount, "timeMs", given.timeMs),
      other: other.map(([name, value]) => ({ name, amount: amount(`resources[${name}]`, value) })),
    },
    setNodeSelector: entries("nodeSelector", selected),
    removeNodeSelector: selector.filter(([, value]) => value === null).map(([key]) => key),
    tolerations: (given.tolerations ?? []).map(toleration),
    env: entries("env", Object.entries(given.env ?? {})),
    avoidNodes: (given.avoidNodes ?? []).map((node) => text("avoidNodes", node)),
    extensions: entries("extensions", Object.entries(given.extensions ?? {})),
  };
}

function toleration(given: Toleration): host.Toleration {
  const seconds = optional(amount, "tolerations.seconds", given.seconds);
  return {
    key: text("tolerations.key", given.key),
    value: optional(text, "tolerations.value", given.value),
    effect: optional(text, "tolerations.effect", given.effect),
    seconds: seconds === null ? null : Math.min(Number(seconds), U32_MAX),
  };
}

function entries(name: string, given: [string, unknown][]): host.Entry[] {
  return given.map(([key, value]) => ({ key, value: text(`${name}[${key}]`, value) }));
}

function optional<T>(convert: (name: string, value: unknown) => T, name: string, value: unknown): T | null {
  return value === undefined || value === null ? null : convert(name, value);
}

function text(name: string, value: unknown): string {
  if (typeof value !== "string") throw new StrategyError(`\`${name}\` must be text, not ${show(value)}`);
  // `slice` can cut a character in two, and half of one cannot be sent.
  return value.toWellFormed();
}

function amount(name: string, value: unknown): bigint {
  if (typeof value !== "number" || Number.isNaN(value) || value < 0) {
    throw new StrategyError(`\`${name}\` must be a number from 0, not ${show(value)}`);
  }
  // What is too large stays very large, for the host to cap.
  return value >= U64_MAX ? U64_MAX : BigInt(Math.round(value));
}
