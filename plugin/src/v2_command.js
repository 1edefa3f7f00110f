// `/mcp-triage` on OpenCode 2. A command that changes nothing is run here, with no model request.
import { execFile } from "node:child_process";
import { readFileSync } from "node:fs";
import { join } from "node:path";
/** @import { Binary } from "./binary.js" */
/** @import { Copy } from "./copies.js" */

/** @typedef {{ sessionID: string, prompt: { text: string }, delivery?: string }} Invocation */

const COMMAND_NAME = "mcp-triage";
const COMMAND_DESCRIPTION = "mcp-triage: status, stats, list, search, advise, mode, enable, disable, uninstall";
/** Tells our command file from one that the user wrote under the same name. */
const OUR_TEMPLATE = "Run the mcp-triage command line";

const REPORTS = ["status", "stats", "list", "route", "search", "measure", "advise", "help", "--help", "-h", "--version", "-V"];
const EDITS = ["enable", "disable", "uninstall", "mode", "pin", "unpin", "group", "ungroup", "advise"];
const PREVIEW_FLAGS = ["--dry-run", "--help", "-h"];
const COMMAND_MS = 120_000;

/**
 * No shell sees these. Quotes only keep words together: `route "open a PR"`.
 * @type {(text: string) => string[]}
 */
const wordsOf = (text) => [...text.matchAll(/"([^"]*)"|'([^']*)'|(\S+)/g)].map(([, double, single, bare]) => double ?? single ?? bare);

/** @type {(words: string[]) => boolean} */
const changesNothing = (words) => {
  // After `--`, a word that looks like a flag is none.
  const isPreview = words.some((word) => PREVIEW_FLAGS.includes(word)) && !words.includes("--");
  if (EDITS.includes(words[0]) && isPreview) return true;
  return REPORTS.includes(words[0]) && !words.includes("--apply");
};

/**
 * The text of the Markdown command, which has the model run the rest and ask before it uninstalls.
 * @type {(copy: Copy) => string | undefined}
 */
const commandTemplate = (copy) => {
  for (const folder of copy.lockFolders().toReversed()) {
    try {
      const text = readFileSync(join(folder, "commands", `${COMMAND_NAME}.md`), "utf8");
      return text.includes(OUR_TEMPLATE) ? text.slice(text.indexOf(OUR_TEMPLATE)) : undefined;
    } catch {
      // An outer install may have it.
    }
  }
  return undefined;
};

export class CommandV2 {
  #context;
  #binary;
  #copy;
  /** @type {{ dispose: () => Promise<void> } | undefined} */
  #registration;

  /** @param {any} context @param {Binary} binary @param {Copy} copy */
  constructor(context, binary, copy) {
    this.#context = context;
    this.#binary = binary;
    this.#copy = copy;
  }

  /** The last command of a name wins, and the Markdown one is loaded after plugins are. So call this whenever commands change. */
  async register() {
    if (!this.#binary.program || !this.#copy.isServing() || !commandTemplate(this.#copy)) return;
    /** @type {{ name: string, description?: string }[]} */
    const commands = (await this.#context.command.list()).data;
    if (commands.some(({ name, description }) => name === COMMAND_NAME && description === COMMAND_DESCRIPTION)) return;
    const execute = (/** @type {Invocation} */ invocation) => this.#execute(invocation);
    const command = { name: COMMAND_NAME, description: COMMAND_DESCRIPTION, execute };
    const earlier = this.#registration;
    this.#registration = await this.#context.command.transform((/** @type {any} */ editor) => editor.add(command));
    await earlier?.dispose();
  }

  /** @param {Invocation} invocation */
  async #execute({ sessionID, prompt, delivery }) {
    const { session } = this.#context;
    const words = prompt.text.trim() ? wordsOf(prompt.text) : ["status"];
    if (!changesNothing(words)) {
      const text = commandTemplate(this.#copy)?.replace("$ARGUMENTS", () => prompt.text) ?? `mcp-triage ${prompt.text}`;
      return session.prompt({ ...prompt, sessionID, text, delivery });
    }
    const output = await this.#outputOf(words);
    // The TUI shows the description, and the model reads the text with the next message.
    const text = `The user ran \`mcp-triage ${words.join(" ")}\`:\n${output}`;
    return session.synthetic({ sessionID, text, description: `mcp-triage ${words.join(" ")}\n${output}`, resume: false });
  }

  /**
   * @param {string[]} words
   * @returns {Promise<string>}
   */
  #outputOf(words) {
    const options = { cwd: this.#context.location.directory, timeout: COMMAND_MS, windowsHide: true };
    return new Promise((resolve) => {
      execFile(this.#binary.program, ["--opencode=2", ...words], options, (failure, stdout, stderr) => {
        resolve(`${stdout}${stderr}`.trimEnd() || String(failure?.message));
      });
    });
  }
}
