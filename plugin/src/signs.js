// The spellings by which a config says what is ours.
/** @import { Rule } from "./rules.js" */

export const PROXY_TOOL = "triage_mcp_proxy";

/** @type {(server: string) => string} */
export const prefixOf = (server) => `${server.replace(/[^\w-]/g, "_")}_`;

/**
 * The prefixes of the servers that a generated subagent is for.
 * @type {(rules: Rule[]) => string[]}
 */
export const markedPrefixes = (rules) =>
  rules.flatMap((own) => /^mcp-triage:([\w-]+)$/.exec(own.permission)?.slice(1).map(prefixOf) ?? []);

/**
 * A later marker with an allow takes a pin back.
 * @type {(rules: Rule[]) => string[]}
 */
export const pinnedTools = (rules) => {
  const marks = rules.filter((own) => own.permission.startsWith("mcp-triage:pin:"));
  const last = new Map(marks.map((own) => [own.permission.slice("mcp-triage:pin:".length), own.action]));
  return [...last].filter(([tool, action]) => action === "deny" && /^[\w-]+$/.test(tool)).map(([tool]) => tool);
};

/**
 * `gh_` for our disables `gh_**` and `gh?read_item`. A `gh_*` is someone else's.
 * @type {(key: string) => string | undefined}
 */
export const disabledPrefix = (key) => {
  const found = /^([\w-]+)(?:_\*{2,}|\?[\w-]+\**)$/.exec(key);
  return found ? `${found[1]}_` : undefined;
};

/**
 * An agent's rules without our disables. Only those for `ours` count: `web?etch` is the user's.
 * @type {(rules: Rule[], ours: string[]) => Rule[]}
 */
export const rightsIn = (rules, ours) => rules.filter((own) => !ours.includes(disabledPrefix(own.permission) ?? ""));
