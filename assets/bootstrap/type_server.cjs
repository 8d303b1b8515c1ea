// Checks and compiles TypeScript for one run after another, and keeps what it has parsed. It runs
// none of the program. Each connection is a run, and each line a question or an answer in JSON.
"use strict";

const fs = require("node:fs");
const net = require("node:net");
const readline = require("node:readline");
const v8 = require("node:v8");

const { Services } = require("./services.cjs");

/** @typedef {{compiler: string, options: object, file: string, code: string, method?: string}} Question */

const isOwn = (/** @type {string} */ path) => !path.includes("/node_modules/");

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
        /** Whether its root is only anticipated. */
        this.isAhead = false;
        /** @type {Services | undefined} none once the whole of each SDK has been needed */
        this.services = new Services();
        this.service = this.newService();
    }

    newService() {
        const { ts } = this;
        const lookups = ["fileExists", "readFile", "readDirectory", "getDirectories", "directoryExists"];
        const host = {
            ...Object.fromEntries(lookups.map((name) => [name, this.lookUp.bind(this, name)])),
            getScriptFileNames: () => [...this.roots],
            getScriptVersion: (/** @type {string} */ file) => this.source(file).version,
            getScriptSnapshot: (/** @type {string} */ file) => {
                const { text } = this.source(file);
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
        const found = !isOwn(file) && fs.statSync(file, { throwIfNoEntry: false });
        const stamp = found ? `${found.ctimeMs} ${found.ino} ${found.size}` : undefined;
        if (!known || !stamp || stamp !== known.version) {
            const text = this.ts.sys.readFile(file);
            known = { version: stamp ?? text, text };
            this.files.set(file, known);
        }
        this.verified.add(file);
        return known;
    }

    /** @param {string} file */
    source(file) {
        const whole = this.read(file);
        return this.services?.narrow(file, whole) ?? whole;
    }

    /** A file that is read can name a service, whose files can name more. */
    program() {
        for (;;) {
            const words = this.services?.named.size;
            const program = this.service.getProgram();
            if (words === this.services?.named.size) {
                return program;
            }
        }
    }

    beginRun() {
        this.roots = [];
        this.doubt(() => true);
    }

    /**
     * Has the disk asked again. An import may lead elsewhere once any lookup has another answer.
     * @param {(path: string) => boolean} isDoubted
     */
    doubt(isDoubted) {
        this.verified = new Set([...this.verified].filter((file) => !isDoubted(file)));
        const lookups = [...this.lookups].filter(([key]) => isDoubted(key));
        if (lookups.some(([, { ask, answer }]) => `${ask()}` !== `${answer}`)) {
            this.lookups.clear();
            this.service = this.newService();
        }
    }

    /**
     * Checks a file that has been edited, while the run is still on its way to asking for that.
     * @returns {boolean} whether there was one, and so the run has begun
     */
    anticipate() {
        for (const [file, { text }] of this.files) {
            const code = isOwn(file) ? this.ts.sys.readFile(file) : text;
            if (code !== undefined && code !== text) {
                this.beginRun();
                this.ask({ file, code });
                this.isAhead = true;
                return true;
            }
        }
        return false;
    }

    /** @param {Question} question */
    answer(question) {
        if (this.isAhead) {
            this.isAhead = false;
            // Another root could lend it global names, and the program may have written files since.
            this.roots = this.roots.filter((root) => root === question.file);
            this.doubt(isOwn);
        }
        return this.ask(question);
    }

    /** @param {{file: string, code: string, method?: string}} question */
    ask({ file, code, method = "getSemanticDiagnostics" }) {
        if (this.files.get(file)?.text !== code) {
            this.files.set(file, { version: code, text: code });
        }
        this.verified.add(file);
        // A further root would have every import resolved again.
        if (this.roots.length === 0 || !this.service.getProgram().getSourceFile(file)) {
            this.roots.push(file);
        }
        const program = this.program();
        if (!this.services || method !== "getSemanticDiagnostics") {
            return this.service[method](file);
        }
        if (!this.services.widenFor(this.ts, program, file)) {
            this.program();
            const faults = this.service[method](file);
            if (faults.length === 0) {
                return faults;
            }
        }
        // A file is refused only once it has been checked against the whole SDK.
        this.services = undefined;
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
    // Left alone, V8 spends as long on optimizing TypeScript as TypeScript does on the first check.
    v8.setFlagsFromString("--max-inlined-bytecode-size-cumulative=100");
    const server = net.createServer((run) => {
        if (current?.checker.anticipate()) {
            current.run = run;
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
