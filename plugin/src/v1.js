// The hooks of OpenCode 1.
import { failureToGuard, ruleChild } from "./guard.js";
import { Helper, quietly, remember } from "./helper.js";
import { rule } from "./rules.js";
import { PROXY_TOOL, prefixOf } from "./signs.js";
import { keepInReach } from "./v1_config.js";
import { proxyTool } from "./v1_proxy.js";
import { holdServers } from "./v1_servers.js";
/** @import { Host, Session } from "./guard.js" */
/** @import { Agent, Rule } from "./rules.js" */
/** @import { Config } from "./v1_config.js" */

/**
 * @typedef {{ id: string, type: string, text?: string, synthetic?: boolean }} Part
 * @typedef {{ id: string, sessionID: string, agent: string, tools?: Record<string, boolean> }} Message
 */

/**
 * `client` is OpenCode's SDK, whose types are in a package that we do not import.
 * @type {(client: any, onlyAgents: Map<string, string>) => Host}
 */
const hostOfV1 = (client, onlyAgents) => {
  const data = async (/** @type {Promise<{ data: any, error?: unknown }>} */ request) => {
    const answer = await request;
    if (answer.error || !answer.data) throw new Error(`OpenCode answered ${JSON.stringify(answer.error)}`);
    return answer.data;
  };
  /** @type {Agent[] | undefined} They change only with the config, and OpenCode then loads its plugins anew. */
  let known;
  const listed = async () =>
    (await data(client.app.agents())).map((/** @type {any} */ own) => ({ name: own.name, mode: own.mode, rules: own.permission }));
  return {
    agents: async () => (known ??= await listed()),
    servers: async () => Object.keys(await data(client.mcp.status())),
    session: async (id) => {
      const { parentID, agent, permission } = await data(client.session.get({ path: { id } }));
      const rules = (permission ?? []).map((/** @type {any} */ own) => rule(own.permission, own.action, own.pattern));
      return { parent: parentID, agent, rules };
    },
    lastAgent: async (id) => {
      if (onlyAgents.get(id)) return onlyAgents.get(id);
      // A message for another agent may be waiting, so go by the one that is being answered.
      /** @type {{ id: string, role: string, agent: string, parentID?: string }[]} */
      const messages = (await data(client.session.messages({ path: { id }, query: { limit: 20 } }))).map((/** @type {any} */ own) => own.info);
      const answer = messages.findLast(({ role }) => role === "assistant");
      return (messages.find((own) => own.id === answer?.parentID) ?? answer)?.agent;
    },
    // It appends, and each set of ours overrules the one before.
    write: (id, _, ours) => data(client.session.update({ path: { id }, body: { permission: ours } })),
  };
};

/** @type {(input: { client: any, directory: string }) => Promise<object>} */
export const hooksOfV1 = async ({ client, directory }) => {
  const health = await quietly(() => client["_client"].get({ url: "/global/health" }));
  const helper = new Helper(directory, health?.data?.version ?? "1.14.0");
  await helper.load();
  /** @type {Map<string, string>} The agent of each session, or "" once it has had several. */
  const onlyAgents = new Map();
  const host = hostOfV1(client, onlyAgents);
  const proxied = helper.offer.servers.map(({ name }) => name);
  /** @type {Config} */
  let config = {};
  let held = () => proxied;

  /** @type {(asker: { sessionID: string, agent: string }, session?: Session) => Promise<Rule[]>} */
  const rightsOf = async ({ sessionID, agent }, session) => {
    const [agents, { rules }] = await Promise.all([host.agents(), session ?? host.session(sessionID)]);
    const ours = held();
    const notOurs = proxied.filter((name) => !ours.includes(name)).map((name) => rule(`${prefixOf(name)}*`, "deny"));
    return [...(agents.find(({ name }) => name === agent)?.rules ?? [rule("*", "deny")]), ...rules, ...notOurs];
  };

  /** @type {(message: Message) => Promise<Session | undefined>} Gives the session if it is the user's own. */
  const guard = async (message) => {
    const id = message.sessionID;
    try {
      const session = { ...(await host.session(id)), agent: message.agent };
      helper.noteSession(id, session.parent);
      if (!session.parent) return session;
      // Release 1.14 sends these with the message, and would put them in place of the session's rules.
      const tools = message.tools ?? {};
      const denied = Object.keys(tools).filter((name) => !tools[name]);
      const added = denied.map((name) => rule(name, "deny"));
      if (await ruleChild(host, id, session, await host.agents(), added)) Object.keys(tools).forEach((name) => delete tools[name]);
    } catch (cause) {
      const keys = Object.keys(config.agent?.[message.agent]?.permission ?? {});
      if (keys.some((key) => key.startsWith("mcp-triage:"))) throw failureToGuard(cause);
    }
    return undefined;
  };

  /** @param {Message} message @param {Part[]} parts @param {Session | undefined} session */
  const addHint = async ({ id, sessionID, agent }, parts, session) => {
    const typed = parts.filter((part) => part.type === "text" && !part.synthetic).map((part) => part.text);
    const text = await helper.hint(sessionID, await rightsOf({ sessionID, agent }, session), typed.join("\n"));
    const last = parts.map((part) => part.id).toSorted().at(-1);
    const hint = { id: `${last}z`, messageID: id, sessionID, type: "text", text, synthetic: true };
    if (text) parts.push(hint);
  };

  const handBack = () => Promise.all(held().map((name) => quietly(() => client.mcp.connect({ path: { name } }))));

  return {
    config: (/** @type {Config} */ loaded) =>
      quietly(() => {
        keepInReach((config = loaded), proxied);
        if (proxied.length) held = holdServers(loaded, helper.offer.servers);
      }),
    tool: proxied.length ? { [PROXY_TOOL]: proxyTool(helper, rightsOf, handBack) } : {},
    "tool.definition": async (/** @type {{ toolID: string }} */ { toolID }, /** @type {{ jsonSchema?: object }} */ definition) => {
      if (toolID === PROXY_TOOL && proxied.length) definition.jsonSchema = helper.offer.inputSchema;
    },
    "chat.message": async (/** @type {unknown} */ _, /** @type {{ message: Message, parts: Part[] }} */ { message, parts }) => {
      const isOnly = (onlyAgents.get(message.sessionID) ?? message.agent) === message.agent;
      remember(onlyAgents, message.sessionID, isOnly ? message.agent : "");
      const session = await guard(message);
      if (proxied.length) await quietly(() => addHint(message, parts, session));
    },
    "tool.execute.after": async (/** @type {{ tool: string, sessionID: string }} */ { tool, sessionID }) => helper.count(sessionID, tool),
    dispose: () => helper.binary.stop(),
  };
};
