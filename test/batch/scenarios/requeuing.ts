import { setTimeout as sleep } from "node:timers/promises";
import { beforeAll, describe, expect, test } from "vitest";
import { AppWrapper } from "../../../functions/batch/public.ts";
import { Job, Pod } from "../../../shared/index.ts";
import { job, oneJob } from "../fixtures.ts";
import { eventually } from "../pack.ts";
import { annotate, conditionsOf, DRAIN, exists, pack } from "./scene.ts";

const HOLD = "batch.watchbill.dev/hold";

describe("with a short backoff, ageing and a limit on overtaking", () => {
  beforeAll(() => pack.restart({ backoffTime: 1, dynamicPriority: true, overtakingTime: 2 }));

  // These need no room, so they run beside each other and the rest.
  describe.concurrent("side by side", () => {
    async function lifetimes(name: string, requeuing: object) {
      await pack.submit(
        name,
        oneJob(name, 2, 0, {
          schedulingSpec: { minAvailable: 2, requeuing: { timeInSeconds: 2, maxNumRequeuings: 2, ...requeuing } },
        }),
      );
      const seen = new Map<string, { from: number; to: number }>();
      const look = async () => {
        const uid = (await pack.kube.get(Job, name))?.metadata.uid;
        if (uid) seen.set(uid, { from: seen.get(uid)?.from ?? Date.now(), to: Date.now() });
        return pack.status(name);
      };
      await eventually(
        look,
        { state: "Deleted", queuejobstate: "Deleted", numberOfRequeueings: 2, canrun: false },
        40_000,
      );
      expect(await exists(Job, name)).toBe(false);
      expect(await conditionsOf(name)).toEqual(
        expect.arrayContaining([
          "PreemptCandidate MinPodsNotRunning",
          "Backoff PreemptionTriggered",
          "Deleted MinPodsNotRunning",
        ]),
      );
      return [...seen.values()].map(({ from, to }) => (to - from) / 1000);
    }
    const about = (seconds: number) =>
      expect.toSatisfy((found: number) => found > seconds - 0.9 && found < seconds + 1.9, `about ${seconds}`);

    test("13. the grace period doubles", async () => {
      expect(await lifetimes("doubling", {})).toEqual([2, 4, 8].map(about));
    });

    test("13. the grace period grows by steps, up to its cap", async () => {
      expect(await lifetimes("linear", { growthType: "linear", maxTimeInSeconds: 5 })).toEqual([2, 4, 5].map(about));
    });

    test("14. the time limit fails a wrapper for good", async () => {
      await pack.submit("limited", oneJob("limited", 1, 0, { schedulingSpec: { dispatchDuration: { limit: 3 } } }));
      await pack.reaches("limited", { state: "Failed", queuejobstate: "Failed", releasedAttempt: 1 });
      const failed = (await pack.kube.get(AppWrapper, "limited"))!;
      const { conditions, controllerfirstdispatchtimestamp: dispatched } = failed.status!;
      const ranFor = Date.parse(conditions!.at(-1)!.lastTransitionMicroTime!) - Date.parse(dispatched!);
      expect(ranFor).toSatisfy((ms: number) => ms >= 3000 && ms <= 5000);
      expect((await conditionsOf("limited")).slice(-2)).toEqual([
        "PreemptCandidate DispatchDeadlineExceeded",
        "Failed DispatchDeadlineExceeded",
      ]);
      expect(await exists(Job, "limited")).toBe(false);
      // Many backoffs and passes later.
      await sleep(10_000);
      expect(await pack.kube.get(AppWrapper, "limited")).toEqual(failed);
    });

    test("pods that cannot be scheduled, or an object that someone deletes, cause a requeue", async () => {
      await pack.start("stuck", oneJob("stuck", 1, 0, { schedulingSpec: { requeuing: { timeInSeconds: 1 } } }));
      await pack.addPodOf("stuck", "stuck-0", undefined, {}, "Pending");
      await pack.kube.patch(Pod, "stuck-0", {
        status: { conditions: [{ type: "PodScheduled", status: "False", reason: "Unschedulable" }] },
      });
      await pack.reaches("stuck", {
        queuejobstate: "PreemptCandidate",
        pendingpodconditions: [{ podname: "stuck-0" }],
      });
      await pack.kube.delete(Pod, "stuck-0");
      await pack.reaches("stuck", { state: "Running", attempt: 2, numberOfRequeueings: 1, pending: 0 });
      await pack.cluster.kubectl(["delete", "job", "stuck"]);
      await pack.reaches("stuck", { state: "Running", attempt: 3, numberOfRequeueings: 2 });
      expect(await conditionsOf("stuck")).toEqual(
        expect.arrayContaining(["PreemptCandidate PodsFailedScheduling", "PreemptCandidate ItemDeleted"]),
      );
    });

    test("hold keeps a wrapper or a Job waiting, and drain takes its grant back", async () => {
      await pack.submit("held", oneJob("held", 1, 0), { annotations: { [HOLD]: "true" } });
      await pack.waits("held", /on hold/);
      await annotate(AppWrapper, "held", { [HOLD]: null });
      await pack.runs("held");
      await annotate(AppWrapper, "held", { [DRAIN]: "true" });
      await pack.waits("held", /on hold/);
      await annotate(AppWrapper, "held", { [DRAIN]: null });
      await pack.reaches("held", { state: "Running", attempt: 2 });

      const suspended = async () => (await pack.kube.get(Job, "plain"))?.spec?.suspend;
      await pack.kube.create(Job, "plain", {
        ...job("plain", 1, {}),
        metadata: { labels: { "batch.watchbill.dev/queue": "true" } },
      });
      await eventually(suspended, false);
      await annotate(Job, "plain", { [DRAIN]: "true" });
      await eventually(suspended, true);
      await annotate(Job, "plain", { [DRAIN]: null });
      await eventually(suspended, false);
      await pack.complete("plain");
      await eventually(async () => (await pack.ledger())?.includes("plain"), false);
    });

    test("8. a slope overtakes in time; and in time, a large wrapper is overtaken no more", async () => {
      for (const [afterMs, winner, loser] of [
        [0, "x", "y"],
        [5500, "y", "x"],
      ] as const) {
        await pack.start("holder", oneJob("holder", 2, 4));
        await pack.submit("x", oneJob("x", 2, 4, { priority: 10 }));
        await pack.submit("y", oneJob("y", 2, 4, { priorityslope: 2 }));
        await Promise.all([pack.waits("x", /cpu/), pack.waits("y", /cpu/), sleep(afterMs)]);
        await pack.remove("holder");
        await pack.runs(winner);
        await pack.remove(loser);
        await pack.remove(winner);
      }

      await pack.start("holder", oneJob("holder", 1, 4));
      await pack.submit("big", oneJob("big", 2, 4));
      await pack.waits("big", /cpu/);
      await sleep(2000);
      await pack.submit("small", oneJob("small", 1, 1));
      await pack.waits("small", /room is kept for default\/big/);
      await pack.remove("holder");
      await pack.runs("big");
    });
  });
});
