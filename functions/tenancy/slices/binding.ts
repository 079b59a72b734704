import type { Slice, SliceClaim } from "../kinds.ts";

export function isFor({ metadata }: SliceClaim, slice: Slice): boolean {
  return slice.spec.claimref?.uid === metadata.uid;
}

/** Names one binding of a slice. To be bound again, even to the same claim, it needs a new generation. */
export function bindingOf({ metadata }: Slice): string {
  return `${metadata.uid}/${metadata.generation}`;
}

/** Whether the claim has given the slice up, since it cannot afford it. */
export function hasReleased({ status }: SliceClaim, slice: Slice): boolean {
  return status?.released === bindingOf(slice);
}
