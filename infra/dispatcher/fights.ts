import { formatKey, formatKind, isMapping, type Key, type KubeObject } from "../../shared/index.ts";
import { useOf, type Declared } from "../host/declarations.ts";
import type { WriteRecord } from "../host/protocol.ts";
import type { Versions } from "../host/scope.ts";
import { watchOf } from "../nats/subjects.ts";
import type { Round } from "./rounds.ts";
import type { Runner } from "./runner.ts";
import { keyId } from "./work.ts";

/** Someone who tries the same edit a few times is no controller. */
export const ROUNDS_TO_A_FIGHT = 10;
const FIRST_PAUSE_MS = 1000;
const LONGEST_PAUSE_MS = 30_000;
const SHORTEST_PEACE_MS = 5000;
const MOST_KEPT = 8;
const LONGEST_NAME = 200;

/** A key and another writer keep undoing each other's changes to an object. Times are milliseconds since 1970. */
export interface Fight {
  /** The object's id, kind and key. */
  object: string;
  kind: string;
  name: string;
  /** It is the key's own object. */
  own?: true;
  /** None if the object is deleted and created in turn, or if its kind has secret fields. */
  fields: string[];
  /** The field managers that those fields were taken from. Removing a field leaves no trace of who did it. */
  rivals: string[];
  rounds: number;
  since: number;
  pauseMs: number;
  /** Changes do not run the key before this. */
  pausedUntil: number;
  /** Without another round, it is over then. */
  endsAt: number;
}

function isOwnObject(fn: Declared, key: Key, write: WriteRecord): boolean {
  const kind = fn.definition.for;
  return !!kind && useOf(fn, kind).watchId === watchOf(write.object) && formatKey(write.key) === formatKey(key);
}

/** A key's fights after one of its writes. A new one is logged. */
export function afterWrite(
  { fn, key, fights }: { fn: Declared; key: Key; fights: readonly Fight[] },
  { write, versions, edited }: { write: WriteRecord; versions: Versions | undefined; edited: boolean },
  { rounds, host }: Pick<Runner, "rounds" | "host">,
): readonly Fight[] {
  const now = Date.now();
  const own = isOwnObject(fn, key, write);
  const pauseMs = Math.max(0, ...fights.map((fight) => fight.pauseMs));
  const round = rounds.note(keyId(fn.name, key), write, versions ?? {}, { own, edited, pauseMs }, now);
  const after = round && versions ? afterRound(fights, { fn, own, write, versions }, round, now) : fights;
  const begun = after[fights.length];
  if (begun) {
    const { kind, name, fields, rivals } = begun;
    host.log.warn(
      { function: fn.name, key: formatKey(key), kind, name, fields, rivals },
      "another writer keeps undoing this key's changes; slowing down",
    );
  }
  return after;
}

/** A key's fights after a round. Gives the same list if that is no fight yet. */
export function afterRound(
  fights: readonly Fight[],
  { fn, own, write, versions }: { fn: Declared; own: boolean; write: WriteRecord; versions: Versions },
  round: Round,
  now: number,
): readonly Fight[] {
  const earlier = fights.find(({ object }) => object === write.object);
  if (!earlier && (round.count < ROUNDS_TO_A_FIGHT || (fights.length >= MOST_KEPT && !own))) return fights;
  // A run may write the object several times, and other causes may run the key during its pause.
  const growth = earlier && now < earlier.pausedUntil ? 1 : 2;
  const pauseMs = earlier ? Math.min(earlier.pauseMs * growth, LONGEST_PAUSE_MS) : FIRST_PAUSE_MS;
  const fight: Fight = {
    object: write.object,
    kind: formatKind(versions.kind),
    name: formatKey(write.key),
    own: own || undefined,
    // The names under a secret path are secret too.
    fields:
      versions.kind.secret.length > 0 ? [] : brief(round.fields.map((path) => path.join(".").replaceAll(".[", "["))),
    rivals: brief(round.fields.flatMap((path) => managersOf(versions.before, path))).filter(
      (manager) => !`${manager}/`.startsWith(`${fn.manager}/`),
    ),
    rounds: earlier ? earlier.rounds + 1 : round.count,
    since: earlier?.since ?? now,
    pauseMs,
    pausedUntil: now + pauseMs,
    endsAt: now + Math.max(SHORTEST_PEACE_MS, 3 * pauseMs, 3 * round.gapMs),
  };
  return [...fights.filter((other) => other !== earlier), fight];
}

/** Whether changes must wait. An edit to the key's own object need not, unless that is what a fight is over. */
export function isSlowed(fights: readonly Fight[], edited: boolean, now: number): boolean {
  return fights.some(({ pausedUntil, own }) => pausedUntil > now && (own || !edited));
}

function brief(names: string[]): string[] {
  return [...new Set(names)].slice(0, MOST_KEPT).map((name) => name.slice(0, LONGEST_NAME));
}

function managersOf(object: KubeObject | undefined, path: string[]): string[] {
  const entries = object?.metadata.managedFields ?? [];
  return entries.flatMap(({ manager, fieldsV1 }) => (manager && covers(fieldsV1, path) ? manager : []));
}

/** Whether a `fieldsV1` tree holds a field, by itself or as part of a value that is managed whole. */
function covers(set: unknown, [step, ...rest]: string[]): boolean {
  if (!isMapping(set)) return false;
  if (step === undefined || Object.keys(set).length === 0) return true;
  const isItem = (member: string): boolean =>
    member.startsWith("k:") && member.includes(`:${JSON.stringify(step.slice(1, -1))}`);
  return covers(set[`f:${step}`] ?? set[Object.keys(set).find(isItem) ?? ""], rest);
}
