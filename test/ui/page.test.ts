import { spawn } from "node:child_process";
import { once } from "node:events";
import { request } from "node:http";
import { createInterface } from "node:readline";
import type { Browser } from "playwright-core";
import { afterAll, beforeAll, expect, onTestFinished, test } from "vitest";
import { ConfigMap, reconciler, Secret, TerminalError } from "../../shared/index.ts";
import { anyKind, useWorld } from "../functions/world.ts";
import { COMMAND } from "../support/replica.ts";
import { launchBrowser } from "./browser.ts";

const MARKUP = `<img src="x" onerror="document.title='taken'"><script>document.title='taken'</script>`;
const PASSWORD = "correct-horse-battery";
const Note = anyKind("Note", ["spec.password"]);

const notes = reconciler({
  for: Note,
  owns: [ConfigMap],
  reads: [Secret],
  async reconcile({ metadata: { name }, spec }, ctx) {
    if (spec.fail) throw new TerminalError(spec.fail);
    await ctx.apply(ConfigMap, { metadata: { name }, data: { text: spec.text } });
  },
});
const world = useWorld({ functions: { notes } }, { namespaced: [Note] });

let browser: Browser;
let server: Awaited<ReturnType<typeof startUi>>;

async function startUi() {
  const env = { ...process.env, NATS_URL: world.cluster.natsUrl };
  const child = spawn(process.execPath, [COMMAND, "ui"], { env, stdio: ["ignore", "pipe", "inherit"] });
  const exited = once(child, "exit");
  const [line] = await once(createInterface(child.stdout), "line");
  return { link: new URL(line), stop: () => (child.kill(), exited) };
}

beforeAll(async () => void ([browser, server] = await Promise.all([launchBrowser(), startUi()])));
afterAll(() => Promise.all([browser?.close(), server?.stop()]));

/** A page that fails its test if it breaks the policy, throws, or asks any other server. */
async function open(link = server.link.href) {
  const page = await browser.newPage();
  const trouble: string[] = [];
  page.on("pageerror", (error) => trouble.push(error.message));
  page.on("console", (message) => /Content Security|Trusted/.test(message.text()) && trouble.push(message.text()));
  page.on("request", (asked) => asked.url().startsWith(server.link.origin) || trouble.push(asked.url()));
  onTestFinished(async () => {
    await page.close();
    expect(trouble).toEqual([]);
  });
  await page.goto(link);
  const shows = (name: string) => expect.poll(() => page.getByRole("region", { name }).innerText());
  async function find(text: string, wanted: string) {
    // The object may reach the log only after the first search.
    await expect
      .poll(async () => {
        await page.getByRole("combobox").waitFor();
        await page.keyboard.press("Escape");
        await page.keyboard.press("/");
        await page.keyboard.type(text);
        await page.locator(".results :is(li, .empty:not(.loading))").first().waitFor();
        return page.getByRole("option", { selected: true }).allInnerTexts();
      })
      .toEqual([wanted]);
    await page.keyboard.press("Enter");
  }
  return { page, shows, find };
}

function ask(path: string, headers: Record<string, string> = {}, method = "GET") {
  return new Promise<{ status?: number; policy: unknown }>((resolve, reject) =>
    request(new URL(path, server.link), { headers, method }, (response) =>
      resolve({ status: response.resume().statusCode, policy: response.headers["content-security-policy"] }),
    )
      .on("error", reject)
      .end(),
  );
}

