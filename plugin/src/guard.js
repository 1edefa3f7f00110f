// The rules under which a generated subagent works. They copy its caller's, so OpenCode judges each call as it would there.
import { BASIC_TOOLS, belongsIn, isAddedTo, isNote } from "./agents.js";
import { matches, mayMatchPrefix, opensServer, rule, stricterRules } from "./rules.js";
/** @import { Subagent } from "./agents.js" */
/** @import { ToolName } from "./names.js" */
/** @import { Rule } from "./rules.js" */

/** What changes files, delegates or does other work that is not the server's, on either version. */
const WORKING_TOOLS = [
  ["bash", "shell", "edit", "task", "subagent", "plan_enter", "plan_exit"],
  ["glob", "list", "lsp", "skill", "todowrite", "question", "webfetch", "websearch", "codesearch"],
].flat();

/**
 * Denies for the other servers, so that no catalog or search shows them. Where a glob would hit more, as
 * `gh_*` does in the subagent of `gh_ci`, there is none, and the check before each call does the work.
 * @type {(subagent: Subagent, servers: string[]) => Rule[]}
 */
const otherServerDenies = (subagent, servers) => {
  const isSafeToDeny = (/** @type {string} */ server) => {
    const glob = `${server}_*`;
    if (subagent.servers.some((stem) => mayMatchPrefix(glob, `${stem}_`))) return false;
    if (subagent.additions.some((each) => opensServer(each, server))) return false;
    return !BASIC_TOOLS.some((name) => matches(glob, name));
  };
  return [...servers, "opencode"].filter(isSafeToDeny).map((server) => rule(`${server}_*`, "deny"));
};

/**
 * What the user has added to the subagent, never above the caller's rights. Each limit is first written as a
 * deny, and then opened again by exact name: `gh_*: ask` itself would overrule the caller's `gh_delete: deny`.
 * @type {(subagent: Subagent, caller: Rule[], tools: ToolName[]) => Rule[]}
 */
const addedRules = (subagent, caller, tools) => {
  const { additions } = subagent;
  const limits = additions.filter((each) => each.action !== "allow");
  const rules = limits.map((each) => rule(each.permission, "deny", each.pattern));

  const serverTools = tools.filter((tool) => belongsIn(subagent, tool)).map((tool) => tool.name);
  const isGiven = new Set([...BASIC_TOOLS, ...serverTools]);
  const spelledOut = additions.map((each) => each.permission).filter((name) => !/[*?]/.test(name));
  for (const name of new Set([...isGiven, ...WORKING_TOOLS, ...spelledOut])) {
    if (!isGiven.has(name) && !isAddedTo(subagent, name)) continue;
    if (!additions.some((each) => matches(each.permission, name))) continue;
    const exact = stricterRules(name, caller, [rule(name, isGiven.has(name) ? "allow" : "deny"), ...additions]);
    if (exact.some((each) => each.action !== "deny")) rules.push(...exact);
  }
  return rules;
};

/**
 * @typedef {object} Delegation
 * @property {Subagent} subagent
 * @property {Rule[]} caller The rules of the calling agent, and then those of its session.
 * @property {Rule[]} inherited The denies that OpenCode gave the child, which the copy would overrule.
 * @property {string[]} servers Every server's stem.
 * @property {ToolName[]} tools The MCP tools that are known.
 */

/** @type {(delegation: Delegation) => Rule[]} */
export const guardRules = ({ subagent, caller, inherited, servers, tools }) => [
  ...caller.filter((each) => !isNote(each)),
  ...WORKING_TOOLS.map((name) => rule(name, "deny")),
  ...otherServerDenies(subagent, servers),
  ...addedRules(subagent, caller, tools),
  ...inherited,
];
