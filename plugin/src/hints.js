// The signatures that go with a text, so that the model can make its call without a search. The binary writes them.
import { createHash } from "node:crypto";
import { haveSameNames } from "./names.js";
import { isDirect } from "./settings.js";
import { remember } from "./support.js";
/** @import { TextKind } from "./helper.js" */
/** @import { ToolName } from "./names.js" */
/** @import { Project } from "./project.js" */

/** The binary reads no more of a text than this, and a pasted log of megabytes would only take time to send. */
const LONGEST_HINTED_TEXT = 512 * 1024;
const KEPT_END = 2000;

/** @type {(text: string) => string} The request often follows the log that it is about. */
const startAndEndOf = (text) =>
  text.length <= LONGEST_HINTED_TEXT ? text : `${text.slice(0, LONGEST_HINTED_TEXT - KEPT_END - 1)}\n${text.slice(-KEPT_END)}`;

/** OpenCode puts this before an `AGENTS.md` that it adds to the result of `read`. */
const INSTRUCTIONS_HEADING = "Instructions from:";

/**
 * The part of a tool's result that tells the model what to do.
 * @type {(tool: string, result: string) => string}
 */
const instructionsInResult = (tool, result) => {
  if (tool === "skill") return result;
  const start = tool === "read" ? result.indexOf(`<system-reminder>\n${INSTRUCTIONS_HEADING}`) : -1;
  return start < 0 ? "" : result.slice(start);
};

export class Hints {
  #project;
  /** @type {Map<string, Map<string, string | undefined>>} For each session, by a digest of the agent and the text. */
  #forSystemPrompts = new Map();
  /** @type {Map<string, ToolName[]>} By the same digest: the tools of which a system prompt names none. */
  #notNamed = new Map();

  /** @param {Project} project */
  constructor(project) {
    this.#project = project;
  }

  /** Only tools that the session's agent may call are offered. @param {string} session @param {TextKind} kind */
  async #toolsToOffer(session, kind) {
    const { helper, sights } = this.#project;
    const sight = sights.get(session);
    if (!sight || !(sight.hasProxy || kind.startsWith("task"))) return [];
    await helper.report();
    return sight.agent.subagent ? sight.callableTools().filter((tool) => sight.shows(tool)) : sight.hiddenTools();
  }

  /** @param {string} session @param {TextKind} kind @param {string} text @param {ToolName[]} tools */
  async #ask(session, kind, text, tools) {
    return tools.length ? this.#project.helper.hint({ session, tools, kind, text: startAndEndOf(text) }) : undefined;
  }

  /** For a text that stays in the conversation. @param {string} session @param {TextKind} kind @param {string} text */
  async #askAndCount(session, kind, text) {
    if (!text) return undefined;
    const hint = await this.#ask(session, kind, text, await this.#toolsToOffer(session, kind));
    if (hint) this.#project.record.noteAddition(session, hint);
    return hint ?? undefined;
  }

  /** @param {string} session @param {string} message */
  async forMessage(session, message) {
    const { host, sights } = this.#project;
    if (!sights.get(session)?.agent.subagent) return this.#askAndCount(session, "message", message);
    return this.#askAndCount(session, host.callsThroughScripts ? "taskInCodeMode" : "task", message);
  }

  /** For a skill that loads, or an `AGENTS.md` deeper in the project. @param {string} session @param {string} tool @param {string} result */
  forResult(session, tool, result) {
    return this.#askAndCount(session, "instructions", instructionsInResult(tool, result));
  }

  /**
   * The first answer holds for the whole session. Another would change the start of the request, and void the cache.
   * @param {string} session @param {string} text
   */
  async forSystemPrompt(session, text) {
    const answers = this.#forSystemPrompts.get(session) ?? new Map();
    remember(this.#forSystemPrompts, session, answers);
    const agent = this.#project.sights.get(session)?.agent.name;
    const key = createHash("sha1").update(`${agent}\n${text}`).digest("base64");
    if (!answers.has(key)) remember(answers, key, await this.#askAboutSystemPrompt(session, text, key));
    return /** @type {string | undefined} */ (answers.get(key));
  }

  /** Most name no tool, and then the next session need not ask. @param {string} session @param {string} text @param {string} key */
  async #askAboutSystemPrompt(session, text, key) {
    const tools = await this.#toolsToOffer(session, "systemPrompt");
    if (haveSameNames(this.#notNamed.get(key) ?? [], tools)) return undefined;
    const signatures = await this.#ask(session, "systemPrompt", text, tools);
    if (signatures === null) remember(this.#notNamed, key, tools);
    return signatures ?? undefined;
  }

  /** @param {string} session */
  forgetSystemPrompts(session) {
    this.#forSystemPrompts.delete(session);
  }

  /** After a compaction or an undo, the model may lack what it was told. @param {string} session */
  async forget(session) {
    this.forgetSystemPrompts(session);
    await this.#project.helper.forget(session);
  }

  /** Has the binary build its index now, so that no message waits for that. Most agents are hidden the same tools. */
  async prepare() {
    const { helper, servers, settings } = this.#project;
    await helper.report();
    const tools = servers.tools().filter(({ name, server }) => !isDirect(settings, server) && !settings.pins.includes(name));
    if (tools.length) await helper.hint({ session: "", tools, kind: "message", text: "Look up an item" });
  }
}
