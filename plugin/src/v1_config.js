// Changes the config of OpenCode 1 as it loads: lifts our disables, and prepares the subagents and the servers.
import { recognised, withWorkingPrompt } from "./agents.js";
import { Disables } from "./disables.js";
import { isRouter, prepareRouter, wrapIfLazy } from "./entries.js";
import { rule } from "./rules.js";
/** @import { Agent } from "./agents.js" */
/** @import { ServerEntry } from "./entries.js" */
/** @import { Project } from "./project.js" */
/** @import { Action, Rule } from "./rules.js" */
/** @import { Settings } from "./settings.js" */

/** @typedef {Record<string, Action | Record<string, Action>>} RuleMap */
/**
 * @typedef {object} Config OpenCode has already copied the keys of each `tools` into the `permission` beside it.
 * @property {Record<string, { mode?: string, description?: string, prompt?: string, permission?: RuleMap }>} [agent]
 * @property {RuleMap} [permission]
 * @property {Record<string, boolean>} [tools]
 * @property {Record<string, ServerEntry>} [mcp]
 * @property {number} [subagent_depth]
 * @property {{ primary_tools?: string[] }} [experimental]
 * @property {{ max_bytes?: number }} [tool_output]
 */

/** @type {(map: RuleMap | Action | undefined) => Rule[]} */
const rulesOfMap = (map) => {
  if (typeof map === "string") return [rule("*", map)];
  return Object.entries(map ?? {}).flatMap(([key, setting]) => {
    if (typeof setting === "string") return rule(key, setting);
    return Object.entries(setting ?? {}).map(([pattern, action]) => rule(key, action, pattern));
  });
};

/**
 * The agents that the config has entries for, each with only the rules of its entry.
 * @type {(config: Config) => Agent[]}
 */
export const configuredAgents = (config) =>
  Object.entries(config.agent ?? {}).map(([name, entry]) =>
    recognised({ name, mode: entry?.mode ?? "all", description: entry?.description, rules: rulesOfMap(entry?.permission) }),
  );

/**
 * An older copy of this plugin turns `agent` and `mcp` into getters, which would put its disables back on each read
 * and keep its proxied servers switched off. It hides that switch from copies of an entry.
 * @type {(config: Config) => void}
 */
export const undoOlderCopy = (config) => {
  const isGetter = (/** @type {object} */ owner, /** @type {string} */ key) =>
    Boolean(Object.getOwnPropertyDescriptor(owner, key)?.get);
  for (const key of /** @type {const} */ (["agent", "mcp"])) {
    if (isGetter(config, key)) Object.defineProperty(config, key, { value: config[key], writable: true });
  }
  const entries = config.mcp ?? {};
  for (const [name, entry] of Object.entries(entries)) {
    if (isGetter(entry, "enabled")) entries[name] = { ...entry };
  }
};

/**
 * Returns false, with nothing changed, if this OpenCode keeps our disables somewhere else.
 * @type {(config: Config, settings: Settings) => boolean}
 */
export const liftDisables = (config, settings) => {
  const { permission = {}, tools = {} } = config;
  if (settings.disables.some((key) => tools[key] === false && permission[key] === undefined)) return false;
  const agents = configuredAgents(config);
  const disables = new Disables(settings, agents);
  for (const { permission: key } of rulesOfMap(permission).filter((each) => disables.hasTopLevel(each))) {
    delete permission[key];
    delete tools[key];
  }
  for (const { name, rules, subagent } of agents) {
    const entry = config.agent?.[name];
    if (!entry?.permission) continue;
    for (const { permission: key } of rules) {
      if (disables.hasInAgent(name, key)) delete entry.permission[key];
    }
    // Its deny list does not name the servers that we have just lifted. Closed, it works only under the guard.
    if (subagent?.hasDenyList) entry.permission = { "*": "deny", ...entry.permission };
    if (subagent && entry.prompt) entry.prompt = withWorkingPrompt(entry.prompt);
  }
  return true;
};

/** @type {(config: Config, project: Project) => void} */
export const prepareServers = (config, { servers, settings, helper }) => {
  /** @type {Record<string, string>} */
  const statuses = {};
  for (const [name, entry] of Object.entries(config.mcp ?? {})) {
    if (isRouter(name, entry, settings)) {
      servers.noteRouter(name);
      if (!prepareRouter(entry, helper.binary.program)) entry.enabled = false;
    } else {
      servers.noteFacts(name, { entry });
      wrapIfLazy(name, entry, settings, helper.binary.program);
    }
    statuses[name] = entry.enabled === false ? "disabled" : "pending";
  }
  servers.noteStatuses(statuses);
};
