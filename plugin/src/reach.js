// Which agents give up a server's tools, decided on the rules that other plugins have left.
import { actionOf, isSame, onTools, rule, stricter } from "./rules.js";
import { Signs, markedPrefixes, pinKey, pinnedTools } from "./signs.js";
/** @import { Agent, Rule } from "./rules.js" */

/**
 * @typedef {Agent & { keys: string[], isDisabled?: boolean }} KeyedAgent `keys` also has those that hold no rule.
 * @typedef {{ name: string, remove: string[], add: Rule[] }} Adjustment
 */

/**
 * What to change, for each agent that needs it. `delegate` is the tool that calls a subagent.
 * @type {(agents: KeyedAgent[], delegate: string) => Adjustment[]}
 */
export const adjustments = (agents, delegate) => {
  const signs = new Signs(agents);
  const isLead = (/** @type {KeyedAgent} */ own) =>
    own.mode !== "subagent" && !own.isDisabled && !["title", "summary", "compaction"].includes(own.name);
  const leads = agents.filter(isLead);
  const byPrefix = (/** @type {Agent} */ agent, /** @type {string[]} */ keys) => {
    /** @type {Map<string, string[]>} */
    const groups = new Map();
    for (const key of keys) {
      const prefix = signs.hiddenBy(agent.name, key);
      if (prefix) groups.set(prefix, [...(groups.get(prefix) ?? []), key]);
    }
    return groups;
  };
  const deniedTo = (/** @type {Agent} */ agent) => agent.rules.filter((own) => own.action === "deny").map((own) => own.permission);
  const denied = agents.map((agent) => byPrefix(agent, deniedTo(agent)));
  const plain = agents.filter(({ name }) => name === "general").flatMap(deniedTo);
  /** @type {(prefix: string) => string[]} The planner chose these keys so that they hit nothing but the server. */
  const disablesOf = (prefix) =>
    denied.find((groups) => groups.has(prefix))?.get(prefix) ?? (plain.includes(`${prefix}*`) ? [`${prefix}**`] : []);
  const marks = agents.map((agent) => markedPrefixes(agent.rules));

  const adjust = (/** @type {KeyedAgent} */ agent) => {
    /** @type {Adjustment} */
    const change = { name: agent.name, remove: [], add: [] };
    const [rights, keys] = [signs.rightsOf(agent), byPrefix(agent, agent.keys)];
    for (const prefix of signs.prefixes) {
      const subagents = agents.filter((own, at) => marks[at].includes(prefix) && !own.isDisabled);
      const calling = (/** @type {Agent} */ subagent) => actionOf(agent.rules, delegate, subagent.name);
      if (keys.has(prefix)) {
        if (subagents.every((subagent) => calling(subagent) === "deny")) change.remove.push(...(keys.get(prefix) ?? []));
      } else if (subagents.some((subagent) => calling(subagent) === "allow" && losesNothing(rights, subagent, prefix))) {
        const free = disablesOf(prefix).map((key) => (signs.hiddenBy(agent.name, key) ? key : `${key}*`));
        change.add.push(...free.map((key) => rule(key, "deny")));
      }
    }
    const after = [...agent.rules.filter((own) => !change.remove.includes(own.permission)), ...change.add];
    for (const tool of pinnedTools(agent.rules)) {
      const right = actionOf(rights, tool);
      if (right === actionOf(after, tool)) continue;
      change.remove.push(pinKey(tool));
      change.add.push(rule(pinKey(tool), right));
    }
    return change;
  };
  return leads.map(adjust).filter((change) => change.remove.length || change.add.length);
};

/**
 * It has tools of the server, has not asked for one by name, and has no less through the subagent.
 * @type {(rights: Rule[], subagent: Agent, prefix: string) => boolean}
 */
const losesNothing = (rights, subagent, prefix) => {
  const [own, theirs] = [onTools(rights, prefix), onTools(subagent.rules, prefix)];
  const optsIn = (/** @type {Rule} */ one) =>
    one.action === "allow" && one.permission.startsWith(prefix) && !subagent.rules.some((other) => isSame(one, other));
  const isCovered = isSame(own.slice(0, theirs.length), theirs)
    ? own.slice(theirs.length).every(([, action]) => action === "deny") || theirs.every(([, action]) => action === "allow")
    : isSame(stricter(own, theirs), own);
  return own.some(([, action]) => action !== "deny") && !rights.some(optsIn) && isCovered;
};
