import { readFile } from "node:fs/promises";
import { parse } from "yaml";
import type { Order } from "../deploy/provision/order.ts";
import { provision } from "../deploy/provision/provision.ts";
import { sweep, type ServiceRole } from "../deploy/provision/sweep.ts";
import { openApi } from "../kube/open.ts";
import { Bus } from "../nats/bus.ts";
import { natsUrl } from "./environment.ts";

export async function provisionFrom(file: string): Promise<void> {
  const order = parse(await readFile(file, "utf8"), { version: "1.1" }) as Order;
  const api = await openApi(process.env.KUBECONFIG);
  await provision(api, order, console.log).finally(() => api.close());
}

export async function sweepService(service: string, roles: ServiceRole[]): Promise<void> {
  const bus = await Bus.connect(natsUrl());
  await sweep(bus, service, roles).finally(() => bus.close());
}
