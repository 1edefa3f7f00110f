// What both versions ask of the binary. Where it does not answer, each gives less and throws nothing.
import { Binary } from "./binary.js";
import { actionOf } from "./rules.js";
import { PROXY_TOOL } from "./signs.js";
/** @import { Rule } from "./rules.js" */
/** @import { ServerEntry } from "./v1_config.js" */

/**
 * @typedef {object} Proxied
 * @property {string} name
 * @property {ServerEntry} entry As the files define it.
 * @property {string[]} wrap What goes before its command.
 * @property {string[]} tools The full names of those that the binary knows.
 */
/**
 * @typedef {{ servers: Proxied[], description: string, inputSchema: object }} Offer
 * @typedef {{ name: string, server: string, tool: string, args: object, resource?: string }} Call
 * @typedef {{ text?: string, isError?: boolean, call?: Call }} Step
 */

/** Tells our server that the plugin has taken over its proxy tool. */
export const PLUGIN_VARIABLE = "MCP_TRIAGE_PLUGIN";

const OFFER_MS = 3000;
const HINT_MS = 1000;
/** A step may have to start a server and list its tools. */
const STEP_MS = 120_000;
const MOST_SESSIONS = 1000;

/** @type {<T>(work: () => T | Promise<T>) => Promise<T | undefined>} */
export const quietly = async (work) => {
  try {
    return await work();
  } catch {
    return undefined;
  }
};

/**
 * Sets a value for a session, and forgets the session that is longest unused.
 * @type {<T>(map: Map<string, T>, session: string, value: T) => void}
 */
export const remember = (map, session, value) => {
  map.delete(session);
  map.set(session, value);
  if (map.size > MOST_SESSIONS) map.delete(map.keys().next().value ?? "");
};

export class Helper {
  /** @type {Offer} */
  offer = { servers: [], description: "", inputSchema: {} };
  /** @type {Map<string, string>} The session that the user started, for each session. */
  #roots = new Map();
  /** @type {Map<string, string>} */
  #lastHints = new Map();

  /** @param {string} folder @param {string} version */
  constructor(folder, version) {
    this.binary = new Binary(folder, version);
  }

  async load() {
    const offer = await quietly(() => this.binary.ask("offer", {}, OFFER_MS));
    if (Array.isArray(offer?.servers)) this.offer = offer;
  }

  /** @param {string} session @param {string | undefined} parent */
  noteSession(session, parent) {
    if (this.#roots.has(session)) return;
    remember(this.#roots, session, parent ? (this.#roots.get(parent) ?? parent) : session);
    if (!parent) this.count(session);
  }

  /** @param {string} session @param {string} [tool] */
  count(session, tool) {
    if (tool?.includes("_") === false) return;
    void quietly(() => this.binary.ask("count", { session: this.#roots.get(session) ?? session, tool }, STEP_MS));
  }

  /** @type {(session: string, rules: Rule[], message: string) => Promise<string | undefined>} */
  hint = async (session, rules, message) => {
    if (!this.offer.servers.length || actionOf(rules, PROXY_TOOL) === "deny") return undefined;
    const text = (await quietly(() => this.binary.ask("hint", { rules, message }, HINT_MS)))?.text;
    if (typeof text !== "string" || text === this.#lastHints.get(session)) return undefined;
    remember(this.#lastHints, session, text);
    return text;
  };

  /**
   * What the arguments of the proxy tool ask for: an answer, or a call that is yet to be made.
   * @type {(rules: Rule[], input: unknown) => Promise<Step | undefined>}
   */
  step = async (rules, input) => {
    const attempt = () => quietly(() => this.binary.ask("step", { rules, arguments: input ?? {} }, STEP_MS));
    // A step runs no tool, so one that a dying binary lost can go to the next.
    return (await attempt()) ?? attempt();
  };
}
