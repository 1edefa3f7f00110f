// What one agent is shown in one session. A tool is hidden only where the agent has another way to it.
import { belongsIn, whichAreTopLevel } from "./agents.js";
import { PROXY_TOOL } from "./names.js";
import { actionOf, isWithheld, mayMatchPrefix, opensServer, prefixTestOf } from "./rules.js";
import { isDirect } from "./settings.js";
import { sizeOnTheWire } from "./support.js";
/** @import { Agent } from "./agents.js" */
/** @import { ToolName } from "./names.js" */
/** @import { Project, Session } from "./project.js" */
/** @import { Rule } from "./rules.js" */

/**
 * @typedef {object} SortedTools
 * @property {Required<ToolName>[]} all The list from which the others were made.
 * @property {Required<ToolName>[]} callable
 * @property {Required<ToolName>[]} hidden Callable, and not in the request.
 */

/**
 * A deny on `*` does not count, since the proxy tool grants nothing. One that names it does.
 * @type {(rules: Rule[]) => boolean}
 */
const refusesProxy = (rules) => {
  const byName = rules.filter((each) => each.permission !== "*");
  return isWithheld(rules, PROXY_TOOL) && isWithheld(byName, PROXY_TOOL);
};

/**
 * The servers whose subagent this agent can start with no prompt, and that has no limits of its own on them.
 * @type {(project: Project, rules: Rule[], agents: Agent[]) => Set<string>}
 */
const delegatedServers = ({ host }, rules, agents) => {
  const servers = new Set();
  if (isWithheld(rules, host.delegationTool)) return servers;
  for (const { name, mode, subagent } of agents) {
    if (!subagent || mode === "primary" || actionOf(rules, host.delegationTool, name) !== "allow") continue;
    const limits = [...subagent.additions, ...host.childDenies()].filter((each) => each.action !== "allow");
    for (const server of subagent.servers) {
      if (!limits.some((each) => mayMatchPrefix(each.permission, `${server}_`))) servers.add(server);
    }
  }
  return servers;
};

/**
 * What our subagents add to the list from which this agent picks one.
 * @type {(project: Project, rules: Rule[], agents: Agent[]) => number}
 */
const sizeOfSubagentLines = ({ host }, rules, agents) => {
  if (isWithheld(rules, host.delegationTool)) return 0;
  const listed = agents.filter(({ name, subagent }) => subagent && actionOf(rules, host.delegationTool, name) !== "deny");
  return sizeOnTheWire(listed.map(({ name, description }) => `\n- ${name}: ${description}`).join(""));
};

/** @type {(tools: Required<ToolName>[], rules: Rule[]) => Required<ToolName>[]} */
const callableAmong = (tools, rules) => {
  const tests = rules.map((each) => prefixTestOf(each.permission));
  /** @type {Map<string, Rule[]>} */
  const rulesByServer = new Map();
  return tools.filter(({ name, server }) => {
    let ofServer = rulesByServer.get(server);
    if (!ofServer) {
      const prefix = `${server}_`;
      ofServer = rules.filter((_, position) => tests[position](prefix));
      rulesByServer.set(server, ofServer);
    }
    return !isWithheld(ofServer, name);
  });
};

export class Sight {
  #project;
  #pins;
  #rules;
  /** @type {Rule[]} What the entry of a subagent of the user's says, which tells the servers that it was made for. */
  #entryRules = [];
  /** @type {Map<string, boolean>} */
  #shownServers = new Map();
  /** @type {SortedTools | undefined} */
  #sortedTools;

  /** @param {Project} project @param {Agent} agent @param {Agent[]} agents @param {Session} session */
  constructor(project, agent, agents, session) {
    this.#project = project;
    this.#pins = new Set(project.settings.pins);
    this.#rules = [...agent.rules, ...session.rules];
    this.agent = agent;
    this.isChild = Boolean(session.parent);
    const canRunCalls = !project.host.callsThroughScripts || !isWithheld(this.#rules, "execute");
    this.hasProxy = !agent.subagent && canRunCalls && !refusesProxy(this.#rules);
    const canDelegate = !session.parent && project.isGuarding && project.host.allowsDelegation();
    /** @type {Set<string>} */
    this.delegated = canDelegate ? delegatedServers(project, this.#rules, agents) : new Set();
    this.sizeOfSubagentLines = sizeOfSubagentLines(project, this.#rules, agents);
    if (session.parent && agent.mode !== "primary") {
      const isTopLevel = whichAreTopLevel(agent, agents);
      this.#entryRules = agent.rules.filter((_, position) => !isTopLevel[position]);
    }
  }

  /** @param {string} server */
  #decide(server) {
    const { settings, servers } = this.#project;
    const { subagent } = this.agent;
    if (subagent) return subagent.servers.includes(server) || subagent.additions.some((each) => opensServer(each, server));
    if (servers.routers.has(server) || isDirect(settings, server)) return true;
    if (this.#entryRules.some((each) => opensServer(each, server))) return true;
    return !this.hasProxy && !this.delegated.has(server);
  }

  /** Whether the server stays in the request, with its instructions. @param {string} server */
  showsServer(server) {
    if (!this.#shownServers.has(server)) this.#shownServers.set(server, this.#decide(server));
    return this.#shownServers.get(server) === true;
  }

  /** @param {ToolName} tool */
  shows(tool) {
    if (this.agent.subagent) return belongsIn(this.agent.subagent, tool);
    return tool.server === undefined || this.showsServer(tool.server) || this.#pins.has(tool.name);
  }

  /** There can be a thousand, and each request asks several times. */
  #tools() {
    const all = this.#project.servers.tools();
    if (this.#sortedTools?.all !== all) {
      const callable = callableAmong(all, this.#rules);
      this.#sortedTools = { all, callable, hidden: callable.filter((tool) => !this.shows(tool)) };
    }
    return this.#sortedTools;
  }

  /** The known MCP tools that the agent may call, with or without a prompt. This only decides what is offered. */
  callableTools() {
    return this.#tools().callable;
  }

  /** The servers among these that have a tool which the agent may call. @param {(server: string) => boolean} isAmong */
  callableServers(isAmong) {
    const { servers } = this.#project;
    const wanted = new Set(servers.stems().filter((server) => !servers.routers.has(server) && isAmong(server)));
    if (!wanted.size) return [];
    return [...new Set(this.callableTools().map((tool) => tool.server))].filter((server) => wanted.has(server));
  }

  pinnedTools() {
    if (!this.#pins.size) return [];
    return this.callableTools().map((tool) => tool.name).filter((name) => this.#pins.has(name));
  }

  hiddenTools() {
    return this.#tools().hidden;
  }
}
