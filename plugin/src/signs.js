// The spellings by which a config says what is ours.
/** @import { Agent, Rule } from "./rules.js" */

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
const disabledPrefix = (key) => {
  const found = /^([\w-]+)(?:_\*{2,}|\?[\w-]+\**)$/.exec(key);
  return found ? `${found[1]}_` : undefined;
};

/** @type {(tool: string) => string} A key of our own for just this tool, since no tool's name has a space. */
export const pinKey = (tool) => `${tool} *`;

/** Which rules are ours, going by what the generated subagents say. */
export class Signs {
  /** @param {Agent[]} agents */
  constructor(agents) {
    /** The prefixes that our disables may have. */
    this.prefixes = [...new Set(agents.flatMap((agent) => markedPrefixes(agent.rules)))];
    const keys = agents.flatMap((agent) => agent.rules.map((own) => own.permission));
    /** The rules that a user had written in our spelling. */
    this.theirs = new Set(keys.filter((key) => key.startsWith("mcp-triage/theirs/")));
  }

  /** @type {(agent: string, key: string) => string | undefined} The prefix that a key of ours hides. `web?etch` hides none. */
  hiddenBy = (agent, key) => {
    const prefix = disabledPrefix(key);
    return prefix && this.prefixes.includes(prefix) && !this.theirs.has(`mcp-triage/theirs/${agent}/${key}`) ? prefix : undefined;
  };

  /** @type {(agent: Agent, later?: Rule[]) => Rule[]} An agent's rules and then `later`, without our disables and pins. */
  rightsOf = ({ name, rules }, later = []) => {
    const pins = pinnedTools(rules).map(pinKey);
    return [...rules, ...later].filter((own) => !this.hiddenBy(name, own.permission) && !pins.includes(own.permission));
  };
}
