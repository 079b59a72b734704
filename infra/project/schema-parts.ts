import { z } from "zod";

export const DEFAULT_TIMEOUT_SECONDS = 30;
export const DEFAULT_CONCURRENCY = 32;

/** A mapping that refuses unknown keys. The message of that issue is the keys that it knows, for a did-you-mean. */
export function mapping<Shape extends z.ZodRawShape>(shape: Shape): z.ZodObject<Shape, z.core.$strict> {
  const known = Object.keys(shape).join(" ");
  return z.strictObject(shape, {
    error: ({ code }) => (code === "unrecognized_keys" ? known : `a mapping (${known.replaceAll(" ", ", ")})`),
  });
}

export function count(least: number): z.ZodInt {
  return z.int(`a whole number, ${least} or more`).min(least);
}

export function dnsLabel(maxLength: number): z.ZodString {
  return z
    .string(`a name of at most ${maxLength} lower-case letters, digits and inner hyphens`)
    .regex(new RegExp(`^[a-z0-9]([a-z0-9-]{0,${maxLength - 2}}[a-z0-9])?$`));
}

export const serviceName: z.ZodString = dnsLabel(40);
