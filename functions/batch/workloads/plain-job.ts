import { HOLD } from "../labels.ts";
import { QueueLedger } from "../ledger/kind.ts";
import { readLedger } from "../ledger/ledger.ts";
import { NO_SUCH_GRANT } from "../ledger/orders.ts";
import type { JobObject } from "../sources.ts";
import { microTime } from "../time.ts";
import type { Docket } from "./docket.ts";
import { completion, type Driver, type Progress, type Remains } from "./driver.ts";
import { anyRunning, livePods } from "./pods.ts";

/** Runs a Job that was queued by a label: it is suspended whenever it has no grant. */
export class JobDriver implements Driver {
  constructor(private readonly docket: Docket<JobObject>) {}

  async run(justGranted: boolean): Promise<Progress> {
    const { docket } = this;
    const verdict = docket.object.status?.conditions?.find(
      ({ type, status }) => status === "True" && (type === "Complete" || type === "Failed"),
    );
    if (verdict) return (await this.#hasPods()) ? {} : { ending: completion(`the Job is ${verdict.type}`) };
    // Whoever suspends a running Job wants it stopped, and its room should go to others until they let it go on.
    if (docket.status.dispatchedAt) {
      if (!docket.object.spec?.suspend) return {};
      await docket.patch({ metadata: { annotations: { [HOLD]: "true" } } });
      return {
        ending: {
          outcome: "Preempted",
          reason: "Suspended",
          message: `it was suspended; remove the annotation ${HOLD} to queue it again`,
        },
      };
    }
    if (!justGranted && !(await this.#isInLedger()))
      return { ending: { outcome: "Preempted", reason: "PreemptionTriggered", message: NO_SUCH_GRANT } };
    await docket.patch({ spec: { suspend: false } });
    await docket.save({ state: "Running", dispatchedAt: microTime() }, ["Dispatched", "AppWrapperRunnable"]);
    return {};
  }

  async stop(): Promise<Remains> {
    await this.tidy();
    // Until its controller has seen the suspension, it may start more pods.
    return this.docket.object.status?.active || (await this.#hasPods()) ? "pods" : "nothing";
  }

  async tidy(): Promise<void> {
    await this.docket.patch({ spec: { suspend: true } });
  }

  /** Its author can write its status, so that alone starts nothing. */
  async #isInLedger(): Promise<boolean> {
    const { ctx, object, status } = this.docket;
    const { contents } = await readLedger((name) => ctx.get(QueueLedger, name, { live: true }));
    const entry = contents?.entries.find(({ uid }) => uid === object.metadata.uid);
    return !!entry && entry.attempt === status.attempt && !entry.awaits && !entry.evicted;
  }

  async #hasPods(): Promise<boolean> {
    const selector = this.docket.object.spec?.selector;
    return !!selector && anyRunning(await livePods(this.docket.ctx, [selector]));
  }
}
