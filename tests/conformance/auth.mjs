// Runs the suite's client scenarios for OAuth. Given a URL, this script is the client: it signs in and calls a tool.
import { spawnSync } from "node:child_process";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";

const home = mkdtempSync(join(tmpdir(), "conformance-"));
const url = process.argv[2];

function actAsClient() {
  const { client_id: clientId, client_secret: clientSecret } = JSON.parse(process.env.MCP_CONFORMANCE_CONTEXT ?? "{}");
  const entry = { type: "remote", url, oauth: { clientId, clientSecret } };
  writeFileSync(join(home, "opencode.json"), JSON.stringify({ mcp: { far: entry } }));
  const browser = join(home, "browser");
  writeFileSync(browser, `#!${process.execPath}\nfetch(process.argv[2]);\n`, { mode: 0o755 });
  const env = { PATH: "/usr/bin:/bin", HOME: home, BROWSER: browser };
  const run = (args, input) => spawnSync(process.env.MCP_TRIAGE, args, { cwd: home, env, input, encoding: "utf8", timeout: 20_000 });
  const hello = { protocolVersion: "2025-11-25", capabilities: {}, clientInfo: { name: "auth", version: "1" } };
  const requests = [["initialize", hello], ["tools/call", { name: "test-tool", arguments: {} }]];
  const lines = requests.map(([method, params], id) => `${JSON.stringify({ jsonrpc: "2.0", id, method, params })}\n`);
  for (let round = 0; round < 2 && run(["login", "--url", url]).status === 0; round++) {
    if (!run(["wrap", "--url", url], lines.join("")).stdout.includes("sign in")) break;
  }
}

if (url) actAsClient();
else {
  const command = `${process.execPath} ${import.meta.filename}`;
  spawnSync(process.execPath, [process.env.CONFORMANCE, "client", "--suite", "auth", "--command", command], { cwd: home, stdio: "inherit" });
}
rmSync(home, { recursive: true });
