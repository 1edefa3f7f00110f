import assert from "node:assert/strict";
import { test } from "node:test";

import { Binary } from "../src/binary.js";
import { Helper } from "../src/helper.js";
import { Servers } from "../src/servers.js";
import { installBinary, settingsFor } from "./support/binary.js";

const WORKING = { settings: settingsFor({ "my.db": "lazy" }) };
const TOOLS = [{ name: "gh_read", server: "gh" }];

const start = (t, kind) => {
  const { folder, asked } = installBinary(kind);
  const servers = new Servers();
  servers.noteTools("gh", new Map([["gh_read", { name: "read", inputSchema: {} }]]), { isComplete: true });
  const helper = new Helper(new Binary(folder, "1.19.5"), servers);
  t.after(() => helper.binary.stop());
  return { helper, asked };
};

test("a binary that works gives the settings, by the stem of each name", async (t) => {
  assert.deepEqual((await start(t, WORKING).helper.settings()).servers, { my_db: { mode: "lazy", wrap: null } });
});

test("a binary that works resolves a call", async (t) => {
  assert.equal((await start(t, WORKING).helper.step("session", TOOLS, { tool: "gh_read" })).call.name, "gh_read");
});

test("a server that has not changed is reported once", async (t) => {
  const { helper, asked } = start(t, WORKING);
  await helper.step("session", TOOLS, {});
  await helper.step("session", TOOLS, {});
  assert.equal(asked("learn").length, 1);
});

test("the names of the tools are sent only when they differ from the last question's", async (t) => {
  const { helper, asked } = start(t, WORKING);
  for (const tools of [TOOLS, [...TOOLS], [], TOOLS]) await helper.step("session", tools, {});
  assert.deepEqual(asked("step").map(({ tools }) => tools), [["gh_read"], undefined, [], ["gh_read"]]);
});

test("a binary that dies is replaced by one that knows the tools", async (t) => {
  const { helper } = start(t, WORKING);
  await helper.step("session", TOOLS, {});
  (await helper.binary.connect()).kill();
  assert.deepEqual(await helper.step("session", TOOLS, { search: "x" }), { text: "gh_read" });
});

const FAULTS = {
  missing: undefined,
  failing: "exit 2",
  older: `read -r _; echo '{"id":1,"result":{"serverInfo":{"name":"mcp-triage-plugin-1"}}}'; read -r _`,
  garbled: "echo nonsense; read -r _",
  hung: "exec /bin/sleep 60",
};

for (const [fault, script] of Object.entries(FAULTS)) {
  test(`a binary that is ${fault} gives no answer, and no error`, async (t) => {
    const { helper } = start(t, { script });
    const question = { session: "session", tools: TOOLS, kind: "message", text: "please" };
    const answers = [await helper.settings(), await helper.step("session", TOOLS, { search: "x" }), await helper.hint(question)];
    assert.deepEqual(answers, [undefined, undefined, undefined]);
  });
}
