import { readFile } from "node:fs/promises";
import { parse } from "yaml";
import type { Order } from "../deploy/provision/order.ts";
import { provision } from "../deploy/provision/provision.ts";
import { sweep, type ServiceRole } from "../deploy/provision/sweep.ts";
import { openApi } from "../kube/open.ts";
import { pause } from "../loops/waiting.ts";
import { Bus } from "../nats/bus.ts";
import { natsUrl } from "./environment.ts";

const ADMITTED_WITHIN_MS = 60_000;

export async function provisionFrom(file: string): Promise<void> {
  const order = parse(await readFile(file, "utf8"), { version: "1.1" }) as Order;
  const api = await openApi(process.env.KUBECONFIG);
  await provision(api, order, console.log).finally(() => api.close());
}

export async function sweepService(service: string, roles: ServiceRole[]): Promise<void> {
  const bus = await connectOnceAdmitted(natsUrl());
  await sweep(bus, service, roles).finally(() => bus.close());
}

/** A NetworkPolicy takes a moment to admit a new pod, and each attempt of a Job is a new pod. */
async function connectOnceAdmitted(url: string): Promise<Bus> {
  for (const end = Date.now() + ADMITTED_WITHIN_MS; Date.now() < end; await pause(500)) {
    const bus = await Bus.connect(url).catch(() => undefined);
    if (bus) return bus;
  }
  return Bus.connect(url);
}
