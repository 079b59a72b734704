export type Callable = (...args: unknown[]) => unknown;

/**
 * Makes `Date` tell the time that `now` gives, or the real one where that is undefined. `callee` is the function that
 * was asked, for finding its caller. Returns a function that puts the real `Date` back.
 */
export function replaceDate(now: (callee: Callable) => number | undefined): () => void {
  const RealDate = Date;
  const realNow = Date.now;
  const time = (callee: Callable): number => now(callee) ?? realNow();
  const dateNow = (): number => time(dateNow);
  const apply = (): string => new RealDate(time(apply)).toString();
  const construct = (_: unknown, args: unknown[], target: Callable): object =>
    Reflect.construct(RealDate, args.length > 0 ? args : [time(construct as Callable)], target) as object;
  RealDate.now = dateNow;
  globalThis.Date = RealDate.prototype.constructor = new Proxy<DateConstructor>(RealDate, { apply, construct });
  return () => {
    RealDate.now = realNow;
    globalThis.Date = RealDate.prototype.constructor = RealDate;
  };
}

/** A time as Kubernetes writes it, in whole seconds. */
export function timestamp(timeMs = Date.now()): string {
  return new Date(timeMs).toISOString().replace(/\.\d+/, "");
}
