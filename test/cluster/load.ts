import { setTimeout as sleep } from "node:timers/promises";
import { expect } from "vitest";
import { ConfigMap } from "../../shared/index.ts";
import { connectKube, Widget, type Kube } from "../support/kube.ts";
import { target } from "./target.ts";
import { SHOP } from "./widgets.ts";

const WRITE_EVERY_MS = 200;

/** The Widgets whose ConfigMap or status is behind their spec, or was written by another release. */
async function behind(kube: Kube, release: string | undefined) {
  const written = new Map((await kube.list(ConfigMap, SHOP)).map(({ metadata, data }) => [metadata.name, data]));
  return (await kube.list(Widget, SHOP))
    .filter(({ metadata, spec, status }) => {
      const data = written.get(metadata.name);
      const isCurrent = data?.message === spec.message && status?.observedGeneration === metadata.generation;
      return !isCurrent || (release !== undefined && data?.release !== release);
    })
    .map(({ metadata }) => metadata.name);
}

export async function allReconciled(release?: string) {
  const kube = await connectKube(target.kubeconfig);
  try {
    await expect.poll(() => behind(kube, release)).toEqual([]);
  } finally {
    await kube.close();
  }
}

/**
 * Writes Widgets from before `disturb` until after it, and gives the writes that were refused. Each Widget is made,
 * changed once and then left alone, so no later change can hide a wake-up that was lost.
 */
export async function underLoad(prefix: string, disturb: () => Promise<unknown>) {
  const kube = await connectKube(target.kubeconfig);
  const refused: string[] = [];
  let made = 0;
  let isOver = false;
  async function write() {
    for (; !isOver; made++) {
      const key = { namespace: SHOP, name: `${prefix}-${made}` };
      try {
        await kube.create(Widget, key, { spec: { message: "made" } });
        await sleep(WRITE_EVERY_MS);
        await kube.patch(Widget, key, { spec: { message: "changed" } });
      } catch (error) {
        refused.push((error as Error).message);
      }
      await sleep(WRITE_EVERY_MS);
    }
  }
  const writing = write();
  async function moreWrites() {
    const accepted = () => made - refused.length;
    await expect.poll(accepted).toBeGreaterThan(accepted() + 8);
  }
  try {
    await moreWrites();
    await disturb();
    await moreWrites();
  } finally {
    isOver = true;
    await writing;
    await kube.close();
  }
  return refused;
}
