// Which agents give up a server's tools, decided on the rules that other plugins have left.
import { ourPrefixes } from "./guard.js";
import { actionOf, isSame, onTools, rule, stricter } from "./rules.js";
import { disabledPrefix, markedPrefixes, pinnedTools, rightsIn } from "./signs.js";
/** @import { Agent, Rule } from "./rules.js" */

/**
 * @typedef {Agent & { keys: string[] }} KeyedAgent `keys` also has those that hold no rule.
 * @typedef {{ name: string, remove: string[], add: Rule[] }} Adjustment
 */

/**
 * What to change, for each agent that needs it. `delegate` is the tool that calls a subagent.
 * @type {(agents: KeyedAgent[], delegate: string) => Adjustment[]}
 */
export const adjustments = (agents, delegate) => {
  const ours = ourPrefixes(agents);
  const leads = agents.filter((agent) => agent.mode !== "subagent" && !["title", "summary", "compaction"].includes(agent.name));
  const byPrefix = (/** @type {string[]} */ keys) => {
    /** @type {Map<string | undefined, string[]>} */
    const groups = new Map();
    for (const key of keys) groups.set(disabledPrefix(key), [...(groups.get(disabledPrefix(key)) ?? []), key]);
    return groups;
  };
  // The planner chose these keys so that they hit nothing but the server.
  const denied = agents.map((agent) => byPrefix(agent.rules.filter((own) => own.action === "deny").map((own) => own.permission)));
  const marks = agents.map((agent) => markedPrefixes(agent.rules));

  const adjust = (/** @type {KeyedAgent} */ agent) => {
    /** @type {Adjustment} */
    const change = { name: agent.name, remove: [], add: [] };
    const [rights, keys] = [rightsIn(agent.rules, ours), byPrefix(agent.keys)];
    for (const prefix of ours) {
      const subagents = agents.filter((_, at) => marks[at].includes(prefix));
      const calling = (/** @type {Agent} */ subagent) => actionOf(agent.rules, delegate, subagent.name);
      if (keys.has(prefix)) {
        if (subagents.every((subagent) => calling(subagent) === "deny")) change.remove.push(...(keys.get(prefix) ?? []));
      } else if (subagents.some((subagent) => calling(subagent) === "allow" && losesNothing(rights, subagent, prefix))) {
        const model = denied.find((groups) => groups.has(prefix))?.get(prefix) ?? [];
        change.add.push(...model.map((key) => rule(key, "deny")));
      }
    }
    const after = [...agent.rules.filter((own) => !change.remove.includes(own.permission)), ...change.add];
    for (const tool of pinnedTools(agent.rules)) {
      const [right, prefix] = [actionOf(rights, tool), ours.findLast((own) => tool.startsWith(own))];
      if (!prefix || right === actionOf(after, tool)) continue;
      // Under a key of ours, so that it never counts as a right.
      const key = `${prefix.slice(0, -1)}?${tool.slice(prefix.length)}`;
      change.remove.push(key);
      change.add = [...change.add.filter((own) => own.permission !== key), rule(key, right)];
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
