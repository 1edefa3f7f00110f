// Which rules are disables of ours, and so are to be lifted.
/** @import { Agent } from "./agents.js" */
/** @import { Rule } from "./rules.js" */
/** @import { Settings } from "./settings.js" */

/** `gh_**`, or `gh?read_item` for one tool. A `gh_*` is someone else's. */
const PER_AGENT_DISABLE = /^([\w-]+)(?:_\*{2,}|\?[\w-]+\**)$/;

export class Disables {
  #topLevel;
  /** The servers whose installs put a disable in each agent. */
  #perAgentServers;
  /** Where an older install found a rule of the user's in our spelling, it left a note. */
  #notes;

  /** @param {Settings} settings @param {Agent[]} agents */
  constructor(settings, agents) {
    this.#topLevel = new Set(settings.disables);
    this.#perAgentServers = new Set(agents.flatMap(({ subagent }) => (subagent?.hasDenyList ? subagent.servers : [])));
    const notes = agents.flatMap((agent) => agent.rules.filter((each) => each.permission.startsWith("mcp-triage/theirs/")));
    this.#notes = new Set(notes.map((each) => each.permission));
  }

  /** @param {Rule} candidate A top-level rule. */
  hasTopLevel({ permission, pattern, action }) {
    return action === "deny" && pattern === "*" && this.#topLevel.has(permission);
  }

  /** @param {string} agent @param {string} key A key in that agent's own rules. */
  hasInAgent(agent, key) {
    const server = PER_AGENT_DISABLE.exec(key)?.[1];
    if (server === undefined || !this.#perAgentServers.has(server)) return false;
    return !this.#notes.has(`mcp-triage/theirs/${agent}/${key}`);
  }
}
