import { isAllowEntry } from "watchbill";
import { z } from "zod";

const hostAndPort = z
  .string()
  .regex(/^([\w.-]+|\[[\da-f:]+\]):\d{1,5}$/i, "expected HOST:PORT, such as 127.0.0.1:9200");

/** What all three parts take. A part adds its own with `settings.extend`. */
export const settings = z.object({
  opniImage: z.string().min(1).default("rancher/opni:v0.8.0-rc1"),
  allowedHosts: z
    .array(z.string().refine(isAllowEntry, 'expected a host name, "*.suffix", an address or a CIDR range'))
    .default([]),
  recheckSeconds: z.number().positive().default(60),
  serviceAddresses: z
    .record(z.string().regex(/^(\*|(\*|[a-z0-9-]+\.[a-z0-9-]+):\d+)$/), hostAndPort, {
      error: 'expected keys such as "NAME.NAMESPACE:PORT", "*:PORT" or "*"',
    })
    .default({}),
});

export type Settings = z.infer<typeof settings>;
