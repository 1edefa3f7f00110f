// Puts the native binary in the launcher's place. OpenCode keeps one `mcp-triage` running for
// routing and one for each lazy server, and each would otherwise start, or keep, a Node process.
"use strict";

const { execFileSync } = require("node:child_process");
const fs = require("node:fs");
const path = require("node:path");
const { findBinary } = require("./platforms.js");

function replaceLauncher() {
  const launcher = path.join(__dirname, "bin", "mcp-triage");
  const draft = `${launcher}.${process.pid}`;
  try {
    const binary = findBinary();
    try {
      fs.linkSync(binary, draft);
    } catch {
      fs.copyFileSync(binary, draft);
    }
    execFileSync(draft, ["--version"], { stdio: "ignore" });
    fs.renameSync(draft, launcher);
  } finally {
    fs.rmSync(draft, { force: true });
  }
}

// npm on Unix links to the file. Windows shims and other package managers may hand it to Node.
if (process.platform !== "win32" && process.env.npm_config_user_agent?.startsWith("npm/")) {
  try {
    replaceLauncher();
  } catch {
    // The launcher is still there, and explains what is wrong when it is run.
  }
}
