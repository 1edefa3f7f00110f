// The rules of a child session. They come after its agent's, so OpenCode itself hides, refuses and asks.
import { actionOf, isSame, narrowed, onSubjects, onTools, rule, stricter } from "./rules.js";
import { Signs, markedPrefixes, prefixOf } from "./signs.js";
/** @import { Agent, Rule } from "./rules.js" */

const START_OF_OURS = rule("mcp-triage/session", "deny");
const NEEDED = ["read", "external_directory", "doom_loop", "execute", "invalid"];
/** Version 1 gives these to a child session only if its agent has a rule that names them. */
const ONLY_BY_NAME = ["task", "todowrite"];
/** The config denies these to a subagent, unless the user has changed that. */
const WORKING = ["bash", "shell", "edit", "glob", "grep", "list", "lsp", "skill", "webfetch", "websearch"];

/**
 * A session's rules: those that it had before ours, and our latest.
 * @type {(rules: Rule[]) => { earlier: Rule[], ours: Rule[] }}
 */
export const splitSession = (rules) => {
  const starts = rules.flatMap((own, at) => (own.permission === START_OF_OURS.permission ? [at] : []));
  return { earlier: rules.slice(0, starts[0]), ours: starts.length ? rules.slice(starts.at(-1)) : [] };
};

/**
 * Its own servers and nothing else, with what both it and its caller may do.
 * @type {(subagent: Rule[], caller: Rule[], servers: string[]) => Rule[]}
 */
export const guardRules = (subagent, caller, servers) => {
  const marked = markedPrefixes(subagent);
  const own = subagent.filter((one) => one.action !== "deny" && !caller.some((other) => isSame(one, other)));
  const isNamedIn = (/** @type {Rule[]} */ rules, /** @type {string} */ prefix) =>
    rules.some((one) => one.permission.startsWith(prefix));
  const live = servers.map(prefixOf).filter((prefix) => !marked.includes(prefix));
  const prefixes = [...marked, ...live.filter((prefix) => isNamedIn(own, prefix))];
  const nested = live.filter((other) => prefixes.some((prefix) => other.startsWith(prefix)) && !isNamedIn(subagent, other));
  const builtIn = [...NEEDED, ...WORKING.filter((name) => actionOf(subagent, name) !== "deny")];
  return [
    START_OF_OURS,
    rule("*", "deny"),
    ...prefixes.flatMap((prefix) =>
      stricter(onTools(caller, prefix), onTools(subagent, prefix)).map(([glob, action]) => rule(glob, action)),
    ),
    ...nested.map((prefix) => rule(`${prefix}*`, "deny")),
    ...builtIn.flatMap((name) =>
      stricter(onSubjects(caller, name), onSubjects(subagent, name)).map(([glob, action]) => rule(name, action, glob)),
    ),
  ];
};

/**
 * A child cannot delegate, so an agent that runs in one gets back what our disables took.
 * @type {(agent: Agent, earlier: Rule[], signs: Signs) => Rule[]}
 */
export const restoringRules = (agent, earlier, signs) => {
  if (agent.name === "general" || agent.name === "explore") return [];
  const hidden = signs.prefixes.filter((prefix) => agent.rules.some((own) => signs.hiddenBy(agent.name, own.permission) === prefix));
  const rights = signs.rightsOf(agent, earlier);
  const restored = hidden.flatMap((prefix) => narrowed(rights, `${prefix}*`));
  return restored.length ? [START_OF_OURS, ...restored] : [];
};

/**
 * @typedef {{ parent?: string, agent?: string, rules: Rule[] }} Session
 * @typedef {object} Host What either version of OpenCode tells and lets us do.
 * @property {() => Promise<Agent[]>} agents
 * @property {() => Promise<string[]>} servers
 * @property {(id: string) => Promise<Session>} session
 * @property {(id: string) => Promise<string | undefined>} lastAgent The one that is delegating there.
 * @property {(id: string, earlier: Rule[], ours: Rule[]) => Promise<unknown>} write
 */

/**
 * Gives a child session its rules. `added` are denies that came with the message.
 * Returns whether it has any of ours.
 * @type {(host: Host, id: string, session: Session, agents: Agent[], added?: Rule[]) => Promise<boolean>}
 */
export const ruleChild = async (host, id, session, agents, added = []) => {
  const named = (/** @type {string | undefined} */ name) => agents.find((agent) => agent.name === name);
  const agent = named(session.agent);
  if (!agent || !session.parent) throw new Error(`the agent ${session.agent} is unknown`);
  const { earlier, ours } = splitSession(session.rules);
  const signs = new Signs(agents);
  let wanted = restoringRules(agent, earlier, signs);
  if (markedPrefixes(agent.rules).length) {
    const { parent } = session;
    const [above, name, servers] = await Promise.all([host.session(parent), host.lastAgent(parent), host.servers()]);
    const caller = named(name ?? above.agent);
    if (!caller) throw new Error("its caller is unknown");
    const inherited = signs.rightsOf({ ...caller, rules: earlier });
    wanted = guardRules([...agent.rules, ...inherited], signs.rightsOf(caller, above.rules), servers);
  } else if (ours.length && !isSame(ours, wanted)) {
    // Another agent had this session. Version 1 keeps the rules that we gave it, so all must be said again.
    const unnamed = ONLY_BY_NAME.filter((name) => !agent.rules.some((own) => own.permission === name));
    wanted = [START_OF_OURS, ...agent.rules, ...unnamed.map((name) => rule(name, "deny")), ...earlier, ...wanted.slice(1)];
  }
  if (!wanted.length) return false;
  wanted.push(...added);
  if (!isSame(wanted, ours)) await host.write(id, earlier, wanted);
  return true;
};

/** @type {(cause: unknown) => Error} */
export const failureToGuard = (cause) =>
  new Error(`mcp-triage did not start this subagent, as it could not limit it to your rights: ${cause}`);
