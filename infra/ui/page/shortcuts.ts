import { useLayoutEffect } from "preact/hooks";

/** Single keys, which do nothing while text is being typed. */
export function useShortcuts(actions: Record<string, () => void>): void {
  useLayoutEffect(() => {
    const onKey = (event: KeyboardEvent): void => {
      const isTaken = event.ctrlKey || event.metaKey || event.altKey || event.target instanceof HTMLInputElement;
      if (isTaken || !Object.hasOwn(actions, event.key)) return;
      event.preventDefault();
      actions[event.key]?.();
    };
    addEventListener("keydown", onKey);
    return () => removeEventListener("keydown", onKey);
  });
}

/** Moves to the next or previous link that is marked `data-row`. Rows that are choices are also chosen. */
export function stepThroughRows(step: 1 | -1): void {
  const rows = [...document.querySelectorAll<HTMLElement>("[data-row]")];
  const focused = rows.findIndex((row) => row === document.activeElement);
  const at = focused >= 0 ? focused : rows.findIndex((row) => row.ariaCurrent === "true");
  const next = rows[at < 0 ? 0 : at + step];
  next?.focus();
  if (next?.dataset.row === "choice") next.click();
}
