// A replica's keys and pauses, as its metrics show them.
import type { Key } from "../../shared/index.ts";
import type { Schedule } from "./schedule.ts";
import type { Shard, ShardHome } from "./shard.ts";

type Counted = Pick<ShardHome, "lanes" | "orders">;

export function countKeys(
  { lanes, orders }: Counted,
  shards: Iterable<Shard>,
): { function: string; state: string; count: number }[] {
  const none = { timer: 0, failing: 0, "set-aside": 0, fighting: 0, paused: 0 };
  const counts = new Map(
    [...lanes].map(([name, { lane }]) => [name, { ready: lane.waiting(), running: lane.running, ...none }]),
  );
  const count = (name: string, key: Key, { due, failures, setAside }: Schedule, isFighting = false): void => {
    const own = counts.get(name)!;
    // Nobody should be alerted to a key that has been paused.
    if (orders.isPaused(name, key)) return void own.paused++;
    if (failures) own.failing++;
    else if (due) own.timer++;
    if (setAside) own["set-aside"]++;
    if (isFighting) own.fighting++;
  };
  for (const { keys, resting } of shards) {
    for (const { fn, key, schedule, fights } of keys.values()) count(fn.name, key, schedule, fights.length > 0);
    for (const { value } of resting.values()) count(value.function, value.key, value);
  }
  return [...counts].flatMap(([name, own]) =>
    Object.entries(own).map(([state, sum]) => ({ function: name, state, count: sum })),
  );
}

export function countPauses({ lanes, orders }: Counted): { function: string; scope: string; count: number }[] {
  return [...lanes.keys()].flatMap((name) => [
    { function: name, scope: "function", count: Number(orders.isPaused(name)) },
    {
      function: name,
      scope: "key",
      count: orders.pauses.filter((one) => one.function === name && one.key).length,
    },
  ]);
}
