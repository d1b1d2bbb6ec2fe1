// Makes Mocha write the records which `node_records.py` reads, and go on past a failure or a broken file.
"use strict";

// Mocha stops at the first file that fails to load, so each is loaded by itself. Returns whether all loaded.
async function loadEachFile(mocha, load, write) {
  const files = mocha.files;
  let allLoaded = true;
  for (const file of files) {
    write({ kind: "file", file });
    mocha.files = [file];
    try {
      await load();
    } catch (error) {
      allLoaded = false;
      console.error(error);
      write({ kind: "error", file, message: describe(error) });
    }
  }
  mocha.files = files;
  return allLoaded;
}

function describe(error) {
  return String((error && error.stack) || error).replace(/\n +at [^\n]*(node_modules|node:)[^\n]*/g, "");
}

// A suite that threw while it was defined stays open, and then seems to hold the suites of later files.
function names(test) {
  if (!test.parent || !test.parent.file) return test.titlePath();
  const titles = [];
  for (let part = test; part && part.file === test.file; part = part.parent) titles.unshift(part.title);
  return titles;
}

function listen(runner, files, write) {
  const seenFiles = new Set(files);
  let key = 0;
  const record = (test, outcome, message) => {
    seenFiles.add(test.file);
    write({ kind: "test", file: test.file, key, names: names(test), outcome, message });
  };
  runner.on("test", (test) => record(test, "running"));
  runner.on("pass", (test) => record(test, "passed"));
  runner.on("pending", (test) => record(test, "skipped"));
  runner.on("fail", (test, error) => {
    if (test.type === "test") return record(test, "failed", describe(error));
    seenFiles.add(test.file);
    write({ kind: "error", file: test.file, message: `${test.title}: ${describe(error)}` });
  });
  runner.on("test end", () => key++);
  runner.on("end", () => {
    for (const file of seenFiles) write({ kind: "file_end", file });
    write({ kind: "end" });
  });
}

// `start` returns the function that writes a record. It is called only in the process that runs the tests,
// since Mocha's command may start another one for that.
exports.watch = (mochaFolder, start) => {
  const exported = require(mochaFolder);
  const { prototype } = exported.default || exported;
  if (!prototype) return;
  const { loadFilesAsync, run } = prototype;
  let write;
  let allLoaded = true;
  if (loadFilesAsync) {
    prototype.loadFilesAsync = async function (...options) {
      write = write || start();
      allLoaded = await loadEachFile(this, () => loadFilesAsync.apply(this, options), write);
    };
  }
  prototype.run = function (done) {
    write = write || start();
    // The tests may use Mocha themselves.
    Object.assign(prototype, { loadFilesAsync, run });
    this.options.bail = false;
    const goOn = (suite) => {
      suite.bail(false);
      suite.suites.forEach(goOn);
    };
    goOn(this.suite);
    const runner = run.call(this, (failures) => done && done(allLoaded ? failures : failures + 1));
    listen(runner, this.files, write);
    return runner;
  };
};
