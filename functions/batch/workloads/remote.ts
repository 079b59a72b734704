import { inCluster, TerminalError, type Kind } from "watchbill";
import type { AppWrapperObject } from "../kinds.ts";
import { HUB_UID, IS_DISPATCHED } from "../labels.ts";
import { membersOf } from "../settings.ts";
import { holdsGrant, isFinal } from "../sources.ts";
import { microTime } from "../time.ts";
import { ifUnavailable } from "../unavailable.ts";
import { createOrFind, nameTaken } from "./creating.ts";
import type { Changes, Docket } from "./docket.ts";
import { completion, type Driver, type Progress, type Remains } from "./driver.ts";
import { requeue } from "./requeuing.ts";

/** No event tells that a member answers again. */
const TRY_AGAIN_MS = 3000;
const MIRRORED = [
  "queuejobstate",
  "message",
  "conditions",
  "pending",
  "running",
  "Succeeded",
  "failed",
  "totalcpu",
  "totalmemory",
  "totalgpu",
  "pendingpodconditions",
] as const;

/** Runs an AppWrapper as a copy in the member that its status names. Silence from there never counts as gone. */
export class RemoteDriver implements Driver {
  constructor(private readonly docket: Docket<AppWrapperObject>) {}

  async run(justGranted: boolean): Promise<Progress> {
    const progress = this.docket.status.dispatchedAt ? this.#mirror() : this.#copy(justGranted);
    return (await progress.catch(ifUnavailable)) ?? { reviewAt: Date.now() + TRY_AGAIN_MS };
  }

  async stop(): Promise<Remains> {
    const { ctx, status } = this.docket;
    // Nothing runs there any more, and we have no way left to reach the copy.
    if (!holdsGrant(status) && !ctx.settings.agentConfigs.some(({ name }) => name === status.cluster)) return "nothing";
    const remove = async (): Promise<Remains> => {
      const copy = status.cluster && (await this.#find(true));
      return !copy || (await ctx.delete(this.#kind, copy)) ? "nothing" : "objects";
    };
    return (await remove().catch(ifUnavailable)) ?? "unwatched";
  }

  /** A create that was given up for lost may land in any member. */
  async tidy(): Promise<void> {
    const { ctx, source, object, status } = this.docket;
    for (const member of status.attempt ? membersOf(ctx.settings) : []) {
      const kind = inCluster(source.kind, member);
      const copy = await ctx.get(kind, object.metadata).catch(ifUnavailable);
      if (copy && this.#isOurs(copy)) await ctx.delete(kind, copy);
    }
  }

  get #kind(): Kind<AppWrapperObject> {
    const { ctx, source, status } = this.docket;
    const member = membersOf(ctx.settings).find(({ name }) => name === status.cluster);
    if (!member) throw new TerminalError(`its copy is in ${status.cluster}, which "agentConfigs" no longer names`);
    return inCluster(source.kind, member);
  }

  async #copy(justGranted: boolean): Promise<Progress> {
    const { docket } = this;
    const { metadata, spec } = await docket.whole(justGranted);
    const labels = { ...metadata.labels, [IS_DISPATCHED]: "true", [HUB_UID]: metadata.uid };
    const copy = { metadata: { namespace: metadata.namespace, name: metadata.name, labels }, spec };
    const title = `the copy in ${docket.status.cluster}`;
    const { found } = await createOrFind(docket.ctx, this.#kind, copy, { title });
    if (found && !this.#isOurs(found)) throw nameTaken(title);
    if (found?.metadata.deletionTimestamp) return { reviewAt: Date.now() + TRY_AGAIN_MS };
    await docket.save({ isdispatched: true, dispatchedAt: microTime() }, ["Dispatched", "AppWrapperRunnable"]);
    return found ? this.#mirror() : {};
  }

  async #mirror(): Promise<Progress> {
    const { docket } = this;
    const copy = (await this.#find(false)) ?? (await this.#find(true));
    if (!copy) {
      const message = `the copy in ${docket.status.cluster} was deleted`;
      return { ending: requeue(docket.scheduling, docket.status, { reason: "ItemDeleted", message }) };
    }
    const { status } = copy;
    if (!status?.state) return {};
    const report: Changes = Object.fromEntries(MIRRORED.map((field) => [field, status[field] ?? null]));
    if (!isFinal(status)) return docket.save({ ...report, state: status.state }).then(() => ({}));
    if (status.state === "Completed") return { ending: completion(), report };
    const { reason = "" } = status.conditions?.findLast(({ type }) => type === status.state) ?? {};
    return {
      ending: { outcome: status.state === "Deleted" ? "Deleted" : "Failed", reason, message: status.message ?? "" },
    };
  }

  async #find(live: boolean): Promise<AppWrapperObject | undefined> {
    const copy = await this.docket.ctx.get(this.#kind, this.docket.object.metadata, { live });
    return copy && this.#isOurs(copy) ? copy : undefined;
  }

  #isOurs({ metadata }: Pick<AppWrapperObject, "metadata">): boolean {
    return metadata.labels?.[HUB_UID] === this.docket.object.metadata.uid;
  }
}
