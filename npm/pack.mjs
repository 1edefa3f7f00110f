// Assembles the npm packages from built binaries, and prints each tarball's path.
// The platform packages come first, which is the order to publish them in.

import { execFileSync } from "node:child_process";
import fs from "node:fs";
import os from "node:os";
import path from "node:path";
import { fileURLToPath } from "node:url";
import { platforms } from "./platforms.js";

const USAGE = `usage: node npm/pack.mjs OUT_FOLDER PLATFORM=BINARY...
platforms: ${platforms.map(label).join(", ")}`;

const root = fileURLToPath(new URL("..", import.meta.url));

function label({ os, cpu }) {
  return `${os}-${cpu}`;
}

function refuse(message) {
  console.error(`error: ${message}\n${USAGE}`);
  process.exit(2);
}

/** The fields that every package takes from Cargo.toml, which keeps each on one line. */
function crateFields() {
  const tables = fs.readFileSync(path.join(root, "Cargo.toml"), "utf8").split(/^(?=\[)/m);
  const table = tables.find((text) => text.startsWith("[package]"));
  const fields = {};
  for (const key of ["version", "description", "license", "keywords", "repository", "homepage"]) {
    const line = table.match(new RegExp(`^${key} = (.+)$`, "m"));
    if (line) fields[key] = JSON.parse(line[1]);
  }
  return fields;
}

function parseBinary(argument) {
  const platform = platforms.find((platform) => argument.startsWith(`${label(platform)}=`));
  if (!platform) refuse(`${argument} names no platform`);
  const binary = argument.slice(argument.indexOf("=") + 1);
  if (!fs.statSync(binary, { throwIfNoEntry: false })?.isFile()) refuse(`${binary} is not a file`);
  return { platform, binary };
}

/** `files` maps each path in the package to its source. */
function pack(out, manifest, files) {
  const stage = fs.mkdtempSync(path.join(os.tmpdir(), "mcp-triage-pack-"));
  try {
    fs.mkdirSync(path.join(stage, "bin"));
    fs.writeFileSync(path.join(stage, "package.json"), `${JSON.stringify(manifest, null, 2)}\n`);
    for (const [name, source] of Object.entries({ LICENSE: path.join(root, "LICENSE"), ...files })) {
      fs.copyFileSync(source, path.join(stage, name));
      // A binary loses its mode on the way between CI jobs.
      fs.chmodSync(path.join(stage, name), name.startsWith("bin/") ? 0o755 : 0o644);
    }
    execFileSync("npm", ["pack", "--loglevel=warn", "--pack-destination", out], {
      cwd: stage,
      stdio: ["ignore", "ignore", "inherit"],
    });
    console.log(path.join(out, `${manifest.name}-${manifest.version}.tgz`));
  } finally {
    fs.rmSync(stage, { recursive: true });
  }
}

const [folder, ...given] = process.argv.slice(2);
if (given.length === 0) refuse("no binary was given");
const binaries = given.map(parseBinary);
const crate = crateFields();
const out = path.resolve(folder);
fs.mkdirSync(out, { recursive: true });

for (const { platform, binary } of binaries) {
  const manifest = {
    name: platform.name,
    ...crate,
    description: `The ${label(platform)} binary of mcp-triage`,
    keywords: undefined,
    os: [platform.os],
    cpu: [platform.cpu],
    // Yarn would otherwise leave the binary inside a zip file.
    preferUnplugged: true,
  };
  pack(out, manifest, { [`bin/${platform.file}`]: binary });
}

pack(
  out,
  {
    name: "mcp-triage",
    ...crate,
    type: "commonjs",
    bin: { "mcp-triage": "bin/mcp-triage" },
    scripts: { postinstall: "node postinstall.js" },
    engines: { node: ">=18" },
    optionalDependencies: Object.fromEntries(platforms.map(({ name }) => [name, crate.version])),
  },
  {
    "README.md": path.join(root, "README.md"),
    "bin/mcp-triage": path.join(root, "npm/bin/mcp-triage"),
    "platforms.js": path.join(root, "npm/platforms.js"),
    "postinstall.js": path.join(root, "npm/postinstall.js"),
  },
);
