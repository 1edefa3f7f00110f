// What the binary is told for the record, on both versions.
import assert from "node:assert/strict";
import { describe, test } from "node:test";

import { DEFAULT_OUTPUT_BYTES } from "../src/long_lines.js";
import { installBinary, settingsFor } from "./support/binary.js";
import { PROXY, enabledConfig } from "./support/config.js";
import { OpenCodeV1 } from "./support/v1.js";
import { OpenCodeV2 } from "./support/v2.js";

const SETTINGS = settingsFor({ gh: "subagent", db: "subagent" });

for (const { version, OpenCode, task } of [
  { version: 1, OpenCode: OpenCodeV1, task: "task" },
  { version: 2, OpenCode: OpenCodeV2, task: "subagent" },
]) {
  const start = async (t, config, settings = SETTINGS) => {
    const binary = installBinary({ settings });
    const opencode = await OpenCode.start(t, binary.folder, enabledConfig(config));
    const recorded = async (kind) => {
      // Nobody waits for a count, but the answer to this comes after theirs.
      await opencode.undo("no session");
      return binary.recorded(kind);
    };
    return Object.assign(opencode, { recorded });
  };
  const mainRequests = async (opencode) => (await opencode.recorded("request")).map((request) => request.main);

  describe(`the record on version ${version}`, () => {
    test("each request is counted, and a subagent's is no main one", async (t) => {
      const opencode = await start(t);
      await (await opencode.send("build")).delegate("gh");
      assert.deepEqual(await mainRequests(opencode), [{ agent: "build", exposed: [], notHidden: [] }, undefined]);
    });

    test("a direct server is exposed, as it should be", async (t) => {
      const opencode = await start(t, {}, { ...settingsFor({ gh: "subagent", db: "direct" }), disables: SETTINGS.disables });
      await opencode.send("build");
      assert.deepEqual(await mainRequests(opencode), [{ agent: "build", exposed: ["db"], notHidden: [] }]);
    });

    test("a server to which the agent has no other way is noted as not hidden", async (t) => {
      const permission = { [PROXY]: "deny", [task]: { gh: "deny" } };
      const opencode = await start(t, { agent: { build: { mode: "primary", permission } } });
      await opencode.send("build");
      assert.deepEqual(await mainRequests(opencode), [{ agent: "build", exposed: ["gh"], notHidden: ["gh"] }]);
    });

    test("a subagent that the user talks to carries its server, as it should", async (t) => {
      const opencode = await start(t);
      await opencode.send("gh");
      assert.deepEqual(await mainRequests(opencode), [{ agent: "gh", exposed: ["gh"], notHidden: [] }]);
    });

    test("a search's answer counts against later requests, until a compaction", async (t) => {
      const opencode = await start(t);
      const { session, call } = await opencode.send("build");
      const answer = await call(PROXY, { search: "x" });
      await opencode.send("build", { session });
      await opencode.compact(session);
      await opencode.send("build", { session });
      const saved = (await opencode.recorded("request")).map((request) => request.charsSaved);
      assert.deepEqual([saved[1], saved.at(-1)], [saved[0] - JSON.stringify(answer).length, saved[0]]);
    });

    test("a result counts only as far as the model gets it", async (t) => {
      const opencode = Object.assign(await start(t), { resultText: "line\n".repeat(100_000) });
      await (await opencode.send("build")).call("gh_read");
      assert.deepEqual((await opencode.recorded("call")).map((call) => call.chars), [DEFAULT_OUTPUT_BYTES]);
    });
  });
}
