// What only OpenCode 2 needs.
import assert from "node:assert/strict";
import { test } from "node:test";

import { installBinary, settingsFor } from "./support/binary.js";
import { PROXY, enabledConfig } from "./support/config.js";
import { OpenCodeV2 } from "./support/v2.js";

const SETTINGS = settingsFor({ gh: "subagent", db: "subagent" });

const start = async (t, config = enabledConfig(), { settings = SETTINGS, renamed } = {}) => {
  const binary = installBinary({ settings });
  return Object.assign(await OpenCodeV2.start(t, binary.folder, config, renamed), { binary });
};

test("our server is told that the plugin is at work", async (t) => {
  assert.equal((await start(t)).entries().triage.environment.MCP_TRIAGE_PLUGIN, "1");
});

test("our server is switched off if it cannot start", async (t) => {
  assert.equal((await start(t, enabledConfig(), { settings: null })).entries().triage.disabled, true);
});

test("a lazy server gets the wrapper", async (t) => {
  const settings = { ...SETTINGS, servers: { gh: { mode: "lazy", wrap: ["wrap", "--"] } } };
  const opencode = await start(t, enabledConfig(), { settings });
  assert.deepEqual(opencode.entries().gh.command, ["mcp-triage", "wrap", "--", "serve-mcp", "gh"]);
});

test("a subagent's prompt asks for a report", async (t) => {
  const opencode = await start(t);
  await opencode.send("build");
  assert.match(opencode.agents().find(({ id }) => id === "gh").system, /IDs, links and errors/);
});

test("a proxied result is the server's own text, not the script's", async (t) => {
  const opencode = Object.assign(await start(t), { resultText: '{"id":12345678901234567891}' });
  assert.equal(await (await opencode.send("build")).call(PROXY, { tool: "gh_read" }), opencode.resultText);
});

test("a call that the user rejects is not followed by its parameters", async (t) => {
  const request = await (await start(t)).send("build");
  await assert.rejects(request.call(PROXY, { tool: "gh_read", args: '{"isRejected": true}' }), { message: "rejected" });
});

test("an update that was only about hidden tools is left out", async (t) => {
  const opencode = await start(t);
  const { session } = await opencode.send("build");
  const text = "The Code Mode tool catalog has changed.\n\nNew tools are available:\n  - tools.gh.list({})";
  opencode.sessions.get(session).messages.push({ role: "system", content: [{ type: "text", text }] });
  assert.equal((await opencode.request(session)).said, "hi");
});

test("the proxy tool gives a pinned tool's full name", async (t) => {
  const opencode = await start(t, enabledConfig(), { settings: { ...SETTINGS, pins: ["gh_read"] } });
  assert.match((await opencode.send("build")).proxy.description, /: gh_read\.$/);
});

test("a server outside code mode is hidden like the rest", async (t) => {
  const config = enabledConfig();
  config.mcp.gh.codemode = false;
  assert.ok(!(await (await start(t, config)).send("build")).shown.includes("gh_read"));
});

test("an agent with neither execute nor delegation keeps its tools", async (t) => {
  const config = enabledConfig({ agent: { build: { mode: "primary", permission: { "*": "deny", gh_read: "allow" } } } });
  assert.deepEqual((await (await start(t, config)).send("build")).shown, ["gh_read"]);
});

for (const hook of ["compaction", "generate"]) {
  test(`a ${hook} request is what the session's requests are`, async (t) => {
    const opencode = await start(t);
    const { session, shown, said } = await opencode.send("build", { text: "please" });
    const side = await opencode.request(session, hook);
    assert.deepEqual([side.shown, side.said], [shown, said]);
  });
}

test("a new mode holds from the next message", async (t) => {
  const opencode = await start(t);
  await opencode.send("build");
  delete opencode.config.permission["db_**"];
  opencode.binary.setSettings(settingsFor({ gh: "subagent", db: "direct" }));
  assert.ok((await opencode.send("build")).shown.includes("db_read"));
});

test("the binary is not asked again while no file changes", async (t) => {
  const opencode = await start(t);
  await opencode.send("build");
  await opencode.send("build");
  assert.equal(opencode.binary.asked("settings").length, 1);
});

test("an agent that takes a session over with no message does not keep a subagent's rules", async (t) => {
  const opencode = await start(t, enabledConfig({ agent: { plan: { mode: "primary", permission: { gh_delete: "deny" } } } }));
  const { session } = await opencode.send("gh");
  opencode.sessions.get(session).agent = "plan";
  await assert.rejects((await opencode.request(session)).call("gh_delete"));
});

test("if the disables cannot be lifted, it is as if the plugin had not loaded", async (t) => {
  const opencode = await start(t, enabledConfig(), { renamed: ["agent.transform"] });
  const { shown } = await opencode.send("build");
  assert.deepEqual([shown.includes(PROXY), opencode.entries().triage.environment.MCP_TRIAGE_PLUGIN], [false, undefined]);
  assert.deepEqual(opencode.binary.recorded("trouble"), ["cannot-lift"]);
});

test("without the hook for requests, that is recorded", async (t) => {
  const opencode = await start(t, enabledConfig(), { renamed: ["context"] });
  await opencode.send("build");
  await opencode.stop();
  assert.deepEqual(opencode.binary.recorded("trouble"), ["cannot-hide"]);
});

test("a catalog in other words is recorded as trouble", async (t) => {
  const opencode = Object.assign(await start(t), { heading: (server) => `### ${server}` });
  // The answer to the search comes after that to the report.
  await (await opencode.send("build")).call(PROXY, { search: "x" });
  assert.deepEqual(opencode.binary.recorded("trouble"), ["cannot-hide"]);
});

test("without the hook before calls, the proxy tool gives the script to run", async (t) => {
  const request = await (await start(t, enabledConfig(), { renamed: ["execute.before"] })).send("build");
  await assert.rejects(request.call(PROXY, { tool: "gh_read" }), /return await tools\["gh"\]\["read"\]\(\{\}\)/);
});
