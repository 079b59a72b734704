import { runAudit } from "./audit/audit.ts";
import { runBridge, type BridgeOptions } from "./bridge/bridge.ts";
import type { Remotes } from "./calls/remotes.ts";
import { Dispatcher, type DispatcherOptions } from "./dispatcher/dispatcher.ts";
import type { ApiClient } from "./kube/client.ts";
import { Member } from "./leases/member.ts";
import { share, type Lease } from "./leases/share.ts";
import { supervise } from "./loops/supervise.ts";
import { createController, onAbort, together } from "./loops/waiting.ts";
import type { Bus } from "./nats/bus.ts";
import { FormatError, guardStreams, openPlatform, type Retention } from "./nats/layout.ts";
import type { Service } from "./project/service.ts";
import type { Role } from "./roles.ts";
import { openServiceSession, stayRegistered } from "./session.ts";
import { runSinks } from "./sinks/sinks.ts";
import type { Telemetry } from "./telemetry/telemetry.ts";

export interface RuntimeOptions extends BridgeOptions, DispatcherOptions {
  bus: Bus;
  api: ApiClient;
  telemetry: Telemetry;
  roles: readonly Role[];
  /** What the dispatcher runs. */
  service?: Service;
  /** Those of its functions that run elsewhere. */
  remotes?: Remotes;
  history?: Retention;
}

/** Plays the given roles until `stop` aborts, and then hands them over. It rejects only for what waiting cannot cure. */
export async function runRuntime(options: RuntimeOptions, stop: AbortSignal): Promise<void> {
  let fatal: Error | undefined;
  await supervise("session", options.telemetry, stop, async (working) => {
    try {
      await runSession(options, stop, working);
    } catch (error) {
      if (options.bus.closed) fatal = new Error("NATS has closed the connection for good; check its credentials");
      else if (error instanceof FormatError) fatal = error;
      else throw error;
    }
  });
  if (fatal) throw fatal;
}

async function runSession(options: RuntimeOptions, stop: AbortSignal, working: () => void): Promise<void> {
  const { bus, api, telemetry, roles, service, remotes, history = {} } = options;
  const platform = await openPlatform(bus, "create");
  const member = new Member(platform.control, telemetry.health);
  const session = { api, platform, member, telemetry, remotes };
  const hasWork = service && service.functions.length + service.sinks.length > 0;
  const own = roles.includes("dispatcher") && hasWork ? await openServiceSession(session, service) : undefined;
  const streams = [platform.state, platform.events, platform.control, ...(own ? [own.work, own.records] : [])];

  const peers = { control: platform.control, member, telemetry };
  async function play(): Promise<unknown> {
    const dispatching = own && new Dispatcher(own, options).run(stop);
    // Runs that are finishing can write only while a bridge vouches for them, and there may be no other.
    const bridgeStop = createController();
    const endBridge = (): void => bridgeStop.abort();
    const cancel = onAbort(stop, () => void (dispatching?.then(endBridge, endBridge) ?? endBridge()));
    const bridge = { name: "bridge", slots: 1, hold: ({ ending }: Lease) => runBridge(session, options, ending) };
    const audit = { name: "audit", slots: 1, hold: ({ ending }: Lease) => runAudit(session, history, ending) };
    return Promise.all([
      roles.includes("bridge") && share(bridge, peers, bridgeStop.signal),
      roles.includes("audit") && share(audit, peers, stop),
      dispatching,
      own && runSinks(own, stop),
    ]).finally(cancel);
  }

  // The heartbeat outlives `stop`, since the roles need their leases in order to hand over.
  const over = new AbortController();
  const heartbeat = telemetry.health.register("heartbeat");
  const unlink = onAbort(stop, () => telemetry.health.register("running").fail("stopping"));
  try {
    await together(over.signal, [
      (signal) => member.live(signal, (problem) => (problem ? heartbeat.fail(problem.message) : heartbeat.pass())),
      (signal) => guardStreams(streams, signal),
      async (signal) => own && stayRegistered(own, stop, signal),
      async () => {
        const playing = play();
        working();
        await playing;
        over.abort();
      },
    ]);
  } finally {
    unlink();
    heartbeat.remove();
    // Otherwise the heartbeat simply expires.
    await member.leave().catch(() => {});
  }
}
