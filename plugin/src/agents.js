// Agents, and how a generated subagent is told from the others.
import { permissionOf } from "./names.js";
import { matches, rule } from "./rules.js";
/** @import { ToolName } from "./names.js" */
/** @import { Rule } from "./rules.js" */

/**
 * @typedef {object} Subagent What the rules of a generated subagent say.
 * @property {string[]} servers The stems in its markers.
 * @property {boolean} hasDenyList An older or a `--no-plugin` install wrote it, with a deny for each tool and none for `*`.
 * @property {Rule[]} topLevel OpenCode's defaults and the config's top-level rules.
 * @property {Rule[]} additions What its entry says besides `"*": false` and the markers.
 */
/** @typedef {{ name: string, mode: string, description?: string, rules: Rule[], subagent?: Subagent }} Agent */

/** What every generated subagent may use besides its servers, as far as its caller may. */
export const BASIC_TOOLS = [
  ["read", "grep", "external_directory", "execute"],
  // OpenCode's own plumbing, which does no work.
  ["invalid", "doom_loop", "StructuredOutput", "_noop"],
].flat();

/** A deny list has these unless the user has taken them out. */
const REMOVABLE_DENIES = ["bash", "shell", "edit", "glob", "list", "lsp", "skill", "webfetch", "websearch"];
/** These follow the marker in a deny list, even after a formatter has sorted its keys. */
const SIGNS_OF_A_DENY_LIST = ["question", "skill", "todowrite", "webfetch", "websearch"];
/** The user may have taken some of them out. */
const FEWEST_SIGNS = 3;
/** OpenCode's agents that nobody gives rules, so those that they share are the top-level ones. */
const HOUSEKEEPERS = ["title", "summary", "compaction"];

const MARKER = /^mcp-triage:([\w-]+)$/;

/** @type {(candidate: Rule) => boolean} */
export const isMarker = (candidate) => MARKER.test(candidate.permission);

/**
 * Keys such as `mcp-triage:gh` and `mcp-triage/session` name no tool.
 * @type {(candidate: Rule) => boolean}
 */
export const isNote = (candidate) => /^mcp-triage[:/]/.test(candidate.permission);

/** @type {(rules: Rule[]) => Subagent | undefined} */
const subagentOf = (rules) => {
  const firstMarker = rules.findIndex(isMarker);
  if (firstMarker < 0) return undefined;
  const isDenied = (/** @type {string} */ name) =>
    rules.slice(firstMarker).some((each) => each.permission === name && each.action === "deny");
  const hasDenyList = SIGNS_OF_A_DENY_LIST.filter(isDenied).length >= FEWEST_SIGNS;

  // The entry's own rules begin with its `"*": false`, which closes the subagent.
  const closing = rules.slice(0, firstMarker).findLastIndex((each) => each.permission === "*");
  // On version 1, a `"*": "ask"` of the user's takes the place of our `"*": false`.
  const start = rules[closing]?.action === "ask" ? closing : closing + 1;
  // Version 1 ends every agent's rules with an allow for the folder of saved results.
  const isAutomatic = (/** @type {Rule} */ each) => each.permission === "external_directory" && each.action === "allow";
  // On version 2, an entry that a project repeats brings its `"*": false` once more.
  const lastMarker = rules.findLastIndex(isMarker);
  const isClosing = (/** @type {Rule} */ each, /** @type {number} */ position) =>
    position < lastMarker && each.permission === "*" && each.action === "deny";
  const written = rules
    .filter((each, position) => position >= start && !isClosing(each, position))
    .filter((each) => !isNote(each) && !isAutomatic(each));
  const implied = hasDenyList ? REMOVABLE_DENIES.map((name) => rule(name, "allow")) : [];
  const isLeftOut = (/** @type {Rule} */ allow) => !written.some((each) => each.permission === allow.permission);
  return {
    servers: [...new Set(rules.flatMap((each) => MARKER.exec(each.permission)?.[1] ?? []))],
    hasDenyList,
    topLevel: rules.slice(0, Math.max(closing, 0)),
    additions: [...implied.filter(isLeftOut), ...written],
  };
};

/** @type {(agent: Omit<Agent, "subagent">) => Agent} */
export const recognised = (agent) => ({ ...agent, subagent: subagentOf(agent.rules) });

/**
 * Whether the user has given the subagent this tool. A rule on `*` gives none.
 * @type {(subagent: Subagent, permission: string) => boolean}
 */
export const isAddedTo = ({ additions }, permission) =>
  additions.some((each) => each.action !== "deny" && each.permission !== "*" && matches(each.permission, permission));

/** @type {(subagent: Subagent, tool: ToolName) => boolean} */
export const belongsIn = (subagent, { name, server }) => {
  if (server !== undefined && subagent.servers.includes(server)) return true;
  return BASIC_TOOLS.includes(name) || isAddedTo(subagent, permissionOf(name));
};

/**
 * OpenCode gives an agent's rules as one list. This tells, for each, whether it came from the top level.
 * @type {(agent: Agent, agents: Agent[]) => boolean[]}
 */
export const whichAreTopLevel = (agent, agents) => {
  const keyOf = (/** @type {Rule} */ each) => `${each.action} ${each.permission} ${each.pattern}`;
  const housekeepers = agents.filter(({ name }) => HOUSEKEEPERS.includes(name));
  const [fewest] = (housekeepers.length ? housekeepers : agents).toSorted((a, b) => a.rules.length - b.rules.length);
  /** @type {Map<string, number>} */
  const unclaimed = new Map();
  for (const key of fewest.rules.map(keyOf)) unclaimed.set(key, (unclaimed.get(key) ?? 0) + 1);
  // Top-level rules come first, so of two equal rules the earlier one is theirs.
  return agent.rules.map(keyOf).map((key) => {
    const left = unclaimed.get(key) ?? 0;
    unclaimed.set(key, left - 1);
    return left > 0;
  });
};

const FALLBACK_PROMPT = /Do the task with your MCP tools\. If you have none, say [^.]*plugin is not loaded\./;
const WORKING_PROMPT =
  "Do the task with your MCP tools, for another agent. Then report what you did and found, " +
  "with the IDs, links and errors that it needs. If the tools cannot do it, say so.";

/**
 * The prompt in the file is written for a start without the plugin. The user's own words stay.
 * @type {(prompt: string) => string}
 */
export const withWorkingPrompt = (prompt) => prompt.replace(FALLBACK_PROMPT, WORKING_PROMPT);
