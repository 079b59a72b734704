import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import { startControlPlane } from "../../../../infra/local/control-plane.ts";
import type { StartingGroup } from "../../../../infra/local/server-group.ts";
import type { ServerSpec } from "../../../../infra/local/server.ts";
import { AUDIT_POLICY } from "../checker/audit-log.ts";
import { portOf, type Link } from "./link.ts";
import type { Site } from "./site.ts";

const ETCD_FLAG = "--etcd-servers=";

/** An API server that keeps an audit log, and reaches etcd through a link. */
export async function startKubernetes(site: Site, group: StartingGroup, etcdProgram: string, apiServerProgram: string) {
  const [policyFile, auditFile] = [join(site.directory, "audit-policy.json"), join(site.directory, "audit.log")];
  await writeFile(policyFile, JSON.stringify(AUDIT_POLICY));

  let toEtcd: Link | undefined;
  // A second flag would add a server, and not replace the first.
  async function start(spec: ServerSpec) {
    const flag = spec.args.find((arg) => arg.startsWith(ETCD_FLAG));
    if (!flag) return group.start(spec);
    toEtcd = await site.link(portOf(flag.slice(ETCD_FLAG.length)));
    return group.start({
      ...spec,
      args: spec.args.with(spec.args.indexOf(flag), `${ETCD_FLAG}http://${toEtcd.address}`),
    });
  }
  const plane = await startControlPlane(
    { ...group, start },
    {
      etcdProgram,
      apiServerProgram,
      controllerManagerProgram: undefined,
      controllerManagerArgs: [],
      apiServerArgs: [
        `--audit-policy-file=${policyFile}`,
        `--audit-log-path=${auditFile}`,
        "--audit-log-maxsize=100000",
      ],
    },
  );
  return { ...plane, auditFile, toEtcd: toEtcd! };
}
