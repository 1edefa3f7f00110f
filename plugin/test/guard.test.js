import assert from "node:assert/strict";
import { test } from "node:test";

import { recognised } from "../src/agents.js";
import { guardRules } from "../src/guard.js";
import { actionOf, rule } from "../src/rules.js";
import { rulesOf, subagentEntry } from "./support/config.js";

const TOOLS = ["gh_read", "gh_delete", "gh_ci_run", "db_read"].map((name) => ({ name, server: name.replace(/_[a-z]+$/, "") }));
const ALLOW_ALL = rule("*", "allow");

const guardedBy = (entryRules, caller) => {
  const { subagent } = recognised({ name: "sub", mode: "subagent", rules: [ALLOW_ALL, ...entryRules] });
  return guardRules({ subagent, caller, inherited: [], servers: ["gh", "gh_ci", "db", "external"], tools: TOOLS });
};
const guarded = (added, caller = {}, server = "gh") => guardedBy(rulesOf(subagentEntry(server, added).permission), [ALLOW_ALL, ...rulesOf(caller)]);

test("the deny for another server does not hit a longer name", () => {
  assert.equal(actionOf(guarded({}, {}, "gh_ci"), "gh_ci_run", "*"), "allow");
});

test("the deny for another server does not hit a permission of OpenCode's", () => {
  assert.equal(actionOf(guarded({}), "external_directory", "/saved"), "allow");
});

test("an added allow after an added deny opens that tool", () => {
  const rules = guarded({ "gh_*": "deny", gh_read: "allow" });
  assert.deepEqual([actionOf(rules, "gh_read", "*"), actionOf(rules, "gh_delete", "*")], ["allow", "deny"]);
});

test("an added ask keeps a tool that is not known yet from running unasked", () => {
  assert.equal(actionOf(guarded({ "gh_*": "ask" }), "gh_new", "*"), "deny");
});

test("an added ask on everything gives no working tool", () => {
  const rules = guarded({ "*": "ask" });
  assert.deepEqual([actionOf(rules, "gh_read", "*"), actionOf(rules, "bash", "ls")], ["ask", "deny"]);
});

test("an added tool keeps to the patterns that it was given", () => {
  const rules = guarded({ bash: { "git *": "allow" } });
  assert.deepEqual([actionOf(rules, "bash", "git log"), actionOf(rules, "bash", "rm x")], ["allow", "deny"]);
});

test("an entry that a second file repeats is still open", () => {
  const entry = rulesOf(subagentEntry("gh").permission);
  assert.equal(actionOf(guardedBy([...entry, ...entry], [ALLOW_ALL]), "gh_read", "*"), "allow");
});

test("no pair of rule lists gives the subagent more than its caller", () => {
  const order = ["deny", "ask", "allow"];
  const keys = ["*", "gh_*", "*_delete", "gh_read", "db_*", "bash", "read", "b*"];
  const patterns = ["*", "*", "git *", "*.env", "git push*"];
  let seed = 1;
  const pick = (choices) => choices[(seed = (seed * 48271) % 2147483647) % choices.length];
  const someRules = () => Array.from({ length: pick([0, 1, 2, 3, 5]) }, () => rule(pick(keys), pick(order), pick(patterns)));
  for (let round = 0; round < 3000; round++) {
    const [caller, added] = [[ALLOW_ALL, ...someRules()], someRules()];
    const rules = guardedBy([...rulesOf(subagentEntry("gh").permission), ...added], caller);
    for (const tool of ["gh_read", "gh_delete", "gh_new", "db_read", "bash", "read"]) {
      for (const subject of ["*", "git log", "git push", "a.env"]) {
        const [inside, outside] = [rules, caller].map((list) => order.indexOf(actionOf(list, tool, subject)));
        assert.ok(inside <= outside, JSON.stringify({ tool, subject, caller, added }));
      }
    }
  }
});
