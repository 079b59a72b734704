import type { Remotes } from "./calls/remotes.ts";
import { cronOf, type Cron } from "./dispatcher/cron.ts";
import { cachedUses, declare, useOf, type Declared, type KindUse } from "./host/declarations.ts";
import type { ApiClient } from "./kube/client.ts";
import type { Member } from "./leases/member.ts";
import { supervise } from "./loops/supervise.ts";
import { pause } from "./loops/waiting.ts";
import { openService, type Platform, type ServiceStreams } from "./nats/layout.ts";
import { digest, watchId } from "./nats/subjects.ts";
import type { Service } from "./project/service.ts";
import { Directory } from "./state/directory.ts";
import { register, registrationKey, type Registration } from "./state/registry.ts";
import { Store } from "./state/store.ts";
import type { Telemetry } from "./telemetry/telemetry.ts";

const REGISTER_EVERY_MS = 5000;

/** One stretch of a process's life, under one heartbeat and on one set of streams. Losing either ends it. */
export interface Session {
  api: ApiClient;
  platform: Platform;
  member: Member;
  telemetry: Telemetry;
  remotes?: Remotes;
}

export interface ServiceSession extends Session, ServiceStreams {
  service: Service;
  /** Of all its functions together. */
  version: string;
  functions: Declared[];
  /** The schedules, by function. */
  crons: ReadonlyMap<string, Cron | undefined>;
  store: Store;
  directory: Directory;
}

export async function openServiceSession(session: Session, service: Service): Promise<ServiceSession> {
  const { platform, api } = session;
  const store = new Store(platform.state, () => Promise.resolve(api));
  const functions = service.functions.map((fn) =>
    declare(service, fn, (id) => !!directory.checkpoint(id)?.resource?.namespaced),
  );
  const uses = new Map<string, Pick<KindUse, "kind"> & Partial<KindUse>>();
  for (const use of functions.flatMap(cachedUses))
    if (!use.optional || !uses.has(use.watchId)) uses.set(use.watchId, use);
  for (const kind of service.sinks.flatMap(({ definition }) => definition.for)) uses.set(watchId(kind), { kind });
  const directory: Directory = new Directory(store, platform.control, uses);
  const version = digest(JSON.stringify([...functions, ...service.sinks].map((fn) => [fn.name, fn.version])));
  const crons = new Map<string, Cron | undefined>();
  for (const { name, definition } of functions) crons.set(name, await cronOf(definition));
  const streams = await openService(platform.state.bus, "create", service.name);
  return { ...session, ...streams, service, version, functions, crons, store, directory };
}

/** Tells the bridge which kinds the service needs, and follows how their watches are doing. */
export async function stayRegistered(session: ServiceSession, stop: AbortSignal, signal: AbortSignal): Promise<void> {
  const { service, version, functions, platform, telemetry, directory } = session;
  const kinds = new Map(functions.flatMap(cachedUses).map(({ kind }) => [JSON.stringify(kind), kind]));
  const secrets = functions
    .flatMap((fn) => [...fn.uses.values()])
    .flatMap(({ cached, kind }) => (!cached && kind.secret.length > 0 ? kind : []));
  for (const { definition } of service.sinks) {
    for (const kind of definition.for) kinds.set(JSON.stringify(kind), kind);
    secrets.push(...definition.reads.filter(({ secret }) => secret.length > 0));
  }
  const registration: Registration = {
    kinds: [...kinds.values()],
    secrets,
    functions: functions.map(({ name }) => name),
    reconcilers: functions.map((fn) => ({
      name: fn.name,
      watch: fn.definition.for && useOf(fn, fn.definition.for).watchId,
      selector: fn.definition.for && fn.definition.selector,
      schedule: session.crons.get(fn.name)?.text,
    })),
    admission: service.admission.map(({ name }) => name),
    namespaces: service.namespaces,
    sinks: service.sinks.map(({ name, definition }) => ({ name, watches: definition.for.map(watchId) })),
  };
  await Promise.all([
    supervise("registry", telemetry, signal, async (working) => {
      for (; !signal.aborted; await pause(REGISTER_EVERY_MS, signal)) {
        // A replica that is still finishing its work must not bring back what its successor has withdrawn.
        if (!stop.aborted) await register(platform.control, registrationKey(service.name, version), registration);
        working();
      }
    }),
    supervise("directory", telemetry, signal, (working) => directory.follow(telemetry.health, signal, working)),
  ]);
}
