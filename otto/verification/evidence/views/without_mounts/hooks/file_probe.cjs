// Records which files a Node process reads and writes. Otto loads it with `--require`.
"use strict";

const fs = require("fs");
const nodeModule = require("module");
const path = require("path");
const { fileURLToPath } = require("url");

const { openSync, writeSync, closeSync } = fs;
const READING = ["readFile", "createReadStream"];
// The positions of the paths that each function writes.
const WRITING = {
  writeFile: [0], appendFile: [0], createWriteStream: [0], truncate: [0], chmod: [0], mkdir: [0],
  unlink: [0], rm: [0], rmdir: [0], rename: [0, 1], copyFile: [1], cp: [1], link: [1], symlink: [1],
};

const records = fs.readFileSync(path.join(__dirname, "settings"), "utf8").split("\0");
const setting = (word) => records.filter((record) => record.startsWith(`${word} `)).map((record) => record.slice(word.length + 1));
const realFolders = setting("real");
const dependencies = setting("dependencies");
const names = new Set(setting("name"));
const recorded = new Set();

function record(word, value) {
  const text = `${word} ${value}\0`;
  if (recorded.has(text)) return;
  recorded.add(text);
  const log = openSync(path.join(__dirname, "log"), fs.constants.O_WRONLY | fs.constants.O_APPEND);
  try {
    writeSync(log, text);
  } finally {
    closeSync(log);
  }
}

function note(word, argument) {
  try {
    const text = String(argument);
    const file = path.resolve(text.startsWith("file:") ? fileURLToPath(text) : text);
    const isIn = (folders) => folders.some((folder) => file.startsWith(folder));
    if ((isIn(realFolders) && !isIn(dependencies)) || names.has(path.basename(file))) record(word, file);
  } catch {
    // An error here would be raised in the project's own code.
  }
}

// Calls `before` with the arguments of each form of a function: with a callback, blocking, and with a promise.
function watch(name, before) {
  for (const [holder, key] of [[fs, name], [fs, `${name}Sync`], [fs.promises, name]]) {
    if (typeof holder[key] !== "function") continue;
    holder[key] = new Proxy(holder[key], {
      apply(original, self, args) {
        before(args);
        return Reflect.apply(original, self, args);
      },
    });
  }
}

record("started", "node");
if (setting("copy").length) {
  for (const name of READING) watch(name, (args) => note("read", args[0]));
} else {
  for (const [name, positions] of Object.entries(WRITING)) {
    watch(name, (args) => positions.forEach((position) => note("wrote", args[position])));
  }
  watch("open", (args) => typeof args[1] === "string" && /[wa+]/.test(args[1]) && note("wrote", args[0]));
}
nodeModule.syncBuiltinESMExports();
