// The launcher and the postinstall step, with a shell script in the binary's place. Unix only.

import assert from "node:assert/strict";
import { spawn, spawnSync } from "node:child_process";
import { once } from "node:events";
import fs from "node:fs";
import os from "node:os";
import path from "node:path";
import test from "node:test";
import { platforms } from "./platforms.js";

const here = platforms.find(({ os, cpu }) => os === process.platform && cpu === process.arch);

/** Lays out the packages as npm does, the platform's only if there is a `script`. */
function install(t, script, mode = 0o755) {
  const folder = fs.mkdtempSync(path.join(os.tmpdir(), "mcp-triage-launcher-"));
  t.after(() => fs.rmSync(folder, { recursive: true }));
  const main = path.join(folder, "node_modules/mcp-triage");
  fs.cpSync(new URL(".", import.meta.url), main, { recursive: true });
  if (script) {
    const bin = path.join(folder, "node_modules", here.name, "bin");
    fs.mkdirSync(bin, { recursive: true });
    fs.writeFileSync(path.join(bin, here.file), `#!/bin/sh\n${script}\n`, { mode });
  }
  return path.join(main, "bin/mcp-triage");
}

function run(args, options) {
  return spawnSync(process.execPath, args, { encoding: "utf8", ...options });
}

/** Runs the step, which must never fail an install, and says whether it replaced the launcher. */
function replaces(launcher, agent) {
  const bin = path.dirname(launcher);
  const env = { npm_config_user_agent: agent };
  assert.equal(run([path.join(bin, "../postinstall.js")], { env }).status, 0);
  assert.deepEqual(fs.readdirSync(bin), ["mcp-triage"]);
  return fs.readFileSync(launcher, "utf8").startsWith("#!/bin/sh");
}

test("arguments, stdio and the exit code pass through", (t) => {
  const launcher = install(t, `cat; printf '[%s]' "$@" >&2; exit 7`);
  const { stdout, stderr, status } = run([launcher, "a b", "", "--help"], { input: "hello" });
  assert.deepEqual([stdout, stderr, status], ["hello", "[a b][][--help]", 7]);
});

for (const signal of ["HUP", "INT", "TERM"]) {
  test(`SIG${signal} reaches the binary`, { timeout: 30_000 }, async (t) => {
    const script = `trap 'exit 9' ${signal}; echo ready; for _ in $(seq 200); do sleep 0.1; done`;
    const child = spawn(process.execPath, [install(t, script)]);
    await once(child.stdout, "data");
    child.kill(`SIG${signal}`);
    assert.deepEqual(await once(child, "exit"), [9, null]);
  });
}

test("death by a signal is reported as such", (t) => {
  assert.equal(run([install(t, "kill -TERM $$")]).signal, "SIGTERM");
});

test("a missing platform package is named", (t) => {
  const { stdout, stderr, status } = run([install(t)]);
  assert.deepEqual([stdout, status], ["", 1]);
  assert.match(stderr, new RegExp(`^error: the package ${here.name}.*\nhint: .*\n$`));
});

test("a binary that cannot run is a one-line error", (t) => {
  const { stderr, status } = run([install(t, "exit 0", 0o644)]);
  assert.equal(status, 1);
  assert.match(stderr, /^error: .*EACCES.*\n$/);
});

test("postinstall replaces the launcher, and can run again", (t) => {
  const launcher = install(t, "exit 0");
  assert.ok(replaces(launcher, "npm/11.0.0"));
  assert.ok(replaces(launcher, "npm/11.0.0"));
});

test("postinstall keeps the launcher when the binary is no substitute", (t) => {
  assert.ok(!replaces(install(t), "npm/11.0.0"));
  assert.ok(!replaces(install(t, "exit 1"), "npm/11.0.0"));
  assert.ok(!replaces(install(t, "exit 0"), "pnpm/10.0.0 npm/?"));
});
