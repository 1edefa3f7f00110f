// What we ask of the binary. Where it does not answer, each question gives `undefined` and throws nothing.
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

/** @type {(tools: ToolName[]) => string[]} */
const namesOf = (tools) => tools.map((tool) => tool.name);

export class Helper {
  #servers;
  /** @type {Connection | undefined} The process that was last told of the servers. */
  #informed;
  /** @type {Promise<unknown>} */
  #reporting = Promise.resolve();
  /** @type {Trouble | undefined} */
  #trouble;

  /** @param {Binary} binary @param {Servers} servers */
  constructor(binary, servers) {
    this.binary = binary;
    this.#servers = servers;
  }

  /** @param {string} method @param {object} params */
  #ask(method, params) {
    return quietly(async () => (await this.binary.connect())?.request(`triage/${method}`, params));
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
   * @returns {Promise<string | undefined>}
   */
  async hint(question) {
    await this.report();
    return (await this.#ask("hint", { ...question, tools: namesOf(question.tools) }))?.hint ?? undefined;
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
    const attempt = async () => {
      await this.report();
      return this.#ask("step", { session, tools: namesOf(tools), arguments: input });
    };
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
