import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import { stringify } from "yaml";
import type { StartingGroup } from "../../../infra/local/server-group.ts";
import { NODE_ADDRESS } from "./host.ts";

export const REGISTRY = `${NODE_ADDRESS}:5000`;

/** Starts an image registry. This process's buildah, and its children's, then trusts it and stores images beside it. */
export async function startRegistry(group: StartingGroup, program: string) {
  const path = (name: string) => join(group.directory, name);
  const storage = { filesystem: { rootdirectory: path("registry") } };
  await writeFile(path("registry.yaml"), stringify({ version: "0.1", http: { addr: REGISTRY }, storage }));
  await group.start({
    name: "registry",
    program,
    args: ["serve", path("registry.yaml")],
    isReady: async (signal) => (await fetch(`http://${REGISTRY}/v2/`, { signal })).ok,
    stopWithinMs: 1_000,
  });

  await writeFile(path("registries.conf"), `[[registry]]\nlocation = "${REGISTRY}"\ninsecure = true\n`);
  await writeFile(
    path("storage.conf"),
    `[storage]\ndriver = "overlay"\nrunroot = "/run/buildah"\ngraphroot = ${JSON.stringify(path("buildah"))}\n`,
  );
  process.env.CONTAINERS_REGISTRIES_CONF = path("registries.conf");
  process.env.CONTAINERS_STORAGE_CONF = path("storage.conf");
}
