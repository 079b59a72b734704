import { hostname } from "node:os";
import { Member } from "../leases/member.ts";
import { supervise } from "../loops/supervise.ts";
import { pause } from "../loops/waiting.ts";
import type { Bus } from "../nats/bus.ts";
import { openPlatform } from "../nats/layout.ts";
import type { Stream } from "../nats/stream.ts";
import { token } from "../nats/subjects.ts";
import type { Telemetry } from "../telemetry/telemetry.ts";

const ANNOUNCE_EVERY_MS = 2000;

/**
 * Notes in NATS that this process serves a service's admission functions, if it has any, so that `watchbill status`
 * knows whose heartbeat to look for. The note outlives the process. A newcomer clears all, and the living write theirs again.
 */
export async function announcePresence(bus: Bus, service: string, serves: boolean, signal: AbortSignal): Promise<void> {
  // A heartbeat's id starts with this.
  const key = `webhook.${service}.${token(hostname()).slice(0, 48)}-${process.pid}-`;
  let control: Stream | undefined;
  for (let cleared = false; !signal.aborted; await pause(ANNOUNCE_EVERY_MS, signal)) {
    try {
      control ??= (await openPlatform(bus, "create")).control;
      if (!cleared) await removeAll(control, `webhook.${service}.*`, signal);
      cleared = true;
      if (!serves) return;
      if (!(await control.get(key))) await control.put(key, {});
    } catch {
      // The heartbeat reports trouble with NATS.
    }
  }
}

/** One by one, since the right to purge cannot be limited to some of a stream's keys. */
export async function removeAll(stream: Stream, filter: string, signal: AbortSignal): Promise<void> {
  for await (const batch of stream.scan(filter, signal, { headersOnly: true })) {
    for (const { sequence } of batch) await stream.remove(sequence);
  }
}

/** The heartbeat of a process that has no other role to keep one for. */
export async function keepHeartbeat(bus: Bus, telemetry: Telemetry, signal: AbortSignal): Promise<void> {
  await supervise("heartbeat", telemetry, signal, async (working, failing) => {
    const member = new Member((await openPlatform(bus, "create")).control, telemetry.health);
    await member.live(signal, (problem) => (problem ? failing(problem.message) : working()));
    await member.leave();
  });
}

/** For each service with admission functions, those of the live replicas that serve them. */
export async function readPresence(
  control: Stream,
  alive: string[],
  signal: AbortSignal,
): Promise<Map<string, string[]>> {
  const services = new Map<string, string[]>();
  for (const key of (await control.entries("webhook.>", signal)).keys()) {
    const [, service = "", prefix = ""] = key.split(".");
    services.set(service, [...(services.get(service) ?? []), ...alive.filter((id) => id.startsWith(prefix))]);
  }
  return services;
}
