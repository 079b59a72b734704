let last = 0;

/** Never the same twice, so that what is seen in one millisecond keeps its order. */
export function nowInMicros(): number {
  return (last = Math.max(Date.now() * 1000, last + 1));
}

/** Kubernetes' MicroTime: RFC 3339 with six decimals. */
export function microTime(micros = nowInMicros()): string {
  return new Date(Math.floor(micros / 1000)).toISOString().replace("Z", `${String(micros % 1000).padStart(3, "0")}Z`);
}

export function fromMicroTime(text = ""): number | undefined {
  return Date.parse(text) * 1000 + Number(/\.\d{3}(\d{3})/.exec(text)?.[1] ?? 0) || undefined;
}

export function earliest(...times: (number | undefined)[]): number | undefined {
  const time = Math.min(...times.map((each) => each ?? Infinity));
  return time < Infinity ? time : undefined;
}
