// The MCP servers that OpenCode has at this moment, and their tools as far as they are known.
import { identityOf } from "./entries.js";
import { serverByPrefix, stemOf } from "./names.js";
import { isSame } from "./support.js";
/** @import { ServerEntry } from "./entries.js" */
/** @import { ToolName } from "./names.js" */

/**
 * @typedef {{ name: string, description?: string, inputSchema: object }} Definition As MCP has it: `name` lacks the server's.
 * @typedef {{ name: string, entry?: ServerEntry, description?: string, instructions?: string }} ServerFacts
 */
/**
 * @typedef {object} Server
 * @property {ServerFacts} facts
 * @property {string} status As OpenCode's panel has it, such as `connected` or `disabled`.
 * @property {Map<string, Definition>} live The tools that OpenCode has shown, by full name.
 * @property {string[]} cached The full names in the binary's cache. They stand in until OpenCode shows some.
 * @property {boolean} isReported
 */

const RUNNING = ["connected", "pending"];

export class Servers {
  /** @type {Map<string, Server>} By stem. */
  #servers = new Map();
  /** @type {Map<string, string> | undefined} The server of each known tool. */
  #owners;
  /** @type {Required<ToolName>[] | undefined} */
  #tools;
  /** @type {Set<string>} The stems of our own entries, whose tools are neither hidden nor counted. */
  routers = new Set();

  /** @param {string} name */
  #named(name) {
    let server = this.#servers.get(stemOf(name));
    if (!server) {
      server = { facts: { name }, status: "pending", live: new Map(), cached: [], isReported: false };
      this.#servers.set(stemOf(name), server);
    }
    return server;
  }

  /** @param {string} name @param {Omit<ServerFacts, "name">} news */
  noteFacts(name, news) {
    const server = this.#named(name);
    const facts = { ...server.facts, ...news };
    if (news.entry) facts.entry = identityOf(news.entry);
    const keys = /** @type {(keyof ServerFacts)[]} */ (Object.keys(news));
    if (keys.some((key) => !isSame(facts[key], server.facts[key]))) Object.assign(server, { facts, isReported: false });
  }

  /** @param {string} name @param {string} instructions */
  noteInstructions(name, instructions) {
    if (this.has(stemOf(name))) this.noteFacts(name, { instructions });
  }

  /** @param {Record<string, string>} statuses By name. A server that is not among them is gone. */
  noteStatuses(statuses) {
    const runningBefore = this.#runningStems();
    for (const server of this.#servers.values()) server.status = "removed";
    for (const [name, status] of Object.entries(statuses)) this.#named(name).status = status;
    if (!isSame(runningBefore, this.#runningStems())) this.#tools = undefined;
  }

  /**
   * `isComplete` is false for the tools of one agent, which lack those that it is denied.
   * @param {string} stem @param {Map<string, Definition>} tools @param {{ isComplete: boolean }} options
   */
  noteTools(stem, tools, { isComplete }) {
    const server = this.#named(stem);
    if (!this.isRunning(stem)) this.#tools = undefined;
    server.status = "connected";
    const isKnown = (/** @type {[string, Definition]} */ [name, { description }]) =>
      server.live.has(name) && server.live.get(name)?.description === description;
    if ([...tools].every(isKnown) && (!isComplete || tools.size === server.live.size)) return;
    server.live = isComplete ? tools : new Map([...server.live, ...tools]);
    server.isReported = false;
    this.#owners = undefined;
    this.#tools = undefined;
  }

  /** @param {Record<string, string[]>} tools The full names, by server. */
  noteCached(tools) {
    for (const [name, names] of Object.entries(tools)) {
      const server = this.#named(name);
      if (!server.live.size) server.cached = names;
    }
    this.#owners = undefined;
    this.#tools = undefined;
  }

  /** @param {string} name Of an entry of ours. */
  noteRouter(name) {
    this.routers.add(stemOf(name));
    this.#tools = undefined;
  }

  /** What the binary has yet to be told. @param {{ all: boolean }} options */
  takeReports({ all }) {
    const reports = [];
    for (const [stem, server] of this.#servers) {
      if (this.routers.has(stem) || (server.isReported && !all)) continue;
      server.isReported = true;
      reports.push({ ...server.facts, tools: server.live.size ? [...server.live.values()] : undefined });
    }
    return reports;
  }

  stems() {
    return [...this.#servers.keys()];
  }

  /** @param {string} stem */
  has(stem) {
    return this.#servers.has(stem);
  }

  /** @param {string} stem */
  isRunning(stem) {
    return RUNNING.includes(this.#servers.get(stem)?.status ?? "");
  }

  #runningStems() {
    return this.stems().filter((stem) => this.isRunning(stem));
  }

  /** A sentence for the model on a server that is not running. @param {string} stem */
  whyNotRunning(stem) {
    const { facts, status } = this.#servers.get(stem) ?? { facts: { name: stem }, status: "removed" };
    const reason = status === "disabled" ? "switched off" : `not connected (${status})`;
    return `The MCP server ${facts.name} is ${reason}. The user can connect it in OpenCode's MCP list.`;
  }

  /**
   * The server of an MCP tool. Its name alone can mislead: `gh_ci_run` may be the `ci_run` of `gh`.
   * @param {string} tool
   */
  ownerOf(tool) {
    if (!this.#owners) {
      this.#owners = new Map();
      for (const [stem, { cached, live }] of this.#servers) {
        for (const name of [...cached, ...live.keys()]) this.#owners.set(name, stem);
      }
    }
    return this.#owners.get(tool) ?? serverByPrefix(tool, this.#servers);
  }

  /**
   * Whether a tool that OpenCode shows tells us nothing new.
   * @param {string} tool @param {string | undefined} description
   */
  isShownAs(tool, description) {
    const server = this.#servers.get(this.ownerOf(tool) ?? "");
    const known = server?.live.get(tool);
    return server?.status === "connected" && known !== undefined && known.description === description;
  }

  /** @param {string} tool */
  definitionOf(tool) {
    return this.#servers.get(this.ownerOf(tool) ?? "")?.live.get(tool);
  }

  /**
   * The tools of the running servers, apart from ours. It is the very same list until one of them changes.
   * @returns {Required<ToolName>[]}
   */
  tools() {
    this.#tools ??= this.#listTools();
    return this.#tools;
  }

  #listTools() {
    const tools = [];
    for (const [stem, { cached, live, status }] of this.#servers) {
      if (this.routers.has(stem) || !RUNNING.includes(status)) continue;
      for (const name of live.size ? live.keys() : cached) tools.push({ name, server: stem });
    }
    return tools;
  }
}
