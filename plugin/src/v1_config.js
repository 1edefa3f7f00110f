// Applies reach to the config of OpenCode 1, in which an agent's rules are a map.
import { adjustments } from "./reach.js";
import { actionOf, onTools, rule } from "./rules.js";
import { PROXY_TOOL, markedPrefixes, prefixOf } from "./signs.js";
/** @import { Action, Rule } from "./rules.js" */

/**
 * @typedef {Record<string, Action | Record<string, Action>>} RuleMap
 * @typedef {{ mode?: string, disable?: boolean, permission?: RuleMap | Action }} AgentEntry
 * @typedef {{ enabled?: boolean, command?: string[], url?: string, environment?: Record<string, string>, headers?: object }} ServerEntry
 * @typedef {{ agent?: Record<string, AgentEntry>, permission?: RuleMap | Action, mcp?: Record<string, ServerEntry> }} Config
 */

/** @type {Record<string, string>} */
const BUILT_IN_MODES = { build: "primary", plan: "primary", general: "subagent", explore: "subagent" };

/** @type {(rules: RuleMap | Action | undefined) => RuleMap} */
const asMap = (rules) => (typeof rules === "string" ? { "*": rules } : { ...rules });

/** @type {(rules: RuleMap | Action | undefined) => Rule[]} */
const flattened = (rules) =>
  Object.entries(asMap(rules)).flatMap(([key, setting]) =>
    typeof setting === "string"
      ? [rule(key, setting)]
      : Object.entries(setting ?? {}).map(([pattern, action]) => rule(key, action, pattern)),
  );

/**
 * Other plugins change the config before and after us, so each read of `config.agent` decides anew.
 * @type {(config: Config, proxied: string[]) => void}
 */
export const keepInReach = (config, proxied) => {
  let entries = config.agent ?? {};
  /** @type {[agent: string, key: string, action: Action][]} */
  let added = [];
  let decidedOn = "";
  const state = () => JSON.stringify([entries, config.permission]);

  /** @type {(name: string, remove: string[], add: Rule[]) => void} */
  const change = (name, remove, add) => {
    const entry = (entries[name] ??= {});
    const map = asMap(entry.permission);
    for (const key of [...remove, ...add.map((own) => own.permission)]) delete map[key];
    for (const own of add) map[own.permission] = own.action;
    entry.permission = map;
    added.push(...add.map((own) => /** @type {(typeof added)[0]} */ ([name, own.permission, own.action])));
  };

  const decide = () => {
    for (const [name, key, action] of added.splice(0)) {
      if (asMap(entries[name]?.permission)[key] === action) change(name, [key], []);
    }
    const topLevel = flattened(config.permission);
    const names = [...new Set([...Object.keys(BUILT_IN_MODES), ...Object.keys(entries)])];
    const agents = names.map((name) => ({
      name,
      mode: entries[name]?.mode ?? BUILT_IN_MODES[name] ?? "all",
      isDisabled: entries[name]?.disable,
      keys: Object.keys(asMap(entries[name]?.permission)),
      rules: [rule("*", name === "explore" ? "deny" : "allow"), ...topLevel, ...flattened(entries[name]?.permission)],
    }));
    for (const { name, remove, add } of adjustments(agents, "task")) change(name, remove, add);
    // The proxy is the only way to these servers, and grants nothing, since each call is judged by itself.
    for (const { name, rules } of agents.filter((agent) => !agent.isDisabled && !["title", "summary", "compaction"].includes(agent.name))) {
      const usesOne = () => proxied.some((server) => onTools(rules, prefixOf(server)).some(([, action]) => action !== "deny"));
      if (actionOf(rules, PROXY_TOOL) === "deny" && !markedPrefixes(rules).length && usesOne()) {
        change(name, [], [rule(PROXY_TOOL, "allow")]);
      }
    }
  };

  const get = () => {
    try {
      if (state() !== decidedOn) decide();
      decidedOn = state();
    } catch {
      // The files alone are safe.
    }
    return entries;
  };
  const set = (/** @type {Config["agent"]} */ value) => {
    entries = value ?? {};
  };
  Object.defineProperty(config, "agent", { get, set, enumerable: true, configurable: true });
};
