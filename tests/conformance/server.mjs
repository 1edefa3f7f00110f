// Each server scenario that the reference server passes must pass through `wrap`, with an empty cache and a warm one.
import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { text } from "node:stream/consumers";

import { bridge } from "./bridge.mjs";

const scratch = mkdtempSync(join(tmpdir(), "conformance-"));
const reference = [process.execPath, join(import.meta.dirname, "reference.mjs")];
const wrapped = [process.env.MCP_TRIAGE, "wrap", "--", ...reference];

async function passing(command, homeOf) {
  const { url, close } = await bridge(command, () => ({ PATH: process.env.PATH, HOME: homeOf() }));
  const suite = spawn(process.execPath, [process.env.CONFORMANCE, "server", "--url", url], { cwd: scratch });
  const output = await text(suite.stdout);
  await close();
  return [...output.matchAll(/^✓ (\S+):/gm)].map(([, scenario]) => scenario);
}

try {
  const direct = await passing(reference, () => scratch);
  assert.ok(direct.length >= 30, `the reference server passes only ${direct}`);
  assert.deepEqual(await passing(wrapped, () => mkdtempSync(join(scratch, "empty-"))), direct, "with an empty cache");
  await passing(wrapped, () => scratch);
  assert.deepEqual(await passing(wrapped, () => scratch), direct, "with a warm cache");
  console.log(`${direct.length} scenarios pass directly, and through wrap with an empty cache and a warm one.`);
} finally {
  rmSync(scratch, { recursive: true });
}
