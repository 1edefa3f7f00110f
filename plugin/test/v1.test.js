// What only OpenCode 1 needs.
import assert from "node:assert/strict";
import { test } from "node:test";

import { installBinary, settingsFor } from "./support/binary.js";
import { PROXY, enabledConfig } from "./support/config.js";
import { OpenCodeV1 } from "./support/v1.js";

const SETTINGS = settingsFor({ gh: "subagent", db: "subagent" });
const STRICT_PLAN = { agent: { plan: { mode: "primary", permission: { gh_delete: "deny" } } } };

const start = async (t, config = enabledConfig(), { settings = SETTINGS, renamed } = {}) => {
  const binary = installBinary({ settings });
  return Object.assign(await OpenCodeV1.start(t, binary.folder, config, renamed), { binary });
};

test("our server is told that the plugin is at work", async (t) => {
  assert.equal((await start(t)).config.mcp.triage.environment.MCP_TRIAGE_PLUGIN, "1");
});

test("our server is switched off if it cannot start", async (t) => {
  assert.equal((await start(t, enabledConfig(), { settings: null })).config.mcp.triage.enabled, false);
});

test("a lazy server gets the wrapper", async (t) => {
  const settings = { ...SETTINGS, servers: { gh: { mode: "lazy", wrap: ["wrap", "--"] } } };
  const { config } = await start(t, enabledConfig(), { settings });
  assert.deepEqual(config.mcp.gh.command, ["mcp-triage", "wrap", "--", "serve-mcp", "gh"]);
});

test("a subagent's prompt asks for a report", async (t) => {
  assert.match((await start(t)).config.agent.gh.prompt, /IDs, links and errors/);
});

test("a hidden server's instructions leave the system prompt", async (t) => {
  assert.equal((await (await start(t)).send("build")).system, "Be brief.\n");
});

test("the very first system prompt has the signatures of tools that no cache has, as the next one does", async (t) => {
  const opencode = Object.assign(await start(t), { systemPrompt: "please" });
  const { session, system } = await opencode.send("build");
  assert.match(system, /<mcp-hint>gh_read,/);
  assert.equal((await opencode.send("build", { session })).system, system);
});

test("a plugin's tool whose name looks like a server's stays in sight", async (t) => {
  assert.ok((await (await start(t)).send("build")).shown.includes("gh_deploy"));
});

test("a session is counted even if we see none of its requests", async (t) => {
  const opencode = Object.assign(await start(t), { showsRequests: false });
  const { session } = await opencode.send("build");
  await new Promise(setImmediate);
  await opencode.undo(session);
  assert.deepEqual(opencode.binary.recorded("session"), [session]);
});

test("a deny that a child got just after its creation still holds", async (t) => {
  const opencode = await start(t);
  const main = await opencode.send("build");
  const child = opencode.session(main.session);
  opencode.sessions.get(child).permission.push({ permission: "gh_delete", pattern: "*", action: "deny" });
  const { shown } = await main.delegate("gh", child);
  assert.deepEqual(shown.filter((name) => name.startsWith("gh_")), ["gh_read"]);
});

test("a subagent that a fork resumes has the rights of the agent there", async (t) => {
  const opencode = await start(t, enabledConfig(STRICT_PLAN));
  const child = await (await opencode.send("build")).delegate("gh");
  const resumed = await (await opencode.send("plan")).delegate("gh", child.session);
  await assert.rejects(resumed.call("gh_delete"));
});

test("a task that resumes a session without a parent has its caller's rights too", async (t) => {
  const opencode = await start(t, enabledConfig(STRICT_PLAN));
  const resumed = await (await opencode.send("plan")).delegate("gh", opencode.session());
  await assert.rejects(resumed.call("gh_delete"));
});

test("without the hook before calls, no subagent is resumed", async (t) => {
  const opencode = await start(t, enabledConfig(STRICT_PLAN), { renamed: ["tool.execute.before"] });
  const child = await (await opencode.send("build")).delegate("gh");
  await assert.rejects((await opencode.send("plan")).delegate("gh", child.session), /who resumes it/);
});

test("a rule that a client gives the session counts from the next message", async (t) => {
  const opencode = await start(t);
  const { session } = await opencode.send("build");
  const permission = [{ permission: PROXY, pattern: "*", action: "deny" }];
  Object.assign(opencode.sessions.get(session), { permission });
  await opencode.fire("event", { event: { type: "session.updated", properties: { info: { id: session, permission } } } });
  assert.ok(!(await opencode.send("build", { session })).shown.includes(PROXY));
});

test("the same rules are not appended twice", async (t) => {
  const opencode = await start(t);
  const request = await opencode.send("build");
  const { session } = await request.delegate("gh");
  const count = opencode.rulesIn(session).length;
  await request.delegate("gh", session);
  assert.equal(opencode.rulesIn(session).length, count);
});

test("a subagent is kept from the primary tools", async (t) => {
  const opencode = await start(t, enabledConfig({ experimental: { primary_tools: ["gh_delete"] } }));
  await assert.rejects((await (await opencode.send("build")).delegate("gh")).call("gh_delete"));
});

test("the switches that release 1.14 sends with a task become rules", async (t) => {
  const opencode = await start(t);
  const session = opencode.session((await opencode.send("build")).session);
  const request = await opencode.send("gh", { session, tools: { gh_delete: false } });
  assert.deepEqual([request.message.tools, request.shown.includes("gh_delete")], [{}, false]);
});

test("an older copy of the plugin does not keep a server switched off", async (t) => {
  const config = enabledConfig();
  Object.defineProperty(config.mcp.gh, "enabled", { get: () => false, configurable: true });
  assert.equal((await start(t, config)).config.mcp.gh.enabled, undefined);
});

test("without the config hook, the other hooks do nothing", async (t) => {
  const opencode = await start(t, enabledConfig(), { renamed: ["config"] });
  const request = await opencode.send("build");
  assert.deepEqual([request.shown.includes(PROXY), (await request.delegate("gh")).shown], [false, []]);
});

test("disables that are not where we lift them leave our server its own proxy", async (t) => {
  const { config, binary } = await start(t, { ...enabledConfig(), permission: undefined, tools: { "gh_**": false } });
  assert.equal(config.mcp.triage.environment.MCP_TRIAGE_PLUGIN, undefined);
  assert.deepEqual(binary.recorded("trouble"), ["cannot-lift"]);
});

test("if the SDK shows no request, the tools stay callable", async (t) => {
  const opencode = Object.assign(await start(t), { showsRequests: false });
  assert.equal(await (await opencode.send("build")).call("gh_read"), "done");
});

for (const [showsRequests, trouble] of [[false, "cannot-hide"], [true, null]]) {
  test(`if the SDK shows ${showsRequests ? "each" : "no"} request, the trouble is recorded as ${trouble}`, async (t) => {
    const opencode = Object.assign(await start(t), { showsRequests });
    await opencode.send("build");
    await opencode.endTurn();
    assert.deepEqual(opencode.binary.recorded("trouble"), [trouble]);
  });
}
