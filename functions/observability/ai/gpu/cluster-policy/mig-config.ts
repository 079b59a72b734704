import { toYaml } from "../../../yaml.ts";

export const DEFAULT_MIG_CONFIG = "default-mig-parted-config";

/** For each size of card, how many of each profile fit, smallest first. */
const CARDS: { ids: string[]; fit: Record<string, number> }[] = [
  { ids: ["0x20B010DE", "0x20B110DE", "0x20F110DE"], fit: { "1g.5gb": 7, "2g.10gb": 3, "3g.20gb": 2, "7g.40gb": 1 } },
  { ids: ["0x20B210DE", "0x20B510DE"], fit: { "1g.10gb": 7, "2g.20gb": 3, "3g.40gb": 2, "7g.80gb": 1 } },
  { ids: ["0x20B710DE"], fit: { "1g.6gb": 4, "2g.12gb": 2, "4g.24gb": 1 } },
  { ids: ["0x20B610DE"], fit: { "1g.12gb": 7, "2g.24gb": 3, "3g.48gb": 2, "7g.96gb": 1 } },
];

export function defaultMigConfig(): string {
  const split = (devices: object): object => ({ devices: "all", "mig-enabled": true, "mig-devices": devices });
  const uniform = CARDS.flatMap(({ fit }) => Object.entries(fit)).map(([profile, count]): [string, object] => [
    `all-${profile}`,
    [split({ [profile]: count })],
  ]);
  const balanced = CARDS.map(({ ids, fit }) => {
    // Two of the smallest, and one of each other that leaves room for more.
    const partial = Object.entries(fit).filter(([, count]) => count > 1);
    return { "device-filter": ids, ...split(Object.fromEntries(partial.map(([name], at) => [name, at ? 1 : 2]))) };
  });
  const disabled = [{ devices: "all", "mig-enabled": false }];
  const configs = { "all-disabled": disabled, ...Object.fromEntries(uniform), "all-balanced": balanced };
  return toYaml({ version: "v1", "mig-configs": configs });
}
