// Starts the binaries and the browser. scripts/suites/console.sh sets the variables.

import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync } from "node:fs";
import { createRequire } from "node:module";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { setTimeout as sleep } from "node:timers/promises";

export const PASSWORD = "a password for tests";
export const TOKEN = "a token for tests";
export const folder = () => mkdtempSync(join(tmpdir(), "console-"));

const SECRETS = {
  SENTINEL_CONSOLE_PASSWORD: PASSWORD,
  SENTINEL_DASHBOARD_TOKEN: TOKEN,
  SENTINEL_ADMIN_TOKEN: TOKEN,
  RULES_AUTH: `Bearer ${TOKEN}`,
};

/** Runs a binary until it says where it serves. */
export async function start(binary, ...args) {
  const options = { env: { ...process.env, ...SECRETS }, stdio: ["ignore", "pipe", "pipe"] };
  const child = spawn(join(process.env.BINARIES, binary), [...args, "--listen", "127.0.0.1:0"], options);
  const exited = once(child, "exit");
  let log = "";
  child.stderr.on("data", (text) => (log += text));
  for await (const line of createInterface(child.stdout)) {
    const [, url] = line.match(/^(?:Console|Listening) on (\S+)/) ?? [];
    if (url) return (child.stdout.resume(), { url, kill: () => (child.kill("SIGKILL"), exited) });
  }
  throw new Error(`${binary} did not start: ${log}`);
}

/** Logs in, and gives a function that calls the API. */
export async function client(url) {
  const headers = { "content-type": "application/json" };
  const send = (method, path, body) =>
    fetch(`${url}/api${path}`, { method, headers, body: JSON.stringify(body) });
  const login = await send("POST", "/login", { name: "admin", password: PASSWORD });
  Object.assign(headers, {
    cookie: login.headers.get("set-cookie").split(";")[0],
    "x-csrf-token": (await login.json()).csrf,
  });
  return async (path, body, method = body ? "POST" : "GET") => {
    const response = await send(method, path, body);
    if (!response.ok) throw new Error(`${method} ${path}: ${await response.text()}`);
    return response.json();
  };
}

export const heartbeat = (url, fields) =>
  fetch(`${url}/registry/machine`, {
    method: "POST",
    headers: { authorization: `Bearer ${TOKEN}` },
    body: new URLSearchParams({ ip: "127.0.0.1", ...fields }),
  });

export async function until(what, holds) {
  for (const deadline = Date.now() + 40_000; Date.now() < deadline; await sleep(100)) {
    if (await holds()) return;
  }
  throw new Error(`gave up waiting until ${what}`);
}

/** Opens a page, and collects its script errors and its requests to anywhere but `url`. */
export async function browse(url, options = {}) {
  const { chromium } = createRequire(import.meta.url)(process.env.PLAYWRIGHT);
  const args = [
    "--disable-gpu",
    "--disable-quic",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
  ];
  const browser = await chromium.launch({ executablePath: process.env.CHROMIUM, args });
  const page = await browser.newPage({ viewport: { width: 1440, height: 900 }, ...options });
  const faults = [];
  page.setDefaultTimeout(40_000);
  page.on("pageerror", (error) => faults.push(error.stack));
  page.on("dialog", (dialog) => (faults.push(`a dialog: ${dialog.message()}`), dialog.dismiss()));
  page.on("request", (request) => request.url().startsWith(url) || faults.push(request.url()));
  await page.goto(url);
  return { browser, page, faults };
}

export async function logIn(page, name = "admin", password = PASSWORD) {
  await page.getByLabel("Name").fill(name);
  await page.getByLabel("Password").fill(password);
  await page.getByRole("button", { name: "Log in" }).click();
}

/** Moves the mouse in steps, as a hand does. */
export async function drag(page, from, to) {
  await from.hover();
  await page.mouse.down();
  const { x, y, width, height } = await to.boundingBox();
  await page.mouse.move(x + width / 2, y + height - 8, { steps: 4 });
  await page.mouse.up();
}
