// The component's entry point. It alone imports the strategy.

import * as host from "retrial:strategy/host@1.1.0";

import { decide as authored } from "../strategy.ts";
import { type Answer, StrategyError } from "./answer.ts";
import { connect, show } from "./console.ts";
import type { Context } from "./context.ts";
import type { Failure } from "./failure.ts";
import * as inputs from "./inputs.ts";
import * as outputs from "./outputs.ts";

// With this type, a strategy may leave out the parameters that it does not use.
const decide: (failure: Failure, context: Context) => Answer = authored;

export const strategy = {
  decide(failure: host.Failure): host.Answer {
    connect();
    try {
      return outputs.answer(decide(inputs.failure(failure), new inputs.HostContext()));
    } catch (error) {
      // The bindings return a thrown string as the error.
      throw (error instanceof StrategyError ? error.message : show(error)).toWellFormed();
    }
  },
};
