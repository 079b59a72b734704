import {
  isApiError,
  KindUnavailableError,
  nativeOwnership,
  TerminalError,
  type Context,
  type Desired,
  type Kind,
  type KubeObject,
} from "watchbill";
import { BadWorkloadError } from "../items.ts";

/** Refusals that would be the same next time. */
const PERMANENT = [400, 403, 404, 405, 413, 415, 422];

export function isControlledBy(object: KubeObject | undefined, owner: KubeObject): object is KubeObject {
  return !!object && nativeOwnership.getController(object)?.uid === owner.metadata.uid;
}

/**
 * Creates an object, or gives the one that has its name. A refusal that retrying cannot cure is a BadWorkloadError.
 * With `discreet`, that does not repeat what the API server said, which may quote the object.
 */
export async function createOrFind(
  ctx: Context,
  kind: Kind,
  desired: Desired<KubeObject>,
  { title, discreet = false }: { title: string; discreet?: boolean },
): Promise<{ found?: KubeObject }> {
  try {
    // MCAD let unknown fields pass, so manifests that were written for it have them.
    await ctx.create(kind, desired, { strict: false });
    return {};
  } catch (error) {
    if (isApiError(error, 409) && error.reason === "AlreadyExists") {
      const found = await ctx.get(kind, desired.metadata, { live: true });
      if (found) return { found };
    } else if (isApiError(error, ...PERMANENT)) {
      throw new BadWorkloadError(
        `${title}: ${discreet ? `the API server refused it (${error.code} ${error.reason})` : error.message}`,
      );
    } else if (
      error instanceof TerminalError ||
      (error instanceof KindUnavailableError && !kind.cluster && !(await ctx.discover(kind)))
    ) {
      throw new BadWorkloadError(`${title}: ${error.message}`);
    }
    throw error;
  }
}

export function nameTaken(title: string): BadWorkloadError {
  return new BadWorkloadError(`${title}: an object of that name exists, and belongs to something else`);
}
