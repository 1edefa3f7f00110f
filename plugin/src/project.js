// What the plugin does in one project, in terms that both versions of OpenCode share.
import { belongsIn } from "./agents.js";
import { Helper } from "./helper.js";
import { Hints } from "./hints.js";
import { UsageRecord } from "./record.js";
import { Servers } from "./servers.js";
import { hasOurRules, writeSessionRules } from "./session_rules.js";
import { settingsFromFiles } from "./settings.js";
import { Sight } from "./sight.js";
import { messageOf, quietly, remember } from "./support.js";
/** @import { Agent } from "./agents.js" */
/** @import { Binary } from "./binary.js" */
/** @import { ToolName } from "./names.js" */
/** @import { Rule } from "./rules.js" */
/** @import { Caller } from "./session_rules.js" */

/** @typedef {{ id: string, parent?: string, agent?: string, rules: Rule[] }} Session */
/**
 * @typedef {object} Host What a version of OpenCode tells and lets us do.
 * @property {string} delegationTool
 * @property {boolean} callsThroughScripts An MCP tool can only be called inside `execute`.
 * @property {boolean} onlyAppendsRules A session's rules cannot be replaced.
 * @property {() => boolean} allowsDelegation
 * @property {() => Rule[]} childDenies What the config keeps from every subagent.
 * @property {() => Promise<Agent[]>} agents
 * @property {() => Promise<Record<string, string>>} statuses Each server's, by name.
 * @property {(id: string) => Promise<Session>} session
 * @property {(child: Session) => Promise<{ session: Session, agent?: string } | undefined>} callerOf
 * @property {(id: string, rules: Rule[]) => Promise<Rule[]>} writeRules Gives all that the session has afterwards.
 */

const PLAN_NOTE = "Your caller is in plan mode, so this task is read-only. Look things up, and change nothing.";

/** @type {(cause: unknown) => Error} */
export const failureToGuard = (cause) =>
  new Error(`mcp-triage did not start this subagent, as it could not limit it to your rights: ${messageOf(cause)}`);

export class Project {
  servers = new Servers();
  settings = settingsFromFiles([], []);
  /** The hook that guards has fired. Until then a subagent would have no tools. */
  isGuarding = false;
  /** @type {Map<string, Sight>} By session. */
  sights = new Map();
  hints = new Hints(this);
  record = new UsageRecord(this);

  /** @param {Host} host @param {Binary} binary */
  constructor(host, binary) {
    this.host = host;
    this.helper = new Helper(binary, this.servers);
  }

  async refreshStatuses() {
    this.servers.noteStatuses(await this.host.statuses());
  }

  /** A subagent's description may have the user's own words for its server. @param {Agent[]} agents */
  noteDescriptions(agents) {
    for (const { subagent, description } of agents) {
      const [server, ...others] = subagent?.servers ?? [];
      if (server && !others.length && this.servers.has(server)) this.servers.noteFacts(server, { description });
    }
  }

  /**
   * Decides what the session's agent is shown from now on.
   * @param {Session} session @param {Agent[]} agents
   */
  look(session, agents) {
    const agent = agents.find(({ name }) => name === session.agent);
    if (agent) remember(this.sights, session.id, new Sight(this, agent, agents, session));
    else this.sights.delete(session.id);
    return this.sights.get(session.id);
  }

  /**
   * Prepares a session for a message. It throws only where the agent must not run.
   * @param {Session} session @param {Agent[]} agents @param {Rule[]} messageRules
   * @returns {Promise<{ isRuled: boolean, note?: string }>} `note` goes with the task.
   */
  async admit(session, agents, messageRules) {
    this.record.noteSession(session);
    const agent = agents.find(({ name }) => name === session.agent);
    if (!agent?.subagent && !hasOurRules(session)) {
      await quietly(() => this.look({ ...session, rules: [...session.rules, ...messageRules] }, agents));
      return { isRuled: false };
    }
    if (agent?.subagent) await this.#checkServers(agent.subagent.servers, session);
    try {
      if (!agent) throw new Error(`the agent ${session.agent} is unknown`);
      const caller = agent.subagent ? await this.#callerOf(session, agents) : undefined;
      const rules = await writeSessionRules(this.host, this.servers, { session, agent, caller, messageRules });
      this.look({ ...session, rules }, agents);
      return { isRuled: true, note: caller?.agent.name === "plan" ? PLAN_NOTE : undefined };
    } catch (cause) {
      throw failureToGuard(cause);
    }
  }

  /** @param {string[]} stems @param {Session} session */
  async #checkServers(stems, session) {
    await quietly(() => this.refreshStatuses());
    await this.helper.report();
    if (!session.parent || stems.some((stem) => this.servers.isRunning(stem))) return;
    throw new Error(stems.map((stem) => this.servers.whyNotRunning(stem)).join(" "));
  }

  /**
   * @param {Session} child @param {Agent[]} agents
   * @returns {Promise<Caller | undefined>}
   */
  async #callerOf(child, agents) {
    const found = await this.host.callerOf(child);
    if (!found) return undefined;
    const agent = agents.find(({ name }) => name === found.agent);
    if (!agent) throw new Error("its caller is unknown");
    return { agent, session: found.session };
  }

  /** @param {string} session */
  noteCompaction(session) {
    this.record.noteCompaction(session);
    return this.hints.forget(session);
  }

  /**
   * Hiding does not confine, so a generated subagent is refused any tool that is not its own.
   * @param {string} session @param {ToolName} tool
   */
  checkCall(session, tool) {
    const agent = this.sights.get(session)?.agent;
    if (agent?.subagent && !belongsIn(agent.subagent, tool)) {
      throw new Error(`${tool.name} is not a tool of the ${agent.name} subagent. Tell your caller what is left to do.`);
    }
  }
}
