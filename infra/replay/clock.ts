import crypto from "node:crypto";
import { syncBuiltinESMExports } from "node:module";
import { replaceDate, type Callable } from "../host/date.ts";
import { replaying, type Doubt } from "./doubts.ts";

/**
 * Sets `Date` back to the time of the run that is being replayed, and notes when a function's own code asks for the
 * time or for chance. That code is what was loaded from under `bundlesUrl`.
 */
export function watchClockAndChance(bundlesUrl: string): void {
  function note(callee: Callable, reason: Doubt["reason"], detail: string): void {
    const doubts = replaying.getStore()?.doubts;
    if (doubts && !doubts.has(reason) && callerOf(callee)?.startsWith(bundlesUrl)) doubts.add(reason, detail);
  }

  replaceDate((callee) => {
    note(callee, "clock", "the function reads the clock, which was set back to the time of the run");
    return replaying.getStore()?.now();
  });

  const sources: [object, string[]][] = [
    [Math, ["random"]],
    [crypto, ["randomBytes", "randomFillSync", "randomInt", "randomUUID", "generateKeyPair", "generateKeyPairSync"]],
    [crypto.webcrypto, ["getRandomValues", "randomUUID"]],
  ];
  for (const [owner, names] of sources) {
    for (const name of names) {
      const draw = (original: Callable, self: unknown, args: unknown[]): unknown => {
        note(draw as Callable, "random", "the function draws random values");
        return Reflect.apply(original, self, args);
      };
      Reflect.set(owner, name, new Proxy(Reflect.get(owner, name) as Callable, { apply: draw }));
    }
  }
  syncBuiltinESMExports();
}

/** The file that a call came from, before source maps. */
function callerOf(callee: Callable): string | undefined {
  // eslint-disable-next-line @typescript-eslint/unbound-method -- it is only put back
  const { prepareStackTrace } = Error;
  const holder: { stack?: string } = {};
  Error.prepareStackTrace = (_, frames) => frames.map((frame) => frame.getFileName()).find(Boolean);
  Error.captureStackTrace(holder, callee);
  const file = holder.stack;
  Error.prepareStackTrace = prepareStackTrace;
  return file;
}
