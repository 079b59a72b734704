import { cp, mkdir, realpath, symlink, writeFile } from "node:fs/promises";
import { basename, dirname, join } from "node:path";
import which from "which";
import { buildImage, pushImage } from "../images.ts";
import { run } from "../run.ts";
import type { NodePrograms } from "./programs.ts";
import { REGISTRY } from "./registry.ts";

/** The node reaches no public registry, so these take the place of public images. */
export const STAND_INS = { pause: `${REGISTRY}/pause:1`, node: `${REGISTRY}/node:24`, nats: `${REGISTRY}/nats:1` };

export async function buildStandIns(directory: string, programs: NodePrograms) {
  const busybox = await which("busybox");

  async function build(image: string, files: string[], entrypoint: string[]) {
    const context = join(directory, "stand-ins", basename(image).replace(":", "-"));
    const root = join(context, "root");
    for (const folder of ["bin", "etc", "tmp"]) await mkdir(join(root, folder), { recursive: true });
    await writeFile(join(root, "etc/passwd"), "root:x:0:0::/root:/bin/sh\nnode:x:1000:1000::/tmp:/bin/sh\n");
    await writeFile(join(root, "etc/group"), "root:x:0:\nnode:x:1000:\n");
    for (const program of [busybox, ...files]) await addProgram(root, program);
    for (const applet of ["sh", "cat", "id", "sleep", "touch"]) await symlink("busybox", join(root, "bin", applet));
    await writeFile(
      join(context, "Dockerfile"),
      `FROM scratch\nCOPY root /\nENTRYPOINT ${JSON.stringify(entrypoint)}\n`,
    );
    await buildImage(context, image);
    await pushImage(image);
  }

  await build(STAND_INS.pause, [], ["sleep", "infinity"]);
  await build(STAND_INS.nats, [programs["nats-server"]], ["nats-server"]);
  await build(STAND_INS.node, [programs.node], []);
}

/** Puts a program in /bin, and its libraries where any loader looks. */
async function addProgram(root: string, program: string) {
  await cp(await realpath(program), join(root, "bin", basename(program)));
  // ldd fails on a static program.
  const libraries = await run("ldd", [program]).catch(() => "");
  for (const [, arrow, path] of libraries.matchAll(/(=> )?(\/\S+) \(0x/g)) {
    const folder = arrow ? "lib" : dirname(path!);
    await cp(await realpath(path!), join(root, folder, basename(path!)));
  }
}
