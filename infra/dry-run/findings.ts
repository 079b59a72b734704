import { Secret, type Kind, type KubeObject } from "../../shared/index.ts";
import { canonical } from "../../shared/json.ts";
import { contentOf, differences, type FieldChange } from "../history/differences.ts";
import { kindsOf } from "../host/declarations.ts";
import { copy, type JsonObject } from "../host/json.ts";
import type { Service } from "../project/service.ts";
import type { Mask } from "../secrets/mask.ts";
import { mapSecrets, redact, secretValues } from "../secrets/redact.ts";
import type { HeldWrite } from "./overlay.ts";

const HIDDEN = "<secret>";
const CHANGED = "<another secret>";

/** Something that a run would have done, fit to be printed. */
export type Finding =
  | (Pick<HeldWrite, "verb" | "unchecked" | "refused"> & {
      type: "write";
      /** `server` is set in another cluster. */
      object: { apiVersion: string; kind: string; namespace?: string; name: string; server?: string };
      changes: FieldChange[];
    })
  | { type: "event"; eventType: string; reason: string; message: string }
  | { type: "request"; method: string; origin: string }
  | { type: "failure"; error: string };

/** The secret paths of each kind. They go by its name alone, so that they hold in all its versions and clusters. */
export class SecretFields {
  readonly #paths = new Map<string, string[]>();

  constructor({ functions, admission, sinks }: Service) {
    const declared = [...functions, ...admission, ...sinks].flatMap(({ definition }) => kindsOf(definition));
    for (const kind of [Secret, ...declared]) this.add(kind);
  }

  add({ kind, secret }: Pick<Kind, "kind" | "secret">): void {
    this.#paths.set(kind, [...new Set([...this.of(kind), ...secret])]);
  }

  of(kind: string): string[] {
    return this.#paths.get(kind) ?? [];
  }

  /** The secret values in an object, or in a list of them. */
  valuesIn(reply: { kind?: string; items?: unknown }): unknown[] {
    const { kind = "", items } = reply;
    const listed = Array.isArray(items) ? (items as object[]) : [];
    const paths = this.of(kind.replace(/List$/, ""));
    return [...secretValues(reply, this.of(kind)), ...listed.flatMap((item) => secretValues(item, paths))];
  }
}

/** Undefined for a write that changes nothing but bookkeeping: field managers, and the annotation `mark`. */
export function findingOf(
  { verb, before, after, unchecked, refused }: HeldWrite,
  { mark, secrets, mask, server }: { mark: string; secrets: SecretFields; mask: Mask; server?: string },
): Finding | undefined {
  const subject = (after ?? before) as KubeObject & JsonObject;
  if (verb === "create" && subject.involvedObject) {
    const { type, reason, message } = subject;
    const event = { eventType: String(type), reason: String(reason), message: String(message) };
    return { type: "event", ...(mask.fields(event) as typeof event) };
  }
  const { apiVersion, kind, metadata } = subject;
  const [from, to] = concealed(before, after, secrets.of(kind)).map((object) => withoutMark(object, mark));
  const changes = verb === "delete" ? [] : differences(contentOf(from), contentOf(to));
  if (changes.length === 0 && verb !== "create" && verb !== "delete" && !refused) return undefined;
  return {
    type: "write",
    verb,
    object: { apiVersion, kind, namespace: metadata.namespace, name: metadata.name, server },
    changes: changes.map((change) => masked(change, mask)),
    unchecked,
    refused: refused && mask.text(refused),
  };
}

/** The mask is for secrets that a function has copied to other fields. */
function masked({ path, ...values }: FieldChange, mask: Mask): FieldChange {
  const shown = Object.entries(values).map(([side, value]) => [
    side,
    value === HIDDEN || value === CHANGED ? value : (mask.fields([value]) as unknown[])[0],
  ]);
  return { path: mask.text(path), ...(Object.fromEntries(shown) as object) };
}

/** Copies that tell whether a secret field changes, and nothing of its values. */
function concealed(
  before: KubeObject | undefined,
  after: KubeObject | undefined,
  secret: string[],
): [KubeObject | undefined, KubeObject | undefined] {
  const old = new Map<string, string>();
  const conceal = (object: KubeObject | undefined, name: Parameters<typeof mapSecrets>[2]): KubeObject | undefined => {
    if (!object) return undefined;
    const names = new Map<string, unknown>();
    mapSecrets(copy(object), secret, (value, place) => (names.set(canonical(place), name(value, place)), value));
    const shown = redact(copy(object), { ...Secret, projection: "whole", secret });
    mapSecrets(shown, secret, (_, place) => names.get(canonical(place)));
    return shown;
  };
  return [
    conceal(before, (value, place) => (old.set(canonical(place), canonical(value)), HIDDEN)),
    conceal(after, (value, place) =>
      (old.get(canonical(place)) ?? canonical(value)) === canonical(value) ? HIDDEN : CHANGED,
    ),
  ];
}

function withoutMark(object: KubeObject | undefined, mark: string): KubeObject | undefined {
  if (!object) return undefined;
  const { annotations: { [mark]: _, ...annotations } = {}, ...metadata } = object.metadata;
  return { ...object, metadata: Object.keys(annotations).length > 0 ? { ...metadata, annotations } : metadata };
}
