import assert from "node:assert/strict";
import { test } from "node:test";

import { matches, overlap } from "../src/glob.js";
import { guardRules, restoringRules, ruleChild } from "../src/guard.js";
import { adjustments } from "../src/reach.js";
import { actionOf, rule } from "../src/rules.js";
import { Signs } from "../src/signs.js";
import { keepInReach } from "../src/v1_config.js";
import { holdServers } from "../src/v1_servers.js";
import { withoutServers } from "../src/v2_catalog.js";

const rules = (map) => Object.entries({ "*": "allow", ...map }).map(([key, action]) => rule(key, action));
const agent = (name, mode, map) => ({ name, mode, rules: rules(map), keys: Object.keys(map) });
const gh = agent("gh", "subagent", { "mcp-triage:gh": "deny", bash: "deny" });

const dice = (seed) => (limit) => (seed = (seed * 48271) % 2147483647) % limit;
const names = [""];
for (let at = 0; at < 121; at++) names.push(...["a", "b", "c"].map((letter) => names[at] + letter));
const anyGlob = (roll) => Array.from({ length: 1 + roll(3) }, () => "ab*?"[roll(4)]).join("");

test("an overlap matches just what both globs match", () => {
  const roll = dice(7);
  for (let round = 0; round < 300; round++) {
    const [left, right] = [anyGlob(roll), anyGlob(roll)];
    for (const name of names) {
      const expected = matches(left, name) && matches(right, name);
      assert.equal(overlap(left, right).some((glob) => matches(glob, name)), expected, `${left} ${right} ${name}`);
    }
  }
});

test("under the guard each tool has the stricter of the two agents' actions", () => {
  const [roll, order] = [dice(11), ["deny", "ask", "allow"]];
  const some = () => Array.from({ length: roll(4) }, () => rule(["gh_", "*"][roll(2)] + anyGlob(roll), order[roll(3)]));
  for (let round = 0; round < 200; round++) {
    const shared = [rule("*", "allow"), ...some()];
    const [caller, subagent] = [[...shared, ...some()], [...shared, rule("mcp-triage:gh", "deny"), ...some()]];
    const guarded = [...subagent, ...guardRules(subagent, caller, ["gh", "db"])];
    for (const name of names.map((own) => `gh_${own}`)) {
      const least = Math.min(...[caller, subagent].map((own) => order.indexOf(actionOf(own, name))));
      assert.equal(actionOf(guarded, name), order[least], JSON.stringify({ name, caller, subagent }));
    }
    assert.equal(actionOf(guarded, "db_drop"), "deny");
  }
});

test("a later server with a longer prefix is denied, and the caller's limits on reading hold", () => {
  const guarded = guardRules(gh.rules, [...rules({}), rule("read", "deny", "*.key")], ["gh", "gh_ci"]);
  assert.deepEqual([actionOf(guarded, "gh_ci_run"), actionOf(guarded, "gh_run")], ["deny", "allow"]);
  assert.deepEqual([actionOf(guarded, "read", "a.key"), actionOf(guarded, "read", "a.txt")], ["deny", "allow"]);
});

test("a child of an unknown caller gets no rules, but an error", async () => {
  const host = { session: async () => ({ rules: [] }), lastAgent: async () => "gone", servers: async () => [] };
  await assert.rejects(ruleChild(host, "child", { parent: "root", agent: "gh", rules: [] }, [gh]), /caller is unknown/);
});

test("an agent in a child session gets back its own rights and no more", () => {
  const scout = agent("scout", "all", { gh_delete: "deny", "gh_**": "deny" });
  const restored = [...scout.rules, ...restoringRules(scout, [], new Signs([gh]))];
  assert.deepEqual([actionOf(restored, "gh_read"), actionOf(restored, "gh_delete")], ["allow", "deny"]);
});

test("tools leave whoever can delegate freely, and return to whoever cannot", () => {
  const agents = [
    gh,
    agent("build", "primary", { "gh_**": "deny" }),
    agent("new", "primary", {}),
    agent("asks", "primary", { task: "ask" }),
    agent("wants", "primary", { gh_read: "allow" }),
    agent("alone", "primary", { task: "deny", "gh_**": "deny" }),
  ];
  assert.deepEqual(adjustments(agents, "task"), [
    { name: "new", remove: [], add: [rule("gh_**", "deny")] },
    { name: "alone", remove: ["gh_**"], add: [] },
  ]);
});

