// Uses every field, import and change of the interface. The task's name says what it is to do.

import type { Answer, Context, Failure, Resources } from "./sdk/index.ts";
import { GIB, HOUR, StrategyError, finish, ignore, retry, terminate } from "./sdk/index.ts";

console.log("This runs during the build, and must neither break it nor reach a log.");

/** What only this language allows, for the cases.yaml beside this file. */
const EDGES: Record<string, (context: Context) => unknown> = {
  nothing: () => undefined,
  uncalled: () => retry,
  async: async () => retry(),
  fraction: () => retry({ memory: 1.5 * GIB + 0.25 }),
  negative: () => retry({ memory: -1 }),
  nan: () => retry({ disk: NaN }),
  number: () => retry({ env: JSON.parse('{"THREADS": 4}') }),
  half: () => finish({ note: "a🧬".slice(0, 2) }),
  param: (context) => finish({ note: String(context.param("patience", 3)) }),
  engine: () => JSON.parse("null").size,
  values: (context) => {
    console.warn("seen", 1, { labels: context.labels }, undefined);
    return finish();
  },
};

export function decide(failure: Failure, context: Context): Answer {
  if (failure.group === "edge") return EDGES[failure.item ?? ""](context) as Answer;
  switch (failure.task) {
    case "retry":
      return retry();
    case "ignore":
      return ignore({ note: "as asked" });
    case "finish":
      return finish({ note: "as asked" });
    case "terminate":
      return terminate({ note: "as asked" });
    case "error":
      throw new StrategyError("no idea");
    case "panic":
      throw new Error("out of ideas");
    case "extension":
      return retry({ extensions: { colour: "blue" } });
    case "change":
      return everyChange(failure);
    case "cause":
      context.log(`cause ${show(context.cause)} line ${show(context.causeLine)}`);
      for (const past of context.history) context.log(`past ${show(past.cause)}`);
      return retry({ afterMs: (context.retryDelayMs ?? NaN) + 1 });
    case "print":
      console.log("to stdout");
      console.error("to stderr");
      return finish();
    default:
      logInputs(failure, context);
      return finish();
  }
}

function everyChange(failure: Failure): Answer {
  return retry({
    note: "all changes",
    afterMs: 1500,
    memory: 2 * (failure.resources.memory ?? 0),
    millicpus: 2500,
    disk: 10 * GIB,
    timeMs: 2 * HOUR,
    resources: { "nvidia.com/gpu": 2 },
    nodeSelector: { pool: "big", spot: null },
    tolerations: [{ key: "gpu", value: "yes", effect: "NoExecute", seconds: 60 }, { key: "any" }],
    env: { MODE: "säfe ✓" },
    avoidNodes: failure.node === undefined ? [] : [failure.node],
  });
}

function logInputs(failure: Failure, context: Context): void {
  context.log(showFailure(failure));
  context.log(`params ${context.paramsJson}`);
  context.log(`labels ${showMap(context.labels)}`);
  context.log(`log-tail ${show(context.logTail)}`);
  context.log(`retries-left ${show(context.retriesLeft)}`);
  context.log(`ceilings ${showResources(context.ceilings)}`);
  for (const past of context.history) {
    context.log(`past ${past.action} ${show(past.note)}`);
    context.log(showFailure(past.failure));
  }
}

function showFailure(failure: Failure): string {
  const fields = Object.entries({
    exit: failure.exitStatus,
    reason: failure.terminationReason,
    aborted: failure.aborted,
    attempt: failure.attempt,
    class: failure.class,
    limit: failure.limit,
    started: failure.started,
    container: failure.container,
    aborts: failure.aborts,
    task: failure.task,
    group: failure.group,
    item: failure.item,
    node: failure.node,
    message: failure.message,
    "run-time-ms": failure.runTimeMs,
    resources: showResources(failure.resources),
    selector: showMap(failure.nodeSelector),
  });
  return `failure ${fields.map(([name, value]) => `${name}=${show(value)}`).join(" ")}`;
}

function showResources({ memory, millicpus, disk, timeMs, other }: Resources): string {
  return [memory, millicpus, disk, timeMs, showMap(other)].map(show).join("/");
}

function showMap(map: ReadonlyMap<string, string | number>): string {
  return `[${[...map].map(([key, value]) => `${key}=${value}`).join(",")}]`;
}

/** Not `??`, which would hide a `null` that the SDK let through. */
function show(value: string | number | boolean | undefined): string {
  return value === undefined ? "-" : String(value);
}
