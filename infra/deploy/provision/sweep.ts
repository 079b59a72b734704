import { JetStreamError, type Bus } from "../../nats/bus.ts";
import { openPlatform } from "../../nats/layout.ts";
import { registrationKey, type Registration } from "../../state/registry.ts";
import { removeAll } from "../../webhook/presence.ts";
import { streamsOf } from "../rights/nats-users.ts";

export const SERVICE_ROLES = ["dispatcher", "webhook"] as const;
export type ServiceRole = (typeof SERVICE_ROLES)[number];

/** Clears what some roles of a service kept in NATS, once their pods have gone. Its history stays. */
export async function sweep(bus: Bus, service: string, roles: readonly ServiceRole[]): Promise<void> {
  const missing = JetStreamError.tolerate(JetStreamError.STREAM_NOT_FOUND);
  const { signal } = new AbortController();
  const control = (await openPlatform(bus, "read").catch(missing))?.control;
  if (!control) return;
  for (const role of roles) {
    // The bridge hears of a registration that is emptied, and not of one that is removed.
    const registered = registrationKey(service, role === "webhook" ? "admission.*" : "*");
    for (const key of (await control.entries(registered, signal)).keys()) {
      await control.put(key, { kinds: [] } satisfies Registration);
    }
    await removeAll(control, role === "webhook" ? `webhook.${service}.*` : `roster.*.${service}`, signal);
    if (role === "webhook") continue;
    for (const [name] of streamsOf(service)) await bus.api(`STREAM.DELETE.${name}`).catch(missing);
  }
}