test("on version 1, what a later plugin changes is decided anew", () => {
  const permission = { "mcp-triage:gh": "deny" };
  const config = { agent: { build: { permission: { "gh_**": "deny" } }, gh: { mode: "subagent", permission } } };
  keepInReach(config, []);
  config.agent = { ...config.agent, late: { mode: "primary" } };
  assert.deepEqual(config.agent.late.permission, { "gh_**": "deny" });
  config.agent.late.permission.task = "deny";
  assert.deepEqual(config.agent.late.permission, { task: "deny" });
});

test("a proxied server leaves the catalog and the instructions, and another stays", () => {
  const block = (name) => `- ${name} (2 tools)\n  - tools.${name}.a({\n  id: string,\n}): Promise<unknown>\n`;
  const advice = (name) => `  <server name="${name}">\n    Be kind.\n  </server>\n`;
  const text = (...servers) => `${servers.map(block).join("")}\n<mcp_instructions>\n${servers.map(advice).join("")}</mcp_instructions>`;
  assert.equal(withoutServers(text("db", "gh"), ["db"]), text("gh"));
});

test("an agent that resumes a guarded session has its own rights there", async () => {
  const reviewer = agent("reviewer", "subagent", { "gh_*": "deny" });
  const session = { parent: "root", agent: "reviewer", rules: guardRules(gh.rules, rules({}), ["gh"]) };
  await ruleChild({ write: async (_, __, ours) => session.rules.push(...ours) }, "child", session, [gh, reviewer]);
  const now = [...reviewer.rules, ...session.rules];
  assert.deepEqual(["gh_read", "bash", "task"].map((name) => actionOf(now, name)), ["deny", "allow", "deny"]);
});

test("a user's own deny in our spelling is not taken out", () => {
  const marked = { ...gh, rules: [...gh.rules, rule("mcp-triage/theirs/audit/gh_**", "deny")] };
  assert.deepEqual(adjustments([marked, agent("audit", "primary", { task: "deny", "gh_**": "deny" })], "task"), []);
});

test("a pin lets in that tool and none with a like name", () => {
  const build = agent("build", "primary", { "gh-ci_run": "deny", "mcp-triage:pin:gh_ci_run": "deny", "gh_**": "deny" });
  const after = [...build.rules, ...adjustments([gh, build], "task")[0].add];
  assert.deepEqual(["gh_ci_run", "gh-ci_run", "gh_ci_runs"].map((tool) => actionOf(after, tool)), ["allow", "deny", "deny"]);
});

test("on version 1, a disabled subagent gives its tools back, and `explore` gets the proxy", () => {
  const off = { mode: "subagent", disable: true, permission: { "mcp-triage:gh": "deny" } };
  const config = { permission: { "db_*": "allow" }, agent: { build: { permission: { "gh_**": "deny" } }, gh: off } };
  keepInReach(config, ["db"]);
  assert.deepEqual([config.agent.build.permission, config.agent.explore.permission], [{}, { triage_mcp_proxy: "allow" }]);
});

test("on version 1, a server that another plugin changes or switches off is not proxied", () => {
  const all = ["kept", "copied", "replaced", "before", "after", "changed"];
  const config = { mcp: Object.fromEntries(all.map((name) => [name, { command: [name, "serve"] }])) };
  config.mcp.before.enabled = false;
  const held = holdServers(config, all.map((name) => ({ name, entry: { command: [name, "serve"] } })));
  config.mcp.after.enabled = false;
  config.mcp.replaced = { ...config.mcp.replaced, enabled: false };
  config.mcp = { ...config.mcp, copied: { ...config.mcp.copied }, changed: { ...config.mcp.changed, command: ["other"] } };
  assert.deepEqual(held(), ["kept", "copied"]);
  assert.deepEqual(all.filter((name) => config.mcp[name].enabled !== false), ["changed"]);
});
