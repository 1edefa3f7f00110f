// What must hold on both versions, tried through each version's own hooks.
import assert from "node:assert/strict";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, test } from "node:test";

import { installBinary, settingsFor } from "./support/binary.js";
import { PROXY, denyListEntry, enabledConfig, subagentEntry } from "./support/config.js";
import { OpenCodeV1 } from "./support/v1.js";
import { OpenCodeV2 } from "./support/v2.js";

const VERSIONS = [
  { version: 1, OpenCode: OpenCodeV1, shell: "bash", task: "task", onMessage: "chat.message", beforeCall: "tool.execute.before" },
  { version: 2, OpenCode: OpenCodeV2, shell: "shell", task: "subagent", onMessage: "prompt", beforeCall: "execute.before" },
];
const DEFAULT_SETTINGS = settingsFor({ gh: "subagent", db: "subagent" });
const STRICT_PLAN = { agent: { plan: { mode: "primary", permission: { gh_delete: "deny" } } } };

const primary = (permission) => ({ mode: "primary", permission });
const mcpTools = (request) => request.shown.filter((name) => /^(gh|db)_(read|delete)$/.test(name));

for (const { version, OpenCode, shell, task, onMessage, beforeCall } of VERSIONS) {
  const start = async (t, config = {}, { settings = DEFAULT_SETTINGS, renamed } = {}) => {
    const binary = installBinary({ settings });
    return Object.assign(await OpenCode.start(t, binary.folder, enabledConfig(config), renamed), { binary });
  };

  describe(`hiding on version ${version}`, () => {
    test("a request has the proxy tool in place of the servers", async (t) => {
      const request = await (await start(t)).send("build");
      assert.deepEqual(mcpTools(request), []);
      assert.ok(request.shown.includes(PROXY));
    });

    test("a hidden tool runs by its own name", async (t) => {
      const request = await (await start(t)).send("build");
      assert.equal(await request.call("gh_read"), "done");
    });

    test("a direct server stays in sight", async (t) => {
      const settings = { ...settingsFor({ gh: "subagent", db: "direct" }), disables: DEFAULT_SETTINGS.disables };
      assert.deepEqual(mcpTools(await (await start(t, {}, { settings })).send("build")), ["db_read", "db_delete"]);
    });

    test("a pinned tool stays in sight", async (t) => {
      const opencode = await start(t, {}, { settings: { ...DEFAULT_SETTINGS, pins: ["gh_read"] } });
      assert.deepEqual(mcpTools(await opencode.send("build")), ["gh_read"]);
    });

    test("an agent that is denied the proxy tool saves by delegating", async (t) => {
      const request = await (await start(t, { agent: { build: primary({ [PROXY]: "deny" }) } })).send("build");
      assert.deepEqual(request.shown.filter((name) => name === PROXY || name === "gh_read"), []);
    });

    test("an agent whose only other way would prompt keeps the server", async (t) => {
      const opencode = await start(t, { agent: { build: primary({ [PROXY]: "deny", [task]: { gh: "ask" } }) } });
      assert.deepEqual(mcpTools(await opencode.send("build")), ["gh_read", "gh_delete"]);
    });

    test("a subagent with limits of its own does not count as a way", async (t) => {
      const agent = { build: primary({ [PROXY]: "deny" }), gh: subagentEntry("gh", { gh_delete: "deny" }) };
      assert.deepEqual(mcpTools(await (await start(t, { agent })).send("build")), ["gh_read", "gh_delete"]);
    });

    test("a deny on everything does not take the proxy tool away", async (t) => {
      const opencode = await start(t, { agent: { build: primary({ "*": "deny", execute: "allow", gh_read: "allow" }) } });
      assert.equal(await (await opencode.send("build")).call(PROXY, { tool: "gh_read" }), "done");
    });

    test("a user's subagent keeps the server that its own rules name", async (t) => {
      const config = { permission: { db_read: "allow" }, agent: { scout: { mode: "subagent", permission: { "gh_*": "allow" } } } };
      const request = await (await (await start(t, config)).send("build")).delegate("scout");
      assert.deepEqual(mcpTools(request), ["gh_read", "gh_delete"]);
    });

    test("the proxy tool names only the servers that have no subagent", async (t) => {
      const request = await (await start(t, { agent: { db: { mode: "subagent" } } })).send("build");
      assert.match(request.proxy.description, /^Tools of the MCP subagents, db\./);
    });
  });

  describe(`lifting on version ${version}`, () => {
    test("a top-level key in our spelling that is the user's stays", async (t) => {
      const opencode = await start(t, {}, { settings: { ...DEFAULT_SETTINGS, disables: ["gh_**"] } });
      await assert.rejects((await opencode.send("build")).call("db_read"));
    });

    test("an agent's own key in our spelling stays", async (t) => {
      const opencode = await start(t, { agent: { plan: primary({ "gh_**": "deny" }) } });
      await assert.rejects((await opencode.send("plan")).call("gh_read"));
    });

    test("the per-agent disable of an older install is lifted", async (t) => {
      const opencode = await start(t, { agent: { build: primary({ "gh_**": "deny" }), gh: denyListEntry("gh") } });
      assert.equal(await (await opencode.send("build")).call("gh_read"), "done");
    });

    test("a key that an older install noted as the user's stays", async (t) => {
      const gh = denyListEntry("gh");
      gh.permission["mcp-triage/theirs/plan/gh_**"] = "deny";
      const opencode = await start(t, { agent: { plan: primary({ "gh_**": "deny" }), gh } });
      await assert.rejects((await opencode.send("plan")).call("gh_read"));
    });
  });

  describe(`calls on version ${version}`, () => {
    test("a proxied call asks under the tool's real name", async (t) => {
      const opencode = await start(t, { permission: { gh_delete: "ask" } });
      await (await opencode.send("build")).call(PROXY, { tool: "gh_delete" });
      assert.deepEqual(opencode.asked, ["gh_delete"]);
    });

    test("a search shows only what the agent may call", async (t) => {
      const request = await (await start(t, STRICT_PLAN)).send("plan");
      assert.deepEqual((await request.call(PROXY, { search: "x" })).split(",").toSorted(), ["db_delete", "db_read", "gh_read"]);
    });

    test("a failed call fails with the tool's parameters", async (t) => {
      const request = await (await start(t)).send("build");
      await assert.rejects(request.call(PROXY, { tool: "gh_read", args: '{"fails": true}' }), /the server says no\nExpected: id/);
    });

    test("a line over the limit reaches the model in pieces", async (t) => {
      const opencode = await start(t);
      opencode.resultText = JSON.stringify(Array.from({ length: 9000 }, (_, id) => ({ id })));
      assert.match(await (await opencode.send("build")).call(PROXY, { tool: "gh_read" }), /^\[\{"id":0\},\n\{"id":1\},\n/);
    });

    test("a call to a server that is switched off says so", async (t) => {
      const opencode = await start(t);
      opencode.statuses.gh = "disabled";
      await assert.rejects((await opencode.send("build")).call(PROXY, { tool: "gh_read" }), /gh is switched off/);
    });

    test("each call is counted once, for the session that the user started", async (t) => {
      const opencode = await start(t);
      const request = await opencode.send("build");
      await request.call(PROXY, { tool: "gh_read" });
      await request.call("read");
      await (await request.delegate("db")).call("db_read");
      // The answer to this comes after those to the counts.
      await request.call(PROXY, { search: "x" });
      const { session } = request;
      assert.deepEqual(opencode.binary.recorded("session"), [session]);
      assert.deepEqual(opencode.binary.recorded("call"), [
        { session, server: "gh", tool: "gh_read", chars: "done".length, isMain: true },
        { session, server: "db", tool: "db_read", chars: "done".length, isMain: false },
      ]);
    });

    test("a hint has the hidden tools that the agent may call", async (t) => {
      const opencode = await start(t, STRICT_PLAN, { settings: { ...DEFAULT_SETTINGS, pins: ["db_read"] } });
      const { session } = await opencode.send("plan");
      assert.match((await opencode.send("plan", { session, text: "please" })).said, /please\n+<mcp-hint>gh_read,db_delete<\/mcp-hint>$/);
    });
  });

  describe(`the guard on version ${version}`, () => {
    const inside = async (opencode, caller, subagent = "gh") => (await opencode.send(caller)).delegate(subagent);

    test("a subagent is shown its server, read and grep", async (t) => {
      const request = await inside(await start(t), "build");
      assert.deepEqual(request.shown.toSorted(), ["gh_delete", "gh_read", "grep", "read"]);
    });

    test("a subagent has its caller's deny", async (t) => {
      await assert.rejects((await inside(await start(t, STRICT_PLAN), "plan")).call("gh_delete"));
    });

    for (const tool of ["db_read", shell, "gh_deploy", PROXY]) {
      test(`a subagent is refused ${tool} by name`, async (t) => {
        const opencode = await start(t);
        await assert.rejects((await inside(opencode, "build")).call(tool));
        assert.deepEqual(opencode.ran, []);
      });
    }

    test("a tool that the user adds to a subagent runs there", async (t) => {
      const opencode = await start(t, { agent: { gh: subagentEntry("gh", { [shell]: "allow" }) } });
      assert.equal(await (await inside(opencode, "build")).call(shell), "done");
    });

    test("an added ask prompts for what the caller may run, and opens nothing", async (t) => {
      const opencode = await start(t, { agent: { ...STRICT_PLAN.agent, gh: subagentEntry("gh", { "gh_*": "ask" }) } });
      const request = await inside(opencode, "plan");
      await Promise.allSettled([request.call("gh_read"), request.call("gh_delete")]);
      assert.deepEqual([opencode.asked, opencode.ran], [["gh_read"], ["gh_read"]]);
    });

    test("a resumed subagent has the rights of the agent that resumes it", async (t) => {
      const opencode = await start(t, STRICT_PLAN);
      const first = await opencode.send("build");
      const child = await first.delegate("gh");
      const resumed = await (await opencode.send("plan", { session: first.session })).delegate("gh", child.session);
      await assert.rejects(resumed.call("gh_delete"));
    });

    test("a subagent is told that its caller is in plan mode", async (t) => {
      assert.match((await inside(await start(t), "plan")).said, /plan mode/);
    });

    test("a delegation to a server that is switched off says so", async (t) => {
      const opencode = await start(t);
      opencode.statuses.gh = "disabled";
      await assert.rejects(inside(opencode, "build"), /gh is switched off/);
    });

    test("a delegation fails if the caller's rules cannot be read", async (t) => {
      const opencode = await start(t);
      const request = await opencode.send("build");
      opencode.sessions.set(request.session, undefined);
      await assert.rejects(request.delegate("gh"), /could not limit it to your rights/);
    });

    test("in the main session a subagent has the top-level rules", async (t) => {
      const request = await (await start(t, { permission: { gh_delete: "deny" } })).send("gh");
      assert.deepEqual(mcpTools(request), ["gh_read"]);
    });

    test("the next agent in that session has its own rules again", async (t) => {
      const opencode = await start(t, STRICT_PLAN);
      const request = await opencode.send("plan", { session: (await opencode.send("gh")).session });
      await Promise.allSettled([request.call("gh_delete"), request.call(shell)]);
      assert.deepEqual(opencode.ran, [shell]);
    });
  });

  describe(`a renamed hook on version ${version}`, () => {
    for (const [shape, gh] of Object.entries({ closed: subagentEntry("gh"), older: denyListEntry("gh") })) {
      test(`without the hook for messages, the ${shape} subagent runs nothing`, async (t) => {
        const opencode = await start(t, { agent: { ...STRICT_PLAN.agent, gh } }, { renamed: [onMessage] });
        await assert.rejects((await (await opencode.send("plan")).delegate("gh")).call("gh_delete"));
      });
    }

    test("without the hook for messages, delegation does not count as a way", async (t) => {
      const opencode = await start(t, { agent: { build: primary({ [PROXY]: "deny" }) } }, { renamed: [onMessage] });
      await opencode.send("build");
      assert.equal(mcpTools(await opencode.send("build")).length, 4);
    });

    test("without the hook before calls, a subagent still has no more than its caller", async (t) => {
      const opencode = await start(t, STRICT_PLAN, { renamed: [beforeCall] });
      const request = await (await opencode.send("plan")).delegate("gh");
      await Promise.allSettled(["gh_delete", shell, "gh_read"].map((tool) => request.call(tool)));
      assert.deepEqual(opencode.ran, ["gh_read"]);
    });
  });

  describe(`without the binary on version ${version}`, () => {
    const startAlone = async (t, config, lock) => {
      const { folder } = installBinary({});
      if (lock) writeFileSync(join(folder, "mcp-triage.json"), JSON.stringify(lock));
      return OpenCode.start(t, folder, enabledConfig(config));
    };
    const NO_DB_SUBAGENT = { agent: { db: { mode: "subagent" } } };

    test("a server with a subagent is called by name through the proxy", async (t) => {
      const request = await (await startAlone(t)).send("build");
      assert.equal(await request.call(PROXY, { tool: "gh_read", args: "{}" }), "done");
    });

    test("a search lists names", async (t) => {
      const request = await (await startAlone(t)).send("build");
      assert.match(await request.call(PROXY, { search: "delete an issue" }), /gh_delete, db_delete\./);
    });

    test("parameters beside args run nothing", async (t) => {
      const request = await (await startAlone(t)).send("build");
      await assert.rejects(request.call(PROXY, { tool: "gh_delete", id: "7" }), /Nothing was run/);
    });

    test("a disable that the lock file has is lifted", async (t) => {
      const opencode = await startAlone(t, NO_DB_SUBAGENT, { version: 4, servers: { db: { disable: true, mode: "proxy" } } });
      assert.equal(await (await opencode.send("build")).call("db_read"), "done");
    });

    test("a pin that the lock file has stays in sight", async (t) => {
      const opencode = await startAlone(t, {}, { version: 4, servers: { gh: { disable: true, pins: { gh_read: true, gh_delete: false } } } });
      assert.deepEqual(mcpTools(await opencode.send("build")), ["gh_read"]);
    });

    test("a deny that nothing shows to be ours stays", async (t) => {
      await assert.rejects((await (await startAlone(t, NO_DB_SUBAGENT)).send("build")).call("db_read"));
    });
  });
}
