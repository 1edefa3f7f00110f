// `/mcp-triage` on OpenCode 2.
import assert from "node:assert/strict";
import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";

import { installBinary, settingsFor } from "./support/binary.js";
import { enabledConfig } from "./support/config.js";
import { OpenCodeV2 } from "./support/v2.js";

const OUR_FILE = readFileSync(new URL("../../commands/mcp-triage.md", import.meta.url), "utf8");

const start = async (t, { file = OUR_FILE, settings = settingsFor({ gh: "subagent", db: "subagent" }) } = {}) => {
  const { folder } = installBinary({ settings });
  const opencode = await OpenCodeV2.start(t, folder, enabledConfig());
  mkdirSync(join(folder, "commands"));
  writeFileSync(join(folder, "commands", "mcp-triage.md"), file);
  await opencode.publish("command.updated");
  return opencode;
};

const after = async (t, text) => {
  const opencode = await start(t);
  await opencode.commands().at(-1).execute({ sessionID: "session", prompt: { text } });
  return opencode;
};

for (const [text, words] of [
  ["", ["status"]],
  ["stats --days 7", ["stats", "--days", "7"]],
  ['route "open a PR; $(date)"', ["route", "open a PR; $(date)"]],
  ["enable --dry-run", ["enable", "--dry-run"]],
  ["uninstall --help", ["uninstall", "--help"]],
]) {
  test(`/mcp-triage ${text} is answered without the model`, async (t) => {
    const { prompted, shownOnly } = await after(t, text);
    const outputs = shownOnly.map((shown) => shown.split("\n")[1]);
    assert.deepEqual([prompted, outputs], [[], [`Output of ${JSON.stringify(["--opencode=2", ...words])}`]]);
  });
}

for (const text of ["uninstall --yes", "advise --apply", "group -- --dry-run gh", "wrap tool --dry-run"]) {
  test(`/mcp-triage ${text} is left to the model`, async (t) => {
    const { prompted, shownOnly } = await after(t, text);
    assert.deepEqual([prompted.map((prompt) => prompt.includes(text)), shownOnly], [[true], []]);
  });
}

test("a command of that name that the user wrote stays", async (t) => {
  assert.deepEqual((await start(t, { file: "My own words." })).commands(), []);
});

test("without the binary, the Markdown command stays", async (t) => {
  assert.deepEqual((await start(t, { settings: null })).commands(), []);
});
