// Node loads this as it starts. If the program turns out to be Jest, Vitest or
// node --test, each test that its reporter hears of is also written to a report,
// as a line of JSON. Nothing is printed. See doc.go.
"use strict";
const fs = require("fs");
const Module = require("module");
const path = require("path");

// open starts a report, and gives tests the environment that they would have had.
function open(kind) {
  for (const [name, separator, item] of [
    ["PATH", ":", `${__dirname}/bin`],
    ["PYTHONPATH", ":", `${__dirname}/python`],
    ["NODE_OPTIONS", " ", `--require="${__filename}"`],
  ]) {
    const rest = `${separator}${process.env[name] || ""}${separator}`.split(separator + item + separator).join(separator).slice(1, -1);
    if (rest) process.env[name] = rest;
    else delete process.env[name];
  }
  delete process.env.MUSTER_SHIM;
  const report = path.join(__dirname, "reports", `${kind}.${process.pid}.${process.hrtime.bigint()}`);
  return (entry) => fs.appendFileSync(report, JSON.stringify(entry) + "\n");
}

// before has a method call listen first. A fault in that must not fail the run.
function before(object, method, listen) {
  const original = object[method];
  object[method] = function (...args) {
    try {
      listen(...args);
    } catch {}
    return original.apply(this, args);
  };
}

function watchJest({ SummaryReporter }) {
  const add = open("jest");
  before(SummaryReporter.prototype, "onRunComplete", (_, run) => {
    for (const { testFilePath: file, testResults, testExecError, failureMessage } of run.testResults) {
      if (testExecError) add({ file, status: "broken", output: failureMessage });
      for (const test of testResults) {
        const status = test.status === "passed" || test.status === "failed" ? test.status : "skipped";
        const name = [...test.ancestorTitles, test.title].join(" > ");
        add({ file, name, id: test.fullName, status, output: test.failureMessages.join("\n") });
      }
    }
  });
}

async function watchVitest(folder) {
  const add = open("vitest");
  const load = (name) => import(require("url").pathToFileURL(path.join(folder, "dist", name)).href);
  const DefaultReporter = (await load("node.js")).DefaultReporter || (await load("reporters.js")).DefaultReporter;
  const walk = (file, task, titles) => {
    const { state, errors = [], note } = task.result || {};
    const output = errors.map((error) => [error.stack || error.message, error.diff].filter(Boolean).join("\n")).join("\n");
    if (task.tasks) {
      if (errors.length > 0) add({ file, name: titles.join(" > "), status: "broken", output });
      for (const child of task.tasks) walk(file, child, [...titles, child.name]);
      return;
    }
    const status = { pass: "passed", fail: "failed" }[state] || "skipped";
    add({ file, name: titles.join(" > "), id: titles.join(" "), status, output: status === "skipped" ? note : output });
  };
  // Every reporter for a terminal inherits this method.
  before(Object.getPrototypeOf(DefaultReporter.prototype), "reportSummary", (files) => {
    for (const file of files) walk(file.filepath, file, []);
  });
}

function watchNodeTest() {
  const add = open("node");
  const titles = [];
  const printed = new Map();
  // The runner's events reach its reporters through a stream.
  before(require("stream").Readable.prototype, "push", (event) => {
    if (!event || typeof event.type !== "string" || !event.type.startsWith("test:")) return;
    const { name, nesting, skip, todo, details = {}, message } = event.data;
    const file = path.resolve((event.data.file || name || "").replace(/^file:\/\//, ""));
    const soFar = printed.get(file) || "";
    if (event.type === "test:stderr" && soFar.length < 4000) printed.set(file, soFar + message);
    if (event.type === "test:start") titles.splice(nesting, Infinity, name);
    if (event.type !== "test:pass" && event.type !== "test:fail") return;
    const failed = event.type === "test:fail";
    // A file is reported as a test if it has none, or ends badly outside them.
    if (nesting === 0 && path.resolve(name) === file) {
      if (failed) add({ file, status: "broken", output: printed.get(file) });
      return;
    }
    const error = details.error || {};
    if (details.type === "suite" && (!failed || error.failureType === "subtestsFailed")) return;
    const cause = error.cause || error;
    const entry = { file, name: [...titles.slice(0, nesting), name].join(" > "), id: name };
    if (skip || todo) add({ ...entry, status: "skipped", output: [skip, todo].find((why) => typeof why === "string" && !why.startsWith("test name ")) });
    else if (failed) add({ ...entry, status: details.type === "suite" ? "broken" : "failed", output: String(cause.stack || cause) });
    else add({ ...entry, status: "passed" });
  });
}

function mainScript() {
  try {
    return fs.realpathSync(process.argv[1]);
  } catch {
    return "";
  }
}

if (process.execArgv.includes("--test")) {
  watchNodeTest();
} else if (mainScript().endsWith("/vitest/vitest.mjs")) {
  watchVitest(path.dirname(mainScript())).catch(() => {});
} else {
  // Jest has many front ends, and all of them load its reporters.
  const load = Module._load;
  let watching = false;
  Module._load = function (request) {
    const exports = load.apply(this, arguments);
    if (request === "@jest/reporters" && !watching && exports.SummaryReporter) {
      watching = true;
      watchJest(exports);
    }
    return exports;
  };
}
