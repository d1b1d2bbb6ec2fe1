// A Jest reporter that writes the records which `node_records.py` reads.
"use strict";

const write = globalThis[Symbol.for("otto.writeRecord")];

// The fields that name a file. Two projects can run the same file.
function source(test) {
  const { displayName } = test.context.config;
  return { file: test.path, project: displayName ? displayName.name || displayName : "" };
}

function names(testCase) {
  return [...testCase.ancestorTitles, testCase.title];
}

function testRecord(result) {
  let outcome = "skipped";
  if (result.status === "failed") outcome = "failed";
  else if (result.status === "passed" && !result.failing) outcome = "passed";
  const message = result.failureMessages.join("\n").replace(/\n +at [^\n]*(node_modules|node:)[^\n]*/g, "");
  return { names: names(result), outcome, message };
}

module.exports = class OttoReporter {
  onTestStart(test) {
    write({ kind: "file", ...source(test) });
  }

  onTestCaseStart(test, testCase) {
    write({ kind: "test", ...source(test), key: names(testCase).join(" "), names: names(testCase), outcome: "running" });
  }

  onTestCaseResult(test, result) {
    write({ kind: "test", ...source(test), key: names(result).join(" "), ...testRecord(result) });
  }

  onTestResult(test, result) {
    if (result.testExecError) {
      const message = result.failureMessage || result.testExecError.message;
      write({ kind: "error", ...source(test), message });
      // When a worker dies, only the earlier records tell which test was running.
      if (result.testResults.length === 0) return;
    }
    write({ kind: "file_end", ...source(test), tests: result.testResults.map(testRecord) });
  }

  onRunComplete() {
    write({ kind: "end" });
  }
};
