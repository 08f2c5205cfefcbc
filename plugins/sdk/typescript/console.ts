// QuickJS has no `console`. rolldown.config.js puts this one in its place, which writes to the host's log.

import * as host from "retrial:strategy/host@1.1.0";

let connected = false;

/** Until this is called, lines are dropped: code at the top of a file runs during the build, where there is no host. */
export function connect(): void {
  connected = true;
}

function log(...values: unknown[]): void {
  if (!connected) return;
  const parts = values.map((value) => (typeof value === "string" ? value : show(value)));
  host.log(parts.join(" ").toWellFormed());
}

export const console = { log, debug: log, info: log, warn: log, error: log };

/** Any value as text, for people. */
export function show(value: unknown): string {
  if (typeof value === "function") return `the function ${value.name}`;
  if (value instanceof Promise) return "a promise";
  if (value instanceof Error || (typeof value !== "object" && typeof value !== "string")) return String(value);
  try {
    return JSON.stringify(value, (_, part: unknown) => (part instanceof Map ? Object.fromEntries(part) : part));
  } catch {
    // It has a cycle, or holds a BigInt.
    return String(value);
  }
}
