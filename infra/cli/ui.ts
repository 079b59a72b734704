import { aborted } from "../loops/waiting.ts";
import { serveUi } from "../ui/server.ts";
import { natsUrl } from "./environment.ts";
import { stopSignal } from "./terminal.ts";

export interface UiFlags {
  port?: number;
  address: string;
  allowHost?: string[];
}

export async function ui({ port = 0, address, allowHost: hosts }: UiFlags): Promise<void> {
  const stop = stopSignal();
  const token = process.env.WATCHBILL_UI_TOKEN?.trim();
  if (token !== undefined && !/^[!-~]{16,}$/.test(token)) {
    throw new Error("WATCHBILL_UI_TOKEN must be at least 16 ASCII characters, without spaces");
  }
  // Node would take an empty address for all of them.
  if (!address) throw new Error("--address must not be empty");
  const page = await serveUi({ natsUrl: natsUrl(), address, port, hosts, token });
  // A token that was supplied is meant to last, and this line may end up in a log.
  console.log(token ? `${page.origin}/#token=<WATCHBILL_UI_TOKEN>` : page.link);
  await aborted(stop.signal);
  await page.close();
}
