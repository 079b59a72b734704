import { run } from "./run.ts";

/** Builds the Dockerfile in `context`, with no daemon. */
export async function buildImage(context: string, image: string, buildArgs: Record<string, string> = {}) {
  const args = Object.entries(buildArgs).map(([name, value]) => `--build-arg=${name}=${value}`);
  await run("buildah", ["build", "--quiet", "--isolation=chroot", `--tag=${image}`, ...args, context]);
}

export async function pushImage(image: string) {
  await run("buildah", ["push", "--quiet", image]);
}
