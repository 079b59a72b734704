import { messageOf } from "../../shared/index.ts";
import { Bus } from "../nats/bus.ts";
import { natsUrl } from "./environment.ts";
import { endWithOutput, printable } from "./terminal.ts";

/** Runs a command on the NATS at NATS_URL. Its errors may quote what the cluster's users wrote. */
export async function withBus(use: (bus: Bus) => Promise<void>): Promise<void> {
  endWithOutput();
  const bus = await Bus.connect(natsUrl());
  try {
    await use(bus);
  } catch (cause) {
    throw new Error(printable(messageOf(cause)), { cause });
  } finally {
    await bus.close();
  }
}
