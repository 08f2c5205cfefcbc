// Write an error strategy for retrial: export `decide` from `strategy.ts`.
//
//     export function decide(failure: Failure): Answer {
//       return failure.exitStatus === 104 ? retry() : finish();
//     }

export * from "./answer.ts";
export * from "./context.ts";
export * from "./failure.ts";
