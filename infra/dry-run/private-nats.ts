import { randomBytes } from "node:crypto";
import { mkdtemp, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { startNatsServer } from "../local/nats.ts";
import { ensurePrograms } from "../local/programs.ts";
import { startGroup, type GroupOptions } from "../local/server-group.ts";
import { Bus } from "../nats/bus.ts";

/** Lends a connection to a new nats-server, and then removes it with its files. It holds a real cluster's objects, so it asks for a token. */
export async function withPrivateNats(
  options: Omit<GroupOptions, "directory">,
  use: (bus: Bus) => Promise<void>,
): Promise<void> {
  const directory = await mkdtemp(join(tmpdir(), "watchbill-dry-run-"));
  const token = randomBytes(24).toString("hex");
  try {
    const started = await startGroup({ ...options, directory }, async (group) => {
      const programs = await ensurePrograms(["nats-server"], { signal: group.signal });
      // Other users can read a command line.
      const config = join(directory, "nats.conf");
      await writeFile(config, `authorization { token: "${token}" }\n`);
      return { nats: await startNatsServer(group, programs["nats-server"], "nats", [`--config=${config}`]) };
    });
    try {
      const bus = await Bus.connect(started.nats.url, { user: token });
      await use(bus).finally(() => bus.close());
    } finally {
      await started.nats.kill();
      await started.stop();
    }
  } finally {
    await rm(directory, { recursive: true, force: true });
  }
}
