// Which texts get signatures, on both versions. The stand-in for the binary answers any text that says "please".
import assert from "node:assert/strict";
import { describe, test } from "node:test";

import { installBinary, settingsFor } from "./support/binary.js";
import { PROXY, enabledConfig } from "./support/config.js";
import { OpenCodeV1 } from "./support/v1.js";
import { OpenCodeV2 } from "./support/v2.js";

const VERSIONS = [
  { version: 1, OpenCode: OpenCodeV1, taskKind: "task" },
  { version: 2, OpenCode: OpenCodeV2, taskKind: "taskInCodeMode" },
];
const EVERY_TOOL = "<mcp-hint>gh_read,gh_delete,db_read,db_delete</mcp-hint>";

for (const { version, OpenCode, taskKind } of VERSIONS) {
  /** After one request, since version 1 shows its tools no sooner. */
  const start = async (t, texts, config) => {
    const binary = installBinary({ settings: settingsFor({ gh: "subagent", db: "subagent" }) });
    const opencode = await OpenCode.start(t, binary.folder, enabledConfig(config));
    await opencode.send("build");
    return Object.assign(opencode, { binary }, texts);
  };
  const withPlan = (permission) => ({ agent: { plan: { mode: "primary", permission } } });

  describe(`signatures on version ${version}`, () => {
    test("a system prompt gets those that the agent may call", async (t) => {
      const opencode = await start(t, { systemPrompt: "please" }, withPlan({ "*_delete": "deny" }));
      assert.match((await opencode.send("plan")).system, /<mcp-hint>gh_read,db_read<\/mcp-hint>$/);
    });

    test("an agent without the proxy tool gets none", async (t) => {
      const opencode = await start(t, { systemPrompt: "please" }, withPlan({ [PROXY]: "deny" }));
      assert.doesNotMatch((await opencode.send("plan")).system, /mcp-hint/);
    });

    test("those in a system prompt stay as they were when a server goes", async (t) => {
      const opencode = await start(t, { systemPrompt: "please" });
      const { session } = await opencode.send("build");
      opencode.statuses.db = "disabled";
      await opencode.endTurn();
      assert.ok((await opencode.send("build", { session })).system.endsWith(EVERY_TOOL));
    });

    test("a system prompt that names no tool is not asked about in each session", async (t) => {
      const opencode = await start(t, { systemPrompt: "plain" });
      await opencode.send("build");
      await opencode.send("build");
      assert.equal(opencode.binary.asked("hint").filter(({ text }) => text.includes("plain")).length, 1);
    });

    test("one that names a tool gets its signature in each session", async (t) => {
      const opencode = await start(t, { systemPrompt: "please" });
      await opencode.send("build");
      assert.ok((await opencode.send("build")).system.endsWith(EVERY_TOOL));
    });

    test("a skill brings them", async (t) => {
      const request = await (await start(t, { resultText: "please" })).send("build");
      assert.equal(await request.call("skill"), `please\n${EVERY_TOOL}`);
    });

    test("an AGENTS.md that comes with a file brings them", async (t) => {
      const resultText = "a file\n<system-reminder>\nInstructions from: sub/AGENTS.md\nplease";
      const request = await (await start(t, { resultText })).send("build");
      assert.equal(await request.call("read"), `${resultText}\n${EVERY_TOOL}`);
    });

    test("a file that is only read brings none, and nor does a server's result", async (t) => {
      const request = await (await start(t, { resultText: "please" })).send("build");
      assert.deepEqual([await request.call("read"), await request.call("gh_read")], ["please", "please"]);
    });

    test("a subagent's task gets those of its own server", async (t) => {
      const opencode = await start(t);
      const { said } = await (await opencode.send("build")).delegate("gh", undefined, "please");
      assert.match(said, /<mcp-hint>gh_read,gh_delete<\/mcp-hint>$/);
      assert.equal(opencode.binary.asked("hint").find(({ text }) => text === "please").kind, taskKind);
    });

    test("only the start of a huge message goes to the binary", async (t) => {
      const opencode = await start(t);
      await opencode.send("build", { text: "x".repeat(5 << 20) });
      assert.equal(opencode.binary.asked("hint").find(({ text }) => text.startsWith("xxx")).text.length, 512 << 10);
    });

    for (const loss of ["undo", "compact"]) {
      test(`on ${loss}, the binary forgets what it has told the session`, async (t) => {
        const opencode = await start(t);
        const { session } = await opencode.send("build");
        await opencode[loss](session);
        assert.deepEqual(opencode.binary.asked("forget"), [{ session }]);
      });
    }
  });
}
