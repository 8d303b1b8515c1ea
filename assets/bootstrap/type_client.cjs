// Has the SDK's own ts-node ask type_server.cjs what it would ask TypeScript. As ever, a file runs
// only once it has passed. Without that server, the check is made in this process.
"use strict";

const fs = require("node:fs");
const net = require("node:net");
const path = require("node:path");
const readline = require("node:readline");
const threads = require("node:worker_threads");

const spare = require("./spare.cjs");

/**
 * @typedef {(question: {method?: string}, meanwhile: () => void) => unknown} Send which gives nothing once the server is lost
 * @typedef {{send: Send, isKept: boolean}} TypeChecker which is kept if edits may follow
 */

const METHODS = ["getEmitOutput", "getCompilerOptionsDiagnostics", "getSyntacticDiagnostics", "getSemanticDiagnostics"];

/** @type {{near: threads.MessagePort, answered: Int32Array} | undefined} */
let thread;

/** `require` cannot await, so it blocks while a thread does the talking. A spare starts that ahead. */
exports.startThread = function () {
    if (!thread) {
        const { port1: near, port2: far } = new threads.MessageChannel();
        thread = { near, answered: new Int32Array(new SharedArrayBuffer(4)) };
        const workerData = { port: far, answered: thread.answered };
        new threads.Worker(__filename, { workerData, transferList: [far], execArgv: [] }).unref();
    }
    return thread;
};

/**
 * @param {string} address
 * @returns {Send}
 */
function connect(address) {
    const { near, answered } = exports.startThread();
    near.postMessage(address);
    return (question, meanwhile) => {
        Atomics.store(answered, 0, 0);
        near.postMessage(question);
        if (question.method) {
            meanwhile();
            Atomics.wait(answered, 0, 0);
            return JSON.parse(threads.receiveMessageOnPort(near)?.message);
        }
    };
}

/**
 * @param {string} address
 * @param {{port: threads.MessagePort, answered: Int32Array}} given
 */
function relay(address, { port, answered }) {
    const socket = net.connect(address);
    const lines = readline.createInterface({ input: socket }).on("error", () => {});
    let isAwaited = false;
    const answer = (/** @type {string} */ line) => {
        isAwaited = false;
        port.postMessage(line);
        Atomics.store(answered, 0, 1);
        Atomics.notify(answered, 0);
    };
    lines.on("line", answer);
    socket.on("error", () => {}).on("close", () => isAwaited && answer("null"));
    port.on("message", (question) => {
        isAwaited = Boolean(question.method);
        if (!socket.destroyed) {
            socket.write(`${JSON.stringify(question)}\n`);
        } else if (isAwaited) {
            answer("null");
        }
    });
}

/**
 * @param {(options: any) => any} register
 * @param {any} options
 * @param {NodeModule} compiler
 * @param {TypeChecker | undefined} checker
 */
function registerWith(register, options, compiler, checker) {
    const ts = compiler.exports;
    /** @type {((question: any) => unknown) | undefined} */
    let ask;
    let source = { file: "", code: "" };
    const createLanguageService = (/** @type {any} */ host) => {
        // As tsc does. Most of a provider's declarations is comments.
        host.jsDocParsingMode = ts.JSDocParsingMode?.ParseForTypeErrors;
        const service = ts.createLanguageService(host);
        if (!checker) {
            return service;
        }
        const loadImports = () => {
            const imports = ts.preProcessFile(source.code).importedFiles;
            spare.loadImports(source.file, imports.map((/** @type {any} */ it) => it.fileName));
        };
        const settings = { compiler: compiler.filename, options: host.getCompilationSettings() };
        ask = (question) => checker.send({ ...settings, ...source, ...question }, loadImports);
        const remote = (/** @type {string} */ method) => () => ask?.({ method }) ?? service[method](source.file);
        return { ...service, ...Object.fromEntries(METHODS.map((method) => [method, remote(method)])) };
    };

    // The compiler's name is a part of the key under which ts-node caches, and has to stay.
    compiler.exports = Object.create(ts, { createLanguageService: { value: createLanguageService } });
    try {
        const registered = register(options);
        const { compile } = registered;
        registered.compile = (/** @type {string} */ code, /** @type {string} */ file) => {
            source = { file, code };
            if (checker?.isKept) {
                ask?.({});
            }
            return compile(code, file);
        };
        return registered;
    } finally {
        compiler.exports = ts;
    }
}

/**
 * A project's own ts-node is left as it is.
 * @param {string} sdk the folder of Pulumi's SDK
 * @param {{address: string, is_kept: boolean} | null} server
 */
exports.install = function (sdk, server) {
    const vendored = path.join(sdk, "vendor/ts-node@7.0.1/index.js");
    if (!fs.existsSync(vendored)) {
        return;
    }
    const checker = server ? { send: connect(server.address), isKept: server.is_kept } : undefined;
    const tsNode = require(vendored);
    const { register } = tsNode;
    tsNode.register = (/** @type {any} */ options) => {
        const compiler = require.cache[require.resolve(options.compiler ?? "typescript", { paths: [sdk] })];
        return compiler ? registerWith(register, options, compiler, checker) : register(options);
    };
};

if (!threads.isMainThread && require.main === module) {
    threads.workerData.port.once("message", (/** @type {string} */ address) => relay(address, threads.workerData));
}
