// Which package holds the binary for each platform, and where it is once installed.
"use strict";

const platforms = [
  { name: "mcp-triage-linux-x64", os: "linux", cpu: "x64", file: "mcp-triage" },
  { name: "mcp-triage-linux-arm64", os: "linux", cpu: "arm64", file: "mcp-triage" },
  { name: "mcp-triage-darwin-x64", os: "darwin", cpu: "x64", file: "mcp-triage" },
  { name: "mcp-triage-darwin-arm64", os: "darwin", cpu: "arm64", file: "mcp-triage" },
  { name: "mcp-triage-windows-x64", os: "win32", cpu: "x64", file: "mcp-triage.exe" },
];

/** The path of this machine's binary. The error, if there is none, is written for the user. */
function findBinary() {
  const here = platforms.find(({ os, cpu }) => os === process.platform && cpu === process.arch);
  if (!here) {
    throw new Error(
      `mcp-triage has no npm binary for ${process.platform}-${process.arch}\n` +
        "hint: build it with `cargo install --locked mcp-triage`",
    );
  }
  try {
    return require.resolve(`${here.name}/bin/${here.file}`);
  } catch {
    throw new Error(
      `the package ${here.name}, which holds the program, is not installed\n` +
        "hint: install mcp-triage again on this machine, with `--include=optional`",
    );
  }
}

module.exports = { platforms, findBinary };
