// Lifts our disables on OpenCode 2, where each agent has its own copy of the top-level rules.
import { isMarker, whichAreTopLevel, withWorkingPrompt } from "./agents.js";
import { Disables } from "./disables.js";
import { rule } from "./rules.js";
import { agentOfNative, toNative } from "./v2_host.js";
/** @import { Agent } from "./agents.js" */
/** @import { Rule } from "./rules.js" */
/** @import { Settings } from "./settings.js" */
/** @import { NativeAgent } from "./v2_host.js" */

/** @typedef {{ list: () => NativeAgent[], update: (id: string, change: (agent: NativeAgent) => void) => void }} AgentEditor */

const CLOSED_BY_US = rule("mcp-triage/closed", "deny");

/**
 * The new rules of each agent whose rules have to change.
 * @type {(agents: Agent[], settings: Settings) => Map<string, Rule[]>}
 */
export const liftedRules = (agents, settings) => {
  const disables = new Disables(settings, agents);
  const changed = new Map();
  for (const agent of agents) {
    const mayBeOurs = (/** @type {Rule} */ each) =>
      disables.hasTopLevel(each) || disables.hasInAgent(agent.name, each.permission);
    let { rules } = agent;
    if (rules.some(mayBeOurs)) {
      const isTopLevel = whichAreTopLevel(agent, agents);
      rules = rules.filter((each, position) =>
        isTopLevel[position] ? !disables.hasTopLevel(each) : !disables.hasInAgent(agent.name, each.permission),
      );
    }
    const hasLost = rules.length < agent.rules.length;
    // Its deny list does not name the servers that we lift. Closed, it works only under the guard.
    const mustClose = agent.subagent?.hasDenyList && !rules.some((each) => each.permission === CLOSED_BY_US.permission);
    if (mustClose) rules = rules.toSpliced(rules.findIndex(isMarker), 0, rule("*", "deny"), CLOSED_BY_US);
    if (hasLost || mustClose) changed.set(agent.name, rules);
  }
  return changed;
};

/** @type {(editor: AgentEditor, settings: Settings) => void} */
export const liftInEditor = (editor, settings) => {
  const agents = editor.list().map(agentOfNative);
  const changed = liftedRules(agents, settings);
  for (const { name, subagent } of agents) {
    const rules = changed.get(name);
    if (!rules && !subagent) continue;
    editor.update(name, (agent) => {
      if (rules) agent.permissions = rules.map(toNative);
      if (subagent && agent.system) agent.system = withWorkingPrompt(agent.system);
    });
  }
};
