// A Vitest reporter that writes the records which `node_records.py` reads. It reads Vitest's tasks, which
// have the same form in versions 1 to 4.

const write = globalThis[Symbol.for("otto.writeRecord")];

// The fields that name a file. Two projects can run the same file.
function source(task) {
  const file = task.file || task;
  return { file: file.filepath, project: file.projectName || "" };
}

function errorText(error) {
  const stack = (error.stack || `${error.name}: ${error.message}`).replace(/\n +at [^\n]*(node_modules|node:)[^\n]*/g, "");
  return error.diff ? `${stack}\n${error.diff}` : stack;
}

function errorsOf(task) {
  return (task.result?.errors || []).map(errorText).join("\n");
}

function suitesAbove(task) {
  return task.suite && !task.suite.filepath ? [...suitesAbove(task.suite), task.suite] : [];
}

function testRecord(test) {
  const suites = suitesAbove(test);
  // Version 1 puts a file's tests in a suite with no name.
  const names = [...suites.map((suite) => suite.name).filter(Boolean), test.name];
  const state = test.result?.state;
  if (state === "fail") return { names, outcome: "failed", message: errorsOf(test) };
  if (state === "pass") return { names, outcome: test.fails ? "skipped" : "passed" };
  // Vitest marks the tests under a failed `beforeAll` as skipped.
  const hookError = [test.file, ...suites].map(errorsOf).find(Boolean);
  if (state === "skip" && hookError && !test.result.pending) return { names, outcome: "failed", message: hookError };
  if (state === "skip" || test.mode === "skip" || test.mode === "todo") return { names, outcome: "skipped" };
  return { names, outcome: state === "run" ? "running" : "none" };
}

function tasksBelow(suite) {
  return suite.tasks.flatMap((task) => (task.tasks ? [task, ...tasksBelow(task)] : [task]));
}

export default class OttoReporter {
  onInit(vitest) {
    this.vitest = vitest;
    // No option does this in every version, and the variable CI would change what the tests do.
    vitest.config.snapshotOptions.updateSnapshot = "none";
  }

  onTaskUpdate(updates) {
    for (const [id] of updates) {
      const task = this.vitest.state.idMap.get(id);
      if (task?.filepath) this.writeFile(task);
      else if (task && !task.tasks) write({ kind: "test", ...source(task), key: id, ...testRecord(task) });
    }
  }

  writeFile(file) {
    write({ kind: "file", ...source(file) });
    if (!["pass", "fail", "skip"].includes(file.result?.state) && file.mode !== "skip") return;
    // A snapshot that no test uses is an error only because snapshots can't be written in this run.
    if (file.result?.errors) {
      file = { ...file, result: { errors: file.result.errors.filter((error) => !/^Obsolete snapshots/.test(error.message)) } };
    }
    const tasks = tasksBelow(file);
    for (const message of [file, ...tasks.filter((task) => task.tasks)].map(errorsOf).filter(Boolean)) {
      write({ kind: "error", ...source(file), message });
    }
    write({ kind: "file_end", ...source(file), tests: tasks.filter((task) => !task.tasks).map(testRecord) });
  }

  onTestRunEnd() {
    for (const file of this.vitest.state.getFiles()) this.writeFile(file);
    if (!this.vitest.config.dangerouslyIgnoreUnhandledErrors) {
      for (const error of this.vitest.state.getUnhandledErrors()) {
        write({ kind: "error", file: error.VITEST_TEST_PATH || "", message: errorText(error) });
      }
    }
    write({ kind: "end" });
  }

  // Versions before 3 have only this name for the end of a run.
  onFinished() {
    this.onTestRunEnd();
  }
}
