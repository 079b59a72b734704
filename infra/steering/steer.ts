// What `trigger`, `pause` and `resume` do. Each gives the text to print, and needs no replica to be running.
import { randomUUID } from "node:crypto";
import { formatKey } from "../../shared/index.ts";
import { changeOrders, covers, ORDERS_VALID_MS, pauseId, readOrders, type Pause } from "../dispatcher/orders.ts";
import { publishWork } from "../dispatcher/work.ts";
import { pause as wait } from "../loops/waiting.ts";
import type { Target } from "./target.ts";

/** All of a service's pauses are one message, which this many of the longest keys still fit. */
export const MOST_PAUSED_KEYS = 100;
/** For clocks that run at different rates. */
const MARGIN_MS = 200;

export async function trigger(target: Target): Promise<string> {
  const { function: name, key = target.onlyKey, label, work, records } = target;
  refuseDoubtful(target);
  if (target.unselected) throw new Error(target.unselected);
  if (key) await publishWork(work, { function: name, key, cause: { type: "trigger" } });
  else {
    await changeOrders(records, ({ reruns }) => ({ reruns: [...new Map(reruns).set(name, randomUUID())] }));
  }
  const isPaused = (await readOrders(records)).pauses.some((one) => covers(one, name, key));
  return `${label} triggered${key ? "" : " for all its keys"}${isPaused ? "; it is paused, and runs when it is resumed" : ""}`;
}

/** Returns once every replica has either seen the pause, or may start no run before it has. */
export async function pause(target: Target): Promise<string> {
  const { function: name, key, label, records } = target;
  refuseDoubtful(target);
  await changeOrders(records, ({ pauses }) => {
    if (pauses.some((one) => isOf(one, target))) return {};
    if (key && pauses.filter((one) => one.key).length >= MOST_PAUSED_KEYS) {
      throw new Error(`a service can have at most ${MOST_PAUSED_KEYS} paused keys; pause the whole function instead`);
    }
    return { pauses: [...pauses, { function: name, key, since: new Date().toISOString() }] };
  });
  await wait(ORDERS_VALID_MS + MARGIN_MS);
  return `${label} paused; a run that had started will finish`;
}

export async function resume(target: Target): Promise<string> {
  const { function: name, key, label, records } = target;
  function others(pauses: Pause[]): string {
    const own = pauses.filter((one) => one.function === name);
    if (own.some((one) => !one.key)) return "; the whole function is paused";
    const keys = own.flatMap((one) => (one.key ? formatKey(one.key) : []));
    return keys.length > 0 ? `; these keys are paused: ${keys.join(", ")}` : "";
  }
  const after = await changeOrders(records, ({ pauses }) => {
    const kept = pauses.filter((one) => !isOf(one, target));
    if (kept.length === pauses.length) throw new Error(`${label} has no pause of its own${others(pauses)}`);
    return { pauses: kept };
  });
  return `${label} resumed${others(after.pauses.filter((one) => !key || !one.key))}`;
}

function isOf(one: Pause, target: Target): boolean {
  return pauseId(one) === pauseId(target);
}

/** A mistyped key must not look paused or triggered. */
function refuseDoubtful({ doubt }: Target): void {
  if (doubt) throw new Error(doubt);
}
