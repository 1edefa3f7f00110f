// The hooks of OpenCode 2.
import { failureToGuard, ruleChild } from "./guard.js";
import { Helper, quietly } from "./helper.js";
import { adjustments } from "./reach.js";
import { rule } from "./rules.js";
import { startProxy } from "./v2_proxy.js";
/** @import { Host } from "./guard.js" */
/** @import { KeyedAgent } from "./reach.js" */
/** @import { Action, Rule } from "./rules.js" */

/**
 * @typedef {{ action: string, resource: string, effect: Action }} NativeRule
 * @typedef {{ id: string, mode: string, permissions: NativeRule[] }} NativeAgent
 * @typedef {{ tool: string, sessionID: string, agent: string, id: string, status?: string }} ToolEvent
 */

/** @type {(rule: NativeRule) => Rule} */
const fromNative = ({ action, resource, effect }) => rule(action, effect, resource);
/** @type {(rule: Rule) => NativeRule} */
const toNative = ({ permission, pattern, action }) => ({ action: permission, resource: pattern, effect: action });
/** @type {(agent: NativeAgent) => KeyedAgent} */
const agentOf = ({ id, mode, permissions }) => ({
  name: id,
  mode,
  rules: permissions.map(fromNative),
  keys: permissions.map((own) => own.action),
});

/**
 * `context` is OpenCode's, whose types are in a package that we do not import. Returns the cleanup.
 * @type {(context: any) => Promise<() => Promise<void>>}
 */
export const setUpV2 = async (context) => {
  /** @type {Map<string, { sessionID: string, agent: string }>} The calls of `subagent` that are under way. */
  const delegations = new Map();
  /** @type {() => Promise<KeyedAgent[]>} */
  const agents = async () => (await context.agent.list()).data.map(agentOf);
  /** @type {Host} */
  const host = {
    agents,
    servers: async () => (await context.mcp.list()).data.map((/** @type {{ name: string }} */ own) => own.name),
    session: async (sessionID) => {
      const { parentID, agent, permissions } = await context.session.get({ sessionID });
      // Until the user picks an agent, a session has the default one, which is listed first.
      return { parent: parentID, agent: agent ?? (await agents())[0].name, rules: (permissions ?? []).map(fromNative) };
    },
    lastAgent: async (id) => [...delegations.values()].findLast(({ sessionID }) => sessionID === id)?.agent,
    write: (sessionID, earlier, ours) => context.session.update({ sessionID, permissions: [...earlier, ...ours].map(toNative) }),
  };

  /** @type {{ dispose: () => Promise<void> } | undefined} */
  let transform;
  /** The config's rules come after the transforms that were there at load, so ours has to be added later. */
  const extendReach = async () => {
    if (!adjustments(await agents(), "subagent").length) return;
    const earlier = transform;
    transform = await context.agent.transform((/** @type {any} */ editor) => {
      for (const { name, remove, add } of adjustments(editor.list().map(agentOf), "subagent")) {
        editor.update(name, (/** @type {NativeAgent} */ agent) => {
          agent.permissions = [...agent.permissions.filter((own) => !remove.includes(own.action)), ...add.map(toNative)];
        });
      }
    });
    await earlier?.dispose();
  };

  const helper = new Helper(context.location.directory, context.app.version);
  /** @type {Awaited<ReturnType<typeof startProxy>> | undefined} */
  let onMessage;
  await context.session.hook("prompt", async (/** @type {{ sessionID: string, messageID: string, prompt: { text: string } }} */ event) => {
    const { sessionID, messageID, prompt } = event;
    await quietly(extendReach);
    let [isChild, agent] = [delegations.size > 0, ""];
    try {
      const session = await host.session(sessionID);
      [isChild, agent] = [Boolean(session.parent), session.agent ?? ""];
      helper.noteSession(sessionID, session.parent);
      if (isChild) await ruleChild(host, sessionID, session, await agents());
    } catch (cause) {
      if (isChild) throw failureToGuard(cause);
    }
    await quietly(() => onMessage?.({ sessionID, agent }, messageID, prompt.text));
  });
  await quietly(async () => {
    await context.tool.hook("execute.before", (/** @type {ToolEvent} */ { tool, sessionID, agent, id }) => {
      if (tool === "subagent") delegations.set(id, { sessionID, agent });
    });
    await context.tool.hook("execute.after", (/** @type {ToolEvent} */ { tool, sessionID, id, status }) => {
      delegations.delete(id);
      if (status === "completed") helper.count(sessionID, tool);
    });
  });

  await helper.load();
  const rightsOf = async (/** @type {{ sessionID: string, agent: string }} */ { sessionID, agent }) => {
    const [all, session] = await Promise.all([agents(), host.session(sessionID)]);
    return [...(all.find(({ name }) => name === agent)?.rules ?? [rule("*", "deny")]), ...session.rules];
  };
  if (helper.offer.servers.length) onMessage = await quietly(() => startProxy(context, helper, rightsOf));
  return () => helper.binary.stop();
};
