import { Console } from "node:console";
import { readBlueprint, type BlueprintFlags } from "../deploy/blueprint.ts";
import { withCluster } from "../deploy/cluster/cluster.ts";
import { deploy, type DeployOptions } from "../deploy/deploy.ts";
import { alertGroup } from "../deploy/manifests/alerts.ts";
import { inApplyOrder, PLATFORM, type Rendered } from "../deploy/manifests/objects.ts";
import { PLATFORM_ROLES, platformPart } from "../deploy/manifests/platform.ts";
import { servicePart } from "../deploy/manifests/service.ts";
import { stackFile } from "../deploy/providers/openfaas.ts";
import { remove, type RemoveOptions } from "../deploy/remove.ts";
import { PLATFORM_USERS } from "../deploy/rights/nats-users.ts";
import { readProject } from "../project/project.ts";
import { endWithOutput, jsonText, printable } from "./terminal.ts";
import { yamlOf } from "./yaml-text.ts";

export interface RenderFlags extends BlueprintFlags {
  only?: "platform" | "service" | "stack" | "alerts" | "nats-users";
  output: "yaml" | "json";
}

type Flags<Options> = Omit<Options, "report" | "timeoutMs"> & { timeout: number };
export type DeployFlags = BlueprintFlags & Flags<DeployOptions>;
export type RemoveFlags = Flags<RemoveOptions> & { config: string; service?: string };

const report = (line: string): void => console.log(printable(line));

export async function render(flags: RenderFlags): Promise<void> {
  const { only, output } = flags;
  endWithOutput();
  // What a function prints while it is imported must not end up among the manifests.
  globalThis.console = new Console(process.stderr);
  const blueprint = await readBlueprint(flags);
  const { service, settings } = blueprint;
  const own = servicePart(blueprint);
  const print = (value: object): void => void process.stdout.write(output === "json" ? jsonText(value) : yamlOf(value));

  if (only === "alerts") {
    return print({ groups: [alertGroup(PLATFORM, PLATFORM_ROLES), alertGroup(service, own.record.roles)] });
  }
  if (only === "nats-users") return print([...Object.values(PLATFORM_USERS), ...own.users]);
  if (only === "stack") {
    if (settings.name !== "openfaas") throw new Error("only the openfaas provider has a stack");
    return print(stackFile(own.stack));
  }
  const items: Rendered[] = inApplyOrder([
    ...(only === "service" ? [] : platformPart(service, settings).objects),
    ...(only === "platform" ? [] : own.objects),
  ]);
  if (output === "json") print({ apiVersion: "v1", kind: "List", items });
  else process.stdout.write(items.map((item) => `---\n${yamlOf(item)}`).join(""));
  if (only !== "platform" && own.stack.length > 0 && !settings.openfaas?.operator) {
    console.error('The functions are not among these objects: "watchbill render --only stack" prints their stack.yml.');
  }
}

export async function deployProject(flags: DeployFlags): Promise<void> {
  const blueprint = await readBlueprint(flags);
  await withCluster((cluster) => deploy(cluster, blueprint, { ...flags, timeoutMs: flags.timeout, report }));
}

export async function removeProject(flags: RemoveFlags): Promise<void> {
  const service = flags.service ?? (await readProject(flags.config)).name;
  // It becomes part of a label selector.
  if (service === PLATFORM || !/^[a-z0-9][a-z0-9-]*$/.test(service))
    throw new Error(`"${service}" is no service's name`);
  await withCluster((cluster) => remove(cluster, service, { ...flags, timeoutMs: flags.timeout, report }));
}
