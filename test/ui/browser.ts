import { chromium } from "playwright-core";
import which from "which";

/** Starts the Chromium on PATH, without its own traffic to the outside. */
export async function launchBrowser() {
  const executablePath = await which("chromium").catch(() => {
    throw new Error('the page\'s tests need "chromium" on PATH; on Debian, "apt-get install chromium"');
  });
  const quiet = ["gpu", "quic", "background-networking", "component-update", "sync"].map((name) => `--disable-${name}`);
  return chromium.launch({ executablePath, args: ["--no-first-run", ...quiet] });
}
