// Checks and compiles TypeScript for one run after another, and keeps what it has parsed. It runs
// none of the program. Each connection is a run, and each line a question or an answer in JSON.
"use strict";

const fs = require("node:fs");
const net = require("node:net");
const readline = require("node:readline");

/** @typedef {{compiler: string, options: object, file: string, code: string, method?: string}} Question */

class Checker {
    /** @param {Question} first */
    constructor({ compiler, options }) {
        this.ts = require(compiler);
        this.options = options;
        this.parsing = this.ts.JSDocParsingMode?.ParseForTypeErrors;
        // A file that one program no longer needs, the next may.
        this.parsed = {
            ...this.ts.createDocumentRegistry(false, process.cwd(), this.parsing),
            releaseDocument() {},
            releaseDocumentWithKey() {},
        };
        /** @type {Map<string, {ask: () => unknown, answer: unknown}>} what the compiler has asked of the disk */
        this.lookups = new Map();
        /** @type {Map<string, {version: string | undefined, text: string | undefined}>} */
        this.files = new Map();
        /** @type {Set<string>} those of `files` that are known to be current */
        this.verified = new Set();
        /** @type {string[]} */
        this.roots = [];
        /** @type {string | undefined} the root, while it is only anticipated */
        this.guess = undefined;
        this.service = this.newService();
    }

    newService() {
        const { ts } = this;
        const lookups = ["fileExists", "readFile", "readDirectory", "getDirectories", "directoryExists"];
        const host = {
            ...Object.fromEntries(lookups.map((name) => [name, this.lookUp.bind(this, name)])),
            getScriptFileNames: () => [...this.roots],
            getScriptVersion: (/** @type {string} */ file) => this.read(file).version,
            getScriptSnapshot: (/** @type {string} */ file) => {
                const { text } = this.read(file);
                return text === undefined ? undefined : ts.ScriptSnapshot.fromString(text);
            },
            getNewLine: () => "\n",
            getCurrentDirectory: () => process.cwd(),
            getCompilationSettings: () => this.options,
            getDefaultLibFileName: () => ts.getDefaultLibFilePath(this.options),
            jsDocParsingMode: this.parsing,
        };
        return ts.createLanguageService(host, this.parsed);
    }

    /**
     * @param {string} name
     * @param {unknown[]} parameters
     */
    lookUp(name, ...parameters) {
        const key = `${name} ${parameters}`;
        if (!this.lookups.has(key)) {
            const ask = () => this.ts.sys[name](...parameters);
            this.lookups.set(key, { ask, answer: ask() });
        }
        return this.lookups.get(key)?.answer;
    }

    /**
     * The program's own files go by their content, and those of packages by when they changed.
     * @param {string} file
     */
    read(file) {
        let known = this.files.get(file);
        if (known && this.verified.has(file)) {
            return known;
        }
        const found = file.includes("/node_modules/") && fs.statSync(file, { throwIfNoEntry: false });
        const stamp = found ? `${found.ctimeMs} ${found.ino} ${found.size}` : undefined;
        if (!known || !stamp || stamp !== known.version) {
            const text = this.ts.sys.readFile(file);
            known = { version: stamp ?? text, text };
            this.files.set(file, known);
        }
        this.verified.add(file);
        return known;
    }

    /** An import may lead elsewhere once any lookup has another answer. */
    beginRun() {
        this.verified.clear();
        this.roots = [];
        if ([...this.lookups.values()].some(({ ask, answer }) => `${ask()}` !== `${answer}`)) {
            this.lookups.clear();
            this.service = this.newService();
        }
    }

    /** Checks a file that has been edited, while the run is still on its way to asking for that. */
    anticipate() {
        for (const [file, { text }] of this.files) {
            const code = file.includes("/node_modules/") ? text : this.ts.sys.readFile(file);
            if (code !== undefined && code !== text) {
                this.answer({ file, code });
                this.guess = file;
                return;
            }
        }
    }

    /** @param {{file: string, code: string, method?: string}} question */
    answer({ file, code, method = "getSemanticDiagnostics" }) {
        // A root that the run did not ask for could lend the others its global names.
        if (this.guess && this.guess !== file) {
            this.roots = [];
        }
        this.guess = undefined;
        this.files.set(file, { version: code, text: code });
        this.verified.add(file);
        // A further root would have every import resolved again.
        if (this.roots.length === 0 || !this.service.getProgram().getSourceFile(file)) {
            this.roots.push(file);
        }
        return this.service[method](file);
    }
}

/** @type {{checker: Checker, settings: string, run: object} | undefined} */
let current;

/**
 * @param {Question} question
 * @param {object} run
 */
function answer(question, run) {
    const settings = JSON.stringify([question.compiler, question.options]);
    if (current?.settings !== settings) {
        current = { checker: new Checker(question), settings, run };
    } else if (current.run !== run) {
        current.run = run;
        current.checker.beginRun();
    }
    const result = current.checker.answer(question);
    // A message needs no more of its file than this.
    return JSON.stringify(result, (key, it) => (key === "file" && it ? { fileName: it.fileName, text: it.text } : it));
}

/**
 * A question without a method wants no answer. It names the file to get ready for.
 * @param {string} address
 */
exports.serve = function (address) {
    const server = net.createServer((run) => {
        if (current) {
            current.run = run;
            current.checker.beginRun();
            current.checker.anticipate();
        }
        /** @type {Question | undefined} */
        let entry;
        const lines = readline.createInterface({ input: run }).on("error", () => {});
        lines.on("line", (line) => {
            const question = JSON.parse(line);
            if (question.method) {
                run.write(`${answer(question, run)}\n`);
            } else {
                entry ??= question;
            }
        });
        run.on("close", () => entry && !current && answer(entry, run));
    });
    server.listen(address);
};
