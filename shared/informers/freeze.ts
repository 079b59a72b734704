/** Freezes a JSON value in place, all the way down. It may be deeper than the stack. */
export function deepFreeze<T>(value: T): T {
  const waiting: unknown[] = [value];
  while (waiting.length > 0) {
    const next = waiting.pop();
    if (typeof next !== "object" || next === null) continue;
    for (const child of Object.values(Object.freeze(next))) if (typeof child === "object") waiting.push(child);
  }
  return value;
}
