// What we ask of the binary. Where it does not answer, each question gives `undefined` and throws nothing.
import { haveSameNames } from "./names.js";
import { settingsFromAnswer } from "./settings.js";
import { quietly } from "./support.js";
/** @import { Binary, Connection } from "./binary.js" */
/** @import { ToolName } from "./names.js" */
/** @import { Servers } from "./servers.js" */

/**
 * @typedef {{ name: string, args: object, expected?: string }} Call `expected` tells its parameters, should it fail.
 * @typedef {{ text?: string, refusal?: string, call?: Call }} Step What the arguments of the proxy tool come to.
 * @typedef {"systemPrompt" | "instructions" | "message" | "task" | "taskInCodeMode"} TextKind
 * @typedef {"cannot-hide" | "cannot-lift" | null} Trouble
 */

export class Helper {
  #servers;
  /** @type {Connection | undefined} The process that was last told of the servers. */
  #informed;
  /** @type {Promise<unknown>} */
  #reporting = Promise.resolve();
  /** @type {Trouble | undefined} */
  #trouble;
  /** @type {WeakMap<Connection, ToolName[]>} Those of each process's last question. */
  #lastTools = new WeakMap();

  /** @param {Binary} binary @param {Servers} servers */
  constructor(binary, servers) {
    this.binary = binary;
    this.#servers = servers;
  }

  /** @param {string} method @param {object} params */
  #ask(method, params) {
    return quietly(async () => (await this.binary.connect())?.request(`triage/${method}`, params));
  }

  /**
   * A thousand names take longer to send than the answer does, so they are left out where they are the last question's.
   * @param {string} method @param {ToolName[]} tools @param {object} params
   */
  #askAbout(method, tools, params) {
    return quietly(async () => {
      await this.report();
      const connection = await this.binary.connect();
      if (!connection) return undefined;
      const last = this.#lastTools.get(connection);
      this.#lastTools.set(connection, tools);
      const names = last && haveSameNames(last, tools) ? undefined : tools.map((tool) => tool.name);
      try {
        return await connection.request(`triage/${method}`, { ...params, tools: names });
      } catch (cause) {
        this.#lastTools.delete(connection);
        throw cause;
      }
    });
  }

  async settings() {
    return settingsFromAnswer(await this.#ask("settings", {}));
  }

  /** Tells the binary of each server that has changed, and learns the tools that its cache has. */
  report() {
    const send = async () => {
      const connection = await this.binary.connect();
      if (!connection) return;
      const servers = this.#servers.takeReports({ all: connection !== this.#informed });
      this.#informed = connection;
      if (servers.length) this.#servers.noteCached((await connection.request("triage/learn", { servers })).tools);
    };
    this.#reporting = this.#reporting.then(() => quietly(send));
    return this.#reporting;
  }

  /**
   * @param {{ session: string, tools: ToolName[], kind: TextKind, text: string }} question
   * @returns {Promise<string | null | undefined>} `null` if the text needs none.
   */
  async hint({ tools, ...question }) {
    return (await this.#askAbout("hint", tools, question))?.hint;
  }

  /** @param {string} session */
  forget(session) {
    return this.#ask("forget", { session });
  }

  /**
   * @param {string} session @param {ToolName[]} tools Those that the agent may call. @param {object} input
   * @returns {Promise<Step | undefined>}
   */
  async step(session, tools, input) {
    const attempt = () => this.#askAbout("step", tools, { session, arguments: input });
    // A step runs no tool, so one that a dying process lost can go to the next.
    return (await attempt()) ?? attempt();
  }

  /** @param {{ session: string } | { request: object } | { call: object } | { trouble: Trouble }} event */
  record(event) {
    return this.#ask("record", event);
  }

  /** @param {Trouble} trouble */
  async noteTrouble(trouble) {
    if (trouble === this.#trouble) return;
    this.#trouble = trouble;
    await this.record({ trouble });
  }
}
