// Node loads this file at the start of every process of a run, through NODE_OPTIONS. It finds out which
// test runner the process is, and has that runner's results written to a file. `node_records.py` describes
// the records and reads them.
"use strict";

const fs = require("fs");
const path = require("path");

// Jest's `--reporters` takes every word after it, so the added arguments go last.
const PROGRAMS = [
  {
    runner: "jest",
    script: /\/(jest(-cli)?\/bin\/jest|react-scripts\/scripts\/test)\.js$/,
    runsNoTests: /^--?(h|help|version|init|listTests|showConfig|clearCache|collectTests)$/,
    dropped: /^--?(u|updateSnapshot|update-snapshot|watch|watchAll|watch-all|ci|no-ci|b|bail)(=|$)/,
    added: [
      "--ci",
      "--bail=0",
      "--watchAll=false",
      "--reporters=default",
      `--reporters=${path.join(__dirname, "jest_reporter.cjs")}`,
    ],
  },
  {
    runner: "vitest",
    script: /\/vitest\/(vitest\.mjs|dist\/cli\.js)$/,
    runsNoTests: /^(-h|--help|-v|--version|--clearCache|init|list|bench)$/,
    dropped: /^--?(u|update|w|watch|run|ui|open|bail|allowOnly)(=|$)/,
    added: [
      "--run",
      "--bail=0",
      "--allowOnly",
      "--reporter=default",
      `--reporter=${path.join(__dirname, "vitest_reporter.mjs")}`,
    ],
  },
];
const MOCHA = /^(.*\/node_modules\/mocha)\/(bin\/_?mocha|lib\/cli\/cli)(\.c?js)?$/;
// What the tests of these runners start is no part of the report.
const OTHER_RUNNERS = /\/node_modules\/(mocha|ava|tap|tape|jasmine|uvu|@playwright\/test)\//;

function scriptPath() {
  try {
    return require.resolve(process.argv[1]);
  } catch (error) {
    return "";
  }
}

// Tests replace these functions with mocks.
const { openSync, writeSync } = fs;
const { stringify } = JSON;
const reportFolder = process.env.OTTO_REPORT_FOLDER;

// Returns a function that writes one record. It writes at once, since the process may die at any moment.
function openRecords(runner) {
  const name = `${runner}-records-${Date.now()}-${process.pid}`;
  const descriptor = openSync(path.join(reportFolder, name), "a");
  return (record) => writeSync(descriptor, `${stringify(record)}\n`);
}

// Keeps the programs that the tests start out of the report, and gives them the usual NODE_OPTIONS.
function hideFromChildren() {
  delete process.env.OTTO_REPORT_FOLDER;
  const others = (process.env.NODE_OPTIONS || "").replace(/ ?--require "[^"]*node_preload\.cjs"/, "");
  if (others) process.env.NODE_OPTIONS = others;
  else delete process.env.NODE_OPTIONS;
}

function changeArguments({ dropped, added }) {
  const words = process.argv.splice(2);
  const end = words.includes("--") ? words.indexOf("--") : words.length;
  const isValueOfDropped = (word, index) =>
    /^(\d+|true|false)$/.test(word) && index > 0 && dropped.test(words[index - 1]) && !words[index - 1].includes("=");
  const kept = words.slice(0, end).filter((word, index) => !dropped.test(word) && !isValueOfDropped(word, index));
  process.argv.push(...kept, ...added, ...words.slice(end));
}

function main() {
  const script = scriptPath();
  const withSlashes = script.replace(/\\/g, "/");
  const program = PROGRAMS.find((candidate) => candidate.script.test(withSlashes));
  if (program) {
    hideFromChildren();
    if (process.argv.slice(2).some((word) => program.runsNoTests.test(word))) return;
    globalThis[Symbol.for("otto.writeRecord")] = openRecords(program.runner);
    changeArguments(program);
  } else if (MOCHA.test(withSlashes)) {
    require("./mocha_recorder.cjs").watch(MOCHA.exec(withSlashes)[1], () => {
      hideFromChildren();
      return openRecords("mocha");
    });
  } else if (OTHER_RUNNERS.test(withSlashes)) {
    hideFromChildren();
  } else {
    require("./node_test_recorder.cjs").watch(script, () => {
      hideFromChildren();
      return openRecords("node");
    });
  }
}

if (reportFolder && require("worker_threads").isMainThread) main();
