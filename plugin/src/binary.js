// One `mcp-triage` process, spoken to in JSON lines. It may be missing, older, hung or gone.
import { spawn } from "node:child_process";
import { homedir } from "node:os";
import { join } from "node:path";
import { createInterface } from "node:readline";

const PROTOCOL = "mcp-triage-plugin-2";
const START_MS = 3000;
const ANSWER_MS = 10_000;
const RETRY_MS = 60_000;

/** On the PATH, or else where `enable` keeps a copy. */
const programs = () => {
  const data = process.env.XDG_DATA_HOME || join(homedir(), ".local", "share");
  // What npm puts on the PATH of Windows is a `.cmd` file, which costs two more processes, so it comes last.
  if (process.platform === "win32") return ["mcp-triage.exe", join(data, "mcp-triage", "mcp-triage.exe"), "mcp-triage"];
  return ["mcp-triage", join(data, "mcp-triage", "mcp-triage")];
};

export class Connection {
  /** @type {Map<number, { resolve: (result: any) => void, reject: (cause: Error) => void }>} */
  #waiting = new Map();
  #lastId = 0;
  #child;
  isOpen = true;

  /** @param {string} program @param {string} folder */
  constructor(program, folder) {
    this.program = program;
    this.#child = spawn(program, ["plugin"], { cwd: folder, stdio: ["pipe", "pipe", "ignore"], windowsHide: true });
    for (const source of [this.#child, this.#child.stdin]) source.on("error", () => this.kill());
    // The end of its output, not its exit: nothing waits for the exit of a child that is `unref`ed.
    createInterface({ input: this.#child.stdout })
      .on("line", (line) => this.#receive(line))
      .on("close", () => this.kill());
    this.#child.unref();
  }

  /** @param {string} line */
  #receive(line) {
    try {
      const { id, method, result, error } = JSON.parse(line);
      const asker = method ? undefined : this.#waiting.get(id);
      if (error) asker?.reject(new Error(error.message));
      else asker?.resolve(result);
    } catch {
      this.kill();
    }
  }

  /** @param {object} message */
  send(message) {
    if (this.isOpen) this.#child.stdin.write(`${JSON.stringify({ jsonrpc: "2.0", ...message })}\n`);
  }

  /**
   * No question takes long, so a process that misses the limit is hung, and is ended.
   * @param {string} method @param {object} params
   * @returns {Promise<any>}
   */
  request(method, params, limit = ANSWER_MS) {
    const id = ++this.#lastId;
    const timer = setTimeout(() => this.kill(), limit);
    return new Promise((resolve, reject) => {
      if (!this.isOpen) throw new Error("mcp-triage is not running");
      this.#waiting.set(id, { resolve, reject });
      this.send({ id, method, params });
    }).finally(() => {
      this.#waiting.delete(id);
      clearTimeout(timer);
    });
  }

  /** It finishes what it was sent, such as a count, and exits. */
  end() {
    this.isOpen = false;
    this.#child.stdin.end();
  }

  kill() {
    this.end();
    this.#child.kill();
    for (const { reject } of this.#waiting.values()) reject(new Error("mcp-triage has stopped"));
  }
}

export class Binary {
  /** @type {Promise<Connection | undefined> | undefined} */
  #connection;
  #retryAt = 0;
  #folder;
  #version;
  /** The program that answered. */
  program = "";

  /** @param {string} folder @param {string} version That of OpenCode. */
  constructor(folder, version) {
    this.#folder = folder;
    this.#version = version;
  }

  async #start() {
    const clientInfo = { name: "opencode", version: this.#version };
    const hello = { protocolVersion: "2025-11-25", capabilities: {}, clientInfo };
    for (const program of programs()) {
      let connection;
      try {
        connection = new Connection(program, this.#folder);
        const { serverInfo } = await connection.request("initialize", hello, START_MS);
        if (serverInfo.name !== PROTOCOL) throw new Error("it is another release");
        connection.send({ method: "notifications/initialized" });
        this.program = program;
        return connection;
      } catch {
        connection?.kill();
      }
    }
    this.#retryAt = Date.now() + RETRY_MS;
    return undefined;
  }

  /** The running process. One that has stopped is replaced. */
  async connect() {
    const known = this.#connection;
    const connection = await known;
    if (connection?.isOpen) return connection;
    if (known === this.#connection && Date.now() >= this.#retryAt) this.#connection = this.#start();
    return this.#connection;
  }

  async stop() {
    this.#retryAt = Infinity;
    (await this.#connection)?.end();
  }
}
