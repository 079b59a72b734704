import { ApiError, defineKind, metadataOf, type Context, type KubeObject, type OwnerEntry } from "watchbill";
import type { Settings } from "../settings.ts";

/** What live reads say of one owner. Only `gone` ever leads to a write. */
export type Fate =
  | { is: "alive"; owner: KubeObject }
  | { is: "gone" }
  /** Another object has its name, and until this time may still adopt the dependent. */
  | { is: "replaced"; until: number }
  /** `why` goes into an Event, so it is the same on every run and quotes nothing from the API server. */
  | { is: "unknown"; why: string; mayPass?: boolean };

/** Never throws: whatever goes wrong is doubt. A native reference has no namespace of its own. */
export async function fateOf(
  ctx: Context<Settings>,
  dependent: KubeObject,
  entry: OwnerEntry,
  recorded: "natively" | "in the annotation",
): Promise<Fate> {
  if (!entry.uid) return { is: "unknown", why: "its entry has no UID" };
  try {
    const served = await ctx.discover(entry, { anyVersion: true });
    if (!served) return { is: "unknown", why: "its kind is not served" };
    const inherited = served.namespaced ? dependent.metadata.namespace : undefined;
    const namespace = recorded === "natively" ? inherited : entry.namespace;
    // Looking in some other place would find nothing, and prove nothing.
    if (served.namespaced !== !!namespace) return { is: "unknown", why: "its namespace does not fit its kind's scope" };

    const owner = await ctx.get(metadataOf(defineKind(served)), { namespace, name: entry.name }, { live: true });
    if (!owner) return { is: "gone" };
    if (owner.metadata.uid === entry.uid) return { is: "alive", owner };
    // Counted from times that the API server keeps, so it needs no record and outlasts any restart.
    const until = Math.max(createdAt(owner), createdAt(dependent)) + ctx.settings.graceSeconds * 1000;
    if (Number.isNaN(until)) return { is: "unknown", why: "its UID has changed, at an unknown time" };
    return Date.now() < until ? { is: "replaced", until } : { is: "gone" };
  } catch (error) {
    ctx.log.debug("could not read an owner", { error: String(error) });
    const why = error instanceof ApiError ? `reading it gave ${error.code}` : "it could not be read";
    return { is: "unknown", why, mayPass: true };
  }
}

function createdAt({ metadata }: KubeObject): number {
  return Date.parse(metadata.creationTimestamp ?? "");
}
