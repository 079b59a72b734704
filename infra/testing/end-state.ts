import { formatKey, formatKind, type KubeObject } from "../../shared/index.ts";
import { canonical } from "../../shared/json.ts";
import { contentOf, differences } from "../history/differences.ts";

const TIME = /\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(\.\d+)?(Z|[+-]\d\d:\d\d)/g;
const UID = /[\da-f]{8}(-[\da-f]{4}){3}-[\da-f]{12}/g;
const LONGEST_VALUE = 120;

/** Every field's value as JSON, by path, for each object by label. */
type Fields = Map<string, Map<string, string>>;

export function labelOf({ kind, metadata }: KubeObject): string {
  return `${kind} ${formatKey(metadata)}`;
}

/**
 * What two undisturbed executions agree on. They began at different times, so what differs between them comes from
 * chance or the clock. Such a value need only exist, and be the same wherever it was repeated in both. Objects with such
 * names are matched in the order of their creation.
 */
export class EndState {
  readonly #stableNames: ReadonlySet<string>;
  readonly #one: Fields;
  readonly #other: Fields;

  /** `marks` are annotations that only sum up the rest. */
  constructor(
    one: KubeObject[],
    other: KubeObject[],
    private readonly marks: readonly string[],
  ) {
    const names = new Set(one.map(labelOf));
    this.#stableNames = new Set(other.map(labelOf).filter((label) => names.has(label)));
    this.#one = this.#fieldsOf(one);
    this.#other = this.#fieldsOf(other);
  }

  /** One line for each way in which these objects are another state. */
  differencesOf(objects: KubeObject[]): string[] {
    const found = this.#fieldsOf(objects);
    const lines = [...found.keys()].filter((label) => !this.#one.has(label)).map((label) => `${label} is extra`);
    const firstUses = new Map<string, { place: string; value: string }>();
    for (const [label, expected] of this.#one) {
      const fields = found.get(label);
      if (!fields) lines.push(`${label} is missing`);
      for (const path of new Set(fields ? [...expected.keys(), ...fields.keys()] : [])) {
        const [one, other, value] = [expected.get(path), this.#other.get(label)?.get(path), fields?.get(path)];
        const place = `${label}: ${path}`;
        if (one === other || (one && other && !value)) {
          if (value !== one) lines.push(`${place} is ${shown(value, one)}, and not ${shown(one, value)}`);
        } else if (value && one?.startsWith('"') && other) {
          const first = firstUses.get(one + other) ?? { place, value };
          firstUses.set(one + other, first);
          if (first.value !== value) lines.push(`${place} is no longer the same as ${first.place}`);
        }
      }
    }
    return lines;
  }

  #fieldsOf(all: KubeObject[]): Fields {
    const counts = new Map<string, number>();
    const labelled = all
      .filter((object) => formatKind(object) !== "Event/v1")
      .map((object) => {
        if (this.#stableNames.has(labelOf(object))) return { object, label: labelOf(object) };
        const count = (counts.get(object.kind) ?? 0) + 1;
        counts.set(object.kind, count);
        const isKnown = !this.#one || this.#one.has(`${object.kind} (varying name ${count})`);
        return { object, label: isKnown ? `${object.kind} (varying name ${count})` : labelOf(object) };
      });
    const uids = new Map(labelled.map(({ object, label }) => [object.metadata.uid, `<uid of ${label}>`]));
    return new Map(
      labelled.map(({ object, label }) => {
        const { finalizers, annotations = {} } = object.metadata;
        const kept = Object.entries(annotations).filter(([name]) => !this.marks.includes(name));
        const metadata = {
          ...object.metadata,
          finalizers: finalizers?.toSorted(),
          annotations: Object.fromEntries(kept),
        };
        const text = JSON.stringify({ name: object.metadata.name, ...contentOf({ ...object, metadata }) });
        const content: unknown = JSON.parse(text.replace(TIME, "<time>").replace(UID, (uid) => uids.get(uid) ?? uid));
        const fields = differences(undefined, content).map(({ path, to }) => [path, canonical(to)] as const);
        return [label, new Map(fields.filter(([, value]) => value !== "{}"))];
      }),
    );
  }
}

/** Cuts a long value down to the part where it begins to differ from another. */
export function shown(json: string | undefined, other = ""): string {
  if (json === undefined) return "absent";
  if (json.length <= LONGEST_VALUE) return json;
  let common = 0;
  while (common < json.length && json[common] === other[common]) common++;
  const start = Math.max(0, common - LONGEST_VALUE / 3);
  return `${start > 0 ? "…" : ""}${json.slice(start, start + LONGEST_VALUE)}…`;
}
