import { createHash } from "node:crypto";
import { readdir, readFile, rm, mkdtemp } from "node:fs/promises";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { stringify } from "yaml";
import { COMMAND, writeProject } from "../support/replica.ts";
import { buildImage, pushImage } from "./images.ts";
import { describeTrouble } from "./pods.ts";
import { run } from "./run.ts";
import { target } from "./target.ts";

/** The default requests of a few services add up to more than a small node has. */
const SMALL = { requests: { cpu: "10m" } };

export interface Project {
  /** serverless.yml, but for `provider`. */
  config: { service: string; packs?: object; functions?: object; [key: string]: unknown };
  files?: Record<string, string>;
}

export const environment = { ...process.env, KUBECONFIG: target.kubeconfig };

export function watchbill(...args: string[]) {
  return run(process.execPath, [COMMAND, ...args], { env: environment, cwd: tmpdir() });
}

/** Does as a user would: `watchbill build`, build and push the image, `watchbill deploy`. Gives what that printed. */
export async function deploy({ config, files }: Project) {
  const folder = await mkdtemp(join(tmpdir(), "watchbill-project-"));
  try {
    const provider = {
      name: target.provider,
      nats: target.natsImage && { image: target.natsImage },
      resources: { dispatcher: SMALL, webhook: SMALL, bridge: SMALL, audit: SMALL, nats: SMALL },
      functions: Object.fromEntries(
        Object.keys({ ...config.packs, ...config.functions }).map((name) => [name, { resources: SMALL }]),
      ),
    };
    const text = stringify({ ...config, provider }, { aliasDuplicateObjects: false });
    const file = await writeProject(folder, { ...files, "serverless.yml": text });
    const context = join(dirname(file), "build");
    await watchbill("build", `--config=${file}`, `--out=${context}`);

    const image = `${target.repository}:${config.service}-${await digestOf(context)}`;
    await buildImage(context, image, target.baseImage ? { BASE: target.baseImage } : {});
    await pushImage(image);
    return await watchbill("deploy", `--config=${file}`, `--image=${image}`, "--timeout=6m").catch(async (error) => {
      throw new Error(`${error.message}\n${await describeTrouble()}`);
    });
  } finally {
    await rm(folder, { recursive: true });
  }
}

export function remove(service: string, ...flags: string[]) {
  return watchbill("remove", `--service=${service}`, "--timeout=6m", ...flags);
}

/** The same build gets the same tag, and no other does. */
async function digestOf(context: string) {
  const hash = createHash("sha256");
  const names = await readdir(context, { recursive: true });
  for (const name of names.filter((each) => /(\.mjs|Dockerfile)$/.test(each)).sort()) {
    hash.update(await readFile(join(context, name)));
  }
  return hash.digest("hex").slice(0, 12);
}
