// Writes the guard's rules to a session. They come after the agent's `"*": false`, and so open the subagent.
import { guardRules } from "./guard.js";
import { rule } from "./rules.js";
import { isSame } from "./support.js";
/** @import { Agent } from "./agents.js" */
/** @import { Host, Session } from "./project.js" */
/** @import { Rule } from "./rules.js" */
/** @import { Servers } from "./servers.js" */

/** @typedef {{ agent: Agent, session: Session }} Caller */

const START_OF_OURS = rule("mcp-triage/session", "deny");
const END_OF_OURS = rule("mcp-triage/session-end", "deny");

/**
 * A session's rules: those that others wrote, and our latest set. An older release marks only where a set starts.
 * @type {(rules: Rule[]) => { foreign: Rule[], ours: Rule[] }}
 */
const splitRules = (rules) => {
  const foreign = [];
  /** @type {Rule[]} */
  let ours = [];
  let isInOurs = false;
  for (const each of rules) {
    if (each.permission === START_OF_OURS.permission) {
      isInOurs = true;
      ours = [];
    }
    if (isInOurs) ours.push(each);
    else foreign.push(each);
    if (each.permission === END_OF_OURS.permission) isInOurs = false;
  }
  return { foreign, ours };
};

/** @type {(session: Session) => boolean} */
export const hasOurRules = (session) => session.rules.some((each) => each.permission === START_OF_OURS.permission);

/**
 * @typedef {object} Turn
 * @property {Session} session
 * @property {Agent} agent The one that is to answer.
 * @property {Caller} [caller] A command can run a subagent in the main session, where it has none.
 * @property {Rule[]} messageRules Those that came with the message.
 */

/** @type {(host: Host, servers: Servers, turn: Turn, foreign: Rule[]) => Rule[]} */
const wantedRules = (host, servers, { session, agent, caller, messageRules }, foreign) => {
  const { subagent } = agent;
  const childDenies = session.parent ? host.childDenies() : [];
  if (!subagent) {
    // Another agent had this session. Where its rules cannot be taken back, this one's are said again.
    return host.onlyAppendsRules ? [...agent.rules, ...foreign, ...childDenies, ...messageRules] : [];
  }
  const callerSession = caller ? caller.session.rules : foreign;
  // The copy has these already, in an order that may overrule them.
  const isCopied = (/** @type {Rule} */ each) => callerSession.some((other) => isSame(each, other));
  const given = [...foreign.filter((each) => !isCopied(each)), ...childDenies, ...messageRules];
  return guardRules({
    subagent,
    caller: [...(caller ? caller.agent.rules : subagent.topLevel), ...callerSession],
    inherited: given.filter((each) => each.action === "deny"),
    servers: servers.stems(),
    tools: servers.tools(),
  });
};

/**
 * Returns the session's rules as they are afterwards.
 * @type {(host: Host, servers: Servers, turn: Turn) => Promise<Rule[]>}
 */
export const writeSessionRules = async (host, servers, turn) => {
  const { foreign, ours } = splitRules(turn.session.rules);
  const rules = wantedRules(host, servers, turn, foreign);
  const wanted = rules.length ? [START_OF_OURS, ...rules, END_OF_OURS] : [];
  if (isSame(wanted, ours)) return turn.session.rules;
  const written = await host.writeRules(turn.session.id, host.onlyAppendsRules ? wanted : [...foreign, ...wanted]);
  const now = splitRules(written);
  if (wanted.length && !now.ours.length) throw new Error("OpenCode did not keep its rules");
  // Someone else has added a rule since the session was read, and ours must not overrule it.
  const hasOthersNews = !isSame(now.foreign, foreign);
  if (hasOthersNews) return writeSessionRules(host, servers, { ...turn, session: { ...turn.session, rules: written } });
  return [...foreign, ...wanted];
};
