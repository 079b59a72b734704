import { existsSync } from "node:fs";
import { delimiter, dirname, join } from "node:path";
import { shellQuote } from "../cli/terminal.ts";
import type { LocalCluster } from "../local/cluster.ts";
import type { Project } from "../project/project.ts";

/** The line to export, a first thing to try, and the link to the page. There is no project while it has a mistake. */
export function banner(
  project: Project | undefined,
  crds: string[],
  { kubeconfig, natsUrl, kubectl }: LocalCluster,
  page: string,
): string {
  const onPath = process.env.PATH?.split(delimiter).includes(dirname(kubectl));
  const path = onPath ? "" : ` PATH=${shellQuote(dirname(kubectl))}:"$PATH"`;
  const folders = !project
    ? []
    : [
        project.directory,
        ...project.functions.flatMap(({ handler }) => (handler ? dirname(handler) : [])),
        ...project.crds.map((entry) => dirname(entry)),
        ...project.packs.map(({ folder }) => folder),
      ];
  const examples = folders.map((folder) => join(folder, "examples")).find((folder) => existsSync(folder));
  // The other terminal may be in any folder, so paths are absolute.
  const tries = examples
    ? ["apply", "get"].map((verb) => `kubectl ${verb} -f ${shellQuote(examples)}`)
    : [`kubectl get ${crds.length > 0 ? crds.slice(0, 3).join(",") : "namespaces"}`];
  return `
${project ? `Watchbill is running ${project.name} on a local cluster` : "The local cluster is running"}. In another terminal:

  export KUBECONFIG=${shellQuote(kubeconfig)} NATS_URL=${natsUrl}${path}
${tries.map((command) => `  ${command}\n`).join("")}
See what happens, and why, at ${page}

Functions reload when you save. Ctrl-C stops everything, and keeps the data.
`;
}