test("data needs the token, a known host name and a GET", async () => {
  expect(server.link.hostname).toBe("127.0.0.1");
  const authorization = `Bearer ${server.link.hash.replace("#token=", "")}`;
  const replies = await Promise.all([
    ask("/api/search", { authorization }),
    ask("/api/search"),
    ask("/api/search", { authorization: `${authorization}x` }),
    ask("/api/search", { authorization, host: "rebound.example.com" }),
    ask("/api/search", { authorization }, "POST"),
    ask("/api/constructor", { authorization }),
    ask("/api/timeline?id=%3E", { authorization }),
    ask("/api/timeline?id=local._.v1.ConfigMap.whole.default.nothing", { authorization }),
  ]);
  expect(replies.map(({ status }) => status)).toEqual([200, 401, 401, 421, 405, 404, 400, 404]);
  expect((await ask("/")).policy).toMatch(/^default-src 'none'; script-src 'self';/);

  const { page } = await open(server.link.origin);
  await page.getByRole("heading", { name: "This page needs its token" }).waitFor();
});

test("the keyboard alone leads from a search to an object's versions, their causes and their YAML", async () => {
  const { kube } = world;
  const text = async () => (await kube.get(ConfigMap, "menu"))?.data?.text;
  await kube.create(Note, "menu", { spec: { text: "soup" } });
  await expect.poll(text).toBe("soup");
  const { page, shows, find } = await open();
  await find("configmap menu", "ConfigMap default/menu");
  expect(page.url()).not.toContain("token");
  await shows("Timeline").toMatch(/created\s+by test\/notes/);

  await kube.patch(Note, "menu", { spec: { text: "salad" } });
  await shows("Timeline").toMatch(/data.text\s+soup\s+salad/);
  await shows("The chosen version").toMatch(
    /Note default\/menu\s+updated\s+by test\s[^]*spec.text\s+woke\s+test\/notes[^]*wrote\s+ConfigMap default\/menu/,
  );
  await page.keyboard.press("y");
  await shows("The chosen version").toContain("text: salad");
  await page.keyboard.press("j");
  await shows("The chosen version").toContain("text: soup");

  const background = () => page.evaluate(() => getComputedStyle(document.documentElement).backgroundColor);
  const light = await background();
  await page.keyboard.press("t");
  const dark = await background();
  await page.keyboard.press("t");
  await page.emulateMedia({ colorScheme: "dark" });
  expect(dark).not.toBe(light);
  expect(await background()).toBe(dark);
});

test("a failing key shows up live, markup in objects and errors stays text, and secrets are nowhere", async () => {
  const { page, shows, find } = await open();
  const answers: Promise<string>[] = [];
  page.on("response", (response) => answers.push(response.text().catch(() => "")));
  await shows("Functions").toContain("test/notes");
  await world.kube.create(Secret, "vault", { stringData: { password: PASSWORD } });
  await world.kube.create(Note, "hostile", { spec: { text: MARKUP, fail: MARKUP, password: PASSWORD } });
  await shows("Needs attention").toContain(MARKUP);
  expect(await page.getByRole("link", { name: "test/notes default/hostile" }).getAttribute("href")).toMatch(
    /^#\/object/,
  );
  await page.getByRole("link", { name: "test/notes", exact: true }).click();
  await shows("Latest runs").toMatch(/default\/hostile\s+Note[^]*terminal/);
  await page.getByRole("link", { name: "default/hostile", exact: true }).click();
  await shows("Timeline").toContain(MARKUP);
  await page.getByText("has failed 1 time in a row, and waits for a change").waitFor();
  await page.getByRole("button", { name: "YAML" }).click();
  await shows("The chosen version").toContain("password: <redacted by watchbill>");
  expect(await page.locator("main img, main script").count()).toBe(0);

  await find("vault", "Secret default/vault");
  await shows("Timeline").toContain("metadata only");
  expect((await Promise.all(answers)).join()).not.toMatch(new RegExp(`${PASSWORD}|${btoa(PASSWORD)}`));
});

test("a page whose server has gone says so, and keeps what it showed", async () => {
  const { page, shows } = await open();
  await shows("Functions").toContain("test/notes");
  expect(await server.stop()).toEqual([0, null]);
  await expect.poll(() => page.getByRole("alert").innerText()).toContain("The server does not answer");
  await shows("Functions").toContain("test/notes");
});
