// Records the tests that `node:test` runs in this process.
//
// Node refuses a second `--test-reporter` unless every reporter has a destination, so a reporter can't be
// added to a project's own command. This file listens to the stream of events that reporters read.
"use strict";

const { resolve } = require("path");
const { Readable } = require("stream");
const { fileURLToPath } = require("url");
const { inspect } = require("util");

// Calls `listener` with each event of the process's first stream of test events.
function listen(listener) {
  const inherited = Object.getPrototypeOf(Readable.prototype);
  function emit(type, data) {
    if (type === "test:enqueue" || type === "test:start") {
      delete Readable.prototype.emit;
      this.emit = function (nextType, nextData) {
        listener(nextType, nextData);
        return inherited.emit.apply(this, arguments);
      };
      listener(type, data);
    }
    return inherited.emit.apply(this, arguments);
  }
  Object.defineProperty(Readable.prototype, "emit", { value: emit, configurable: true, writable: true });
}

function errorText(error) {
  const isWrapped = error && error.code === "ERR_TEST_FAILURE";
  const cause = isWrapped && error.cause !== undefined ? error.cause : error;
  return typeof cause === "string" ? cause : inspect(cause).replace(/\n +at [^\n]*\(?node:[^\n]*/g, "");
}

function recordEvents(write, script) {
  // The names of the open suites and tests, by depth. Tests run in one order and are reported in another.
  const running = [];
  const reported = [];
  const keysOfRunning = new Map();
  const files = new Set();
  let file = script;
  let count = 0;

  return (type, data) => {
    if (typeof type !== "string" || !type.startsWith("test:") || !data) return;
    // Without isolation, one process runs all the files.
    if (!script && data.nesting === 0 && data.file) {
      file = data.file.startsWith("file:") ? fileURLToPath(data.file) : data.file;
    }
    if (file) files.add(file);
    const place = `${data.nesting} ${data.file} ${data.line} ${data.column} ${data.name}`;
    if (type === "test:dequeue") {
      running.splice(data.nesting, Infinity, data.name);
      keysOfRunning.set(place, [...(keysOfRunning.get(place) || []), ++count]);
      if (data.type !== "suite") write({ kind: "test", file, key: count, names: running, outcome: "running" });
    } else if (type === "test:start") {
      reported.splice(data.nesting, Infinity, data.name);
    } else if (type === "test:pass" || type === "test:fail") {
      const key = (keysOfRunning.get(place) || []).shift() || ++count;
      const names = [...reported.slice(0, data.nesting), data.name];
      const { error, type: testType } = data.details;
      const message = error ? errorText(error) : "";
      let outcome = type === "test:pass" ? "passed" : "failed";
      if ("skip" in data || "todo" in data || (data.expectFailure && outcome === "passed")) outcome = "skipped";
      // Node reports a file's own failure as a test with the file's name.
      const isTest = testType !== "suite" && resolve(data.name) !== file;
      write({ kind: "test", file, key, names, outcome: isTest ? outcome : "none", message });
      if (!isTest && outcome === "failed" && error.failureType !== "subtestsFailed") {
        write({ kind: "error", file, message });
      }
    } else if (type === "test:diagnostic" && data.nesting === 0 && /^(Error|Warning): .* asynchronous/.test(data.message)) {
      write({ kind: "error", file, message: data.message });
    } else if (type === "test:plan" && data.nesting === 0) {
      for (const finished of files) write({ kind: "file_end", file: finished });
      write({ kind: "end" });
    }
  };
}

// `startRecording` returns the function that writes a record.
exports.watch = function (script, startRecording) {
  const options = process.execArgv.join(" ");
  const hasTestOption = process.execArgv.includes("--test");
  if (hasTestOption && !/test-isolation[= ]none/.test(options) && !process.env.NODE_TEST_CONTEXT) return;
  const isTestFile = Boolean(process.env.NODE_TEST_CONTEXT && script);
  let write = null;
  let record = null;
  const start = () => {
    write = startRecording();
    if (!hasTestOption) write({ kind: "file", file: script });
  };
  if (isTestFile) start();

  let startsFiles = false;
  listen((type, data) => {
    if (!record && !write) {
      // `run()` makes a test of each file, and each file's own process records its tests.
      startsFiles = startsFiles || (!hasTestOption && /\brunTestFile\b/.test(stackText()));
      if (startsFiles) return;
      start();
    }
    record = record || recordEvents(write, hasTestOption ? "" : script);
    record(type, data);
  });
  if (!isTestFile) return;

  let uncaught = "";
  process.on("uncaughtExceptionMonitor", (error) => {
    uncaught = errorText(error);
  });
  process.on("exit", (code) => {
    const file = script;
    if (code !== 0) {
      write({ kind: "exit_error", file, message: uncaught || `The file ended with exit code ${code}.` });
    }
    if (record) return;
    // Node counts a file that doesn't use `node:test` as one test.
    if (code === 0) write({ kind: "test", file, key: 0, names: [], outcome: "passed" });
    write({ kind: "file_end", file });
    write({ kind: "end" });
  });
};

function stackText() {
  const limit = Error.stackTraceLimit;
  Error.stackTraceLimit = 30;
  const { stack } = new Error();
  Error.stackTraceLimit = limit;
  return String(stack);
}
