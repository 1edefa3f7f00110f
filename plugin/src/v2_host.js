// What OpenCode 2 tells and lets us do, through a plugin's context.
import { recognised } from "./agents.js";
import { rule } from "./rules.js";
import { remember } from "./support.js";
/** @import { Agent } from "./agents.js" */
/** @import { Host, Session } from "./project.js" */
/** @import { Action, Rule } from "./rules.js" */

/**
 * @typedef {{ action: string, resource: string, effect: Action }} NativeRule
 * @typedef {{ id: string, mode: string, description?: string, system?: string, permissions: NativeRule[] }} NativeAgent
 */

/** @type {(native: NativeRule) => Rule} */
const fromNative = ({ action, resource, effect }) => rule(action, effect, resource);

/** @type {(each: Rule) => NativeRule} */
export const toNative = ({ permission, pattern, action }) => ({ action: permission, resource: pattern, effect: action });

/** @type {(native: NativeAgent) => Agent} */
export const agentOfNative = ({ id, mode, description, permissions }) =>
  recognised({ name: id, mode, description, rules: permissions.map(fromNative) });

/** @implements {Host} */
export class HostV2 {
  delegationTool = "subagent";
  callsThroughScripts = true;
  onlyAppendsRules = false;
  /** A plugin cannot read `subagent_depth`, so we learn of a limit of 0 when a delegation fails. */
  isDepthZero = false;
  #context;
  /** @type {Map<string, { sessionID: string, agent: string }>} The calls of `subagent` that are under way, by ID. */
  #delegations = new Map();

  /** @param {any} context OpenCode's, whose types are in a package that we do not import. */
  constructor(context) {
    this.#context = context;
  }

  allowsDelegation() {
    return !this.isDepthZero;
  }

  childDenies() {
    return [];
  }

  /** @returns {Promise<Agent[]>} The default agent is first. */
  async agents() {
    return (await this.#context.agent.list()).data.map(agentOfNative);
  }

  async statuses() {
    /** @type {{ name: string, status: { status: string } }[]} */
    const servers = (await this.#context.mcp.list()).data;
    return Object.fromEntries(servers.map(({ name, status }) => [name, status.status]));
  }

  /** @param {string} id */
  async session(id) {
    const { parentID, agent, permissions } = await this.#context.session.get({ sessionID: id });
    return { id, parent: parentID, agent, rules: (permissions ?? []).map(fromNative) };
  }

  /** @param {{ id: string, sessionID: string, agent: string }} call */
  startDelegation({ id, sessionID, agent }) {
    remember(this.#delegations, id, { sessionID, agent });
  }

  /** @param {string} id */
  endDelegation(id) {
    this.#delegations.delete(id);
  }

  isDelegating() {
    return this.#delegations.size > 0;
  }

  /**
   * The user may have picked another agent since the call was made. A command delegates with no call.
   * @param {Session} child
   */
  async callerOf(child) {
    if (!child.parent) return undefined;
    const session = await this.session(child.parent);
    const call = [...this.#delegations.values()].findLast(({ sessionID }) => sessionID === session.id);
    return { session, agent: call?.agent ?? session.agent ?? (await this.agents())[0].name };
  }

  /** @param {string} id @param {Rule[]} rules */
  async writeRules(id, rules) {
    await this.#context.session.update({ sessionID: id, permissions: rules.map(toNative) });
    return rules;
  }
}
