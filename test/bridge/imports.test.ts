import { execFileSync } from "node:child_process";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { expect, test } from "vitest";
import { packageRoot } from "../../infra/project/own-package.ts";

/** The files of the Kubernetes client that importing these built modules loads. */
function clientFilesLoadedBy(...modules: string[]) {
  const script = `
    import { Session } from "node:inspector";
    for (const url of process.argv.slice(1)) await import(url);
    const session = new Session();
    session.connect();
    session.on("Debugger.scriptParsed", ({ params }) => params.url.includes("client-node/dist/") && console.log(params.url));
    session.post("Debugger.enable");
  `;
  const urls = modules.map((module) => pathToFileURL(join(packageRoot, "dist", module)).href);
  const output = execFileSync(process.execPath, ["--input-type=module", "--eval", script, ...urls], {
    encoding: "utf8",
  });
  return [...output.matchAll(/client-node\/dist\/(.+)/g)].map(([, file]) => file).sort();
}

test("the runtime loads two small files of the Kubernetes client, and not its generated API", () => {
  expect(clientFilesLoadedBy("infra/cli/run.js")).toEqual(["config_types.js", "exec_auth.js"]);
});

test("the public API and connect load none of the Kubernetes client", () => {
  expect(clientFilesLoadedBy("shared/index.js", "infra/connect.js")).toEqual([]);
});
