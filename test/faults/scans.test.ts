import { expect, onTestFinished, test, vi } from "vitest";
import { startLocalNats } from "../../infra/local/cluster.ts";
import { pause } from "../../infra/loops/waiting.ts";
import { openPlatform } from "../../infra/nats/layout.ts";
import { projectFolder } from "../support/project-folder.ts";
import { withBus } from "../support/streams.ts";

test("a scan ends although a key is overwritten all the time, as a heartbeat is", async () => {
  const nats = await startLocalNats({ directory: projectFolder({}) });
  onTestFinished(() => nats.stop());
  await withBus(nats.natsUrl, async (bus) => {
    const { control } = await openPlatform(bus, "create");
    await control.put("member.a", 0);
    let beating = true;
    const beats = (async () => {
      for (; beating; await pause(5)) await control.put("member.a", 1);
    })();
    try {
      for (let scan = 0; scan < 200; scan++) {
        expect((await control.entries("member.*", AbortSignal.timeout(10_000))).size).toBe(1);
      }
    } finally {
      beating = false;
      await beats;
    }
  });
});

test("a read fails, and does not hang, if its node lacks what the leader has", async () => {
  const nats = await startLocalNats({ directory: projectFolder({}) });
  onTestFinished(() => nats.stop());
  await withBus(nats.natsUrl, async (bus) => {
    const { control } = await openPlatform(bus, "create");
    await control.put("registry.a", 0);
    // No healthy server can be made to disagree with itself.
    const stored = (await control.last("registry.*"))!;
    vi.spyOn(control, "last").mockResolvedValue({ ...stored, sequence: stored.sequence + 1 });
    await expect(control.entries("registry.*", AbortSignal.timeout(60_000))).rejects.toThrow("lacks messages");
  });
});

test("a command that reads and then hangs up leaves no reader behind", async () => {
  const nats = await startLocalNats({ directory: projectFolder({}) });
  onTestFinished(() => nats.stop());
  await withBus(nats.natsUrl, async (bus) => {
    const { control } = await openPlatform(bus, "create");
    await control.put("registry.a", 0);
    await control.entries("registry.*", AbortSignal.timeout(10_000));
  });
  const readers = () => withBus(nats.natsUrl, (bus) => bus.api("CONSUMER.NAMES.KV_watchbill"));
  await expect.poll(readers).toMatchObject({ total: 0 });
});
