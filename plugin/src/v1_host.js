// What OpenCode 1 tells and lets us do, through its SDK.
import { recognised } from "./agents.js";
import { rule } from "./rules.js";
import { hasOurRules } from "./session_rules.js";
import { isSame, remember } from "./support.js";
/** @import { Agent } from "./agents.js" */
/** @import { Host, Session } from "./project.js" */
/** @import { Rule } from "./rules.js" */
/** @import { Config } from "./v1_config.js" */

/** @type {(request: Promise<{ data: any, error?: unknown }>) => Promise<any>} */
const dataOf = async (request) => {
  const answer = await request;
  if (answer.error || !answer.data) throw new Error(`OpenCode answered ${JSON.stringify(answer.error)}`);
  return answer.data;
};

/** @type {(rules: Rule[] | undefined) => Rule[]} Rules are compared as text, so their keys need one order. */
const tidied = (rules) => (rules ?? []).map((each) => rule(each.permission, each.action, each.pattern));

/** @typedef {{ id: string, parentID?: string, agent?: string, permission?: Rule[] }} SessionInfo */

/** @type {(info: SessionInfo) => Session} */
const sessionOf = ({ id, parentID, agent, permission }) => ({ id, parent: parentID, agent, rules: tidied(permission) });

/** @implements {Host} */
export class HostV1 {
  delegationTool = "task";
  callsThroughScripts = ["1", "true"].includes(process.env.OPENCODE_EXPERIMENTAL_CODE_MODE ?? "");
  onlyAppendsRules = true;
  #client;
  #config;
  /** @type {Agent[] | undefined} They change only with the config, and OpenCode then loads its plugins anew. */
  #agents;
  /** @type {Map<string, string>} For a session, the one that has asked to resume it. */
  #resumers = new Map();
  #seesCalls = false;
  /** @type {Map<string, Session>} As they were last read. */
  #sessions = new Map();

  /** @param {any} client OpenCode's SDK, whose types are in a package that we do not import. @param {Config} config */
  constructor(client, config) {
    this.#client = client;
    this.#config = config;
  }

  allowsDelegation() {
    return this.#config.subagent_depth !== 0;
  }

  childDenies() {
    return (this.#config.experimental?.primary_tools ?? []).map((name) => rule(name, "deny"));
  }

  async agents() {
    if (!this.#agents) {
      /** @type {{ name: string, mode: string, description?: string, permission: Rule[] }[]} */
      const listed = await dataOf(this.#client.app.agents());
      this.#agents = listed.map(({ name, mode, description, permission }) =>
        recognised({ name, mode, description, rules: tidied(permission) }),
      );
    }
    return this.#agents;
  }

  async statuses() {
    /** @type {Record<string, { status: string }>} */
    const servers = await dataOf(this.#client.mcp.status());
    return Object.fromEntries(Object.entries(servers).map(([name, { status }]) => [name, status]));
  }

  /** @param {string} id */
  async session(id) {
    const session = sessionOf({ ...(await dataOf(this.#client.session.get({ path: { id } }))), id });
    remember(this.#sessions, id, session);
    return session;
  }

  /**
   * Saves a message the few milliseconds of a request to OpenCode. It may be a moment old, and then `writeRules` shows that.
   * @param {string} id
   */
  async recentSession(id) {
    const known = this.#sessions.get(id);
    return known && !hasOurRules(known) ? known : this.session(id);
  }

  /** @param {SessionInfo} info */
  noteCreation(info) {
    if (!this.#sessions.has(info.id)) remember(this.#sessions, info.id, sessionOf(info));
  }

  /** @param {SessionInfo} info From the event of a session's change. */
  noteUpdate({ id, permission }) {
    if (!isSame(this.#sessions.get(id)?.rules, tidied(permission))) this.#sessions.delete(id);
  }

  /**
   * A task can resume any session: a fork's can be the child of another, or one that has no parent at all.
   * @param {string} session @param {string} tool @param {any} args
   */
  noteCall(session, tool, args) {
    this.#seesCalls = true;
    if (tool === this.delegationTool && typeof args?.task_id === "string") remember(this.#resumers, args.task_id, session);
  }

  /** @param {Session} child */
  async callerOf(child) {
    const id = this.#resumers.get(child.id) ?? child.parent;
    this.#resumers.delete(child.id);
    if (id === undefined) return undefined;
    if (hasOurRules(child) && !this.#seesCalls) throw new Error("this OpenCode does not tell who resumes it");
    const [session, messages] = await Promise.all([
      this.session(id),
      dataOf(this.#client.session.messages({ path: { id }, query: { limit: 20 } })),
    ]);
    /** @type {{ id: string, role: string, agent: string, parentID?: string }[]} */
    const infos = messages.map((/** @type {any} */ message) => message.info);
    // A message for another agent may be waiting, so go by the one that is being answered.
    const answer = infos.findLast(({ role }) => role === "assistant");
    const question = infos.find((info) => info.id === answer?.parentID);
    return { session, agent: (question ?? answer)?.agent };
  }

  /** @param {string} id @param {Rule[]} rules */
  async writeRules(id, rules) {
    const update = dataOf(this.#client.session.update({ path: { id }, body: { permission: rules } }));
    const { permission } = await update.finally(() => this.#sessions.delete(id));
    return tidied(permission);
  }
}
