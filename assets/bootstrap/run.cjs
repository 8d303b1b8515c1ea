// Starts one of the stock Node SDK's entry points: node run.cjs <folder> <command> [argument]...
// The command `run` starts a program. Standard input then has lines of JSON: any files to load while
// it waits, and then the run's settings.
"use strict";

const fs = require("node:fs");
const { createRequire } = require("node:module");
const path = require("node:path");
const util = require("node:util");

const spare = require("./spare.cjs");

// Exit codes that plumb knows. Zero is left to mean that the program quit half-way.
const CUT_OFF = 98;
const FINISHED = 99;

const [folder, command, ...commandArguments] = process.argv.slice(2);
const requireFromFolder = createRequire(path.join(folder, "index.js"));

/** The SDK prints errors in colour, and Node can loop forever while it colours a stack trace. */
function printErrorsPlainly() {
    const inspect = util.inspect;
    util.inspect = new Proxy(inspect, {
        apply(_target, _self, parameters) {
            const [value, options] = parameters;
            const coloured = util.types.isNativeError(value) && options?.colors;
            return coloured
                ? inspect(value, { ...options, colors: false })
                : Reflect.apply(inspect, util, parameters);
        },
    });
}

/** @returns {string} */
function findCommand() {
    try {
        return requireFromFolder.resolve(`@pulumi/pulumi/cmd/${command}`);
    } catch {
        console.error(`Cannot find the Pulumi SDK from ${folder}.`);
        console.error("Add @pulumi/pulumi to the dependencies in package.json, and run `plumb install`.");
        return process.exit(1);
    }
}

/** @param {Buffer} chunk */
function read(chunk) {
    try {
        return fs.readSync(0, chunk);
    } catch {
        // A module that was loaded has opened `process.stdin`, which makes the pipe non-blocking.
        /** @type {any} */ (process.stdin)._handle.setBlocking(true);
        return fs.readSync(0, chunk);
    }
}

/** Blocks, so that nothing happens between a wait and the program that would not without it. */
function* readLines() {
    const chunk = Buffer.alloc(1 << 16);
    /** @type {Buffer[]} */
    let line = [];
    for (let length; (length = read(chunk)) > 0; ) {
        let rest = chunk.subarray(0, length);
        for (let end; (end = rest.indexOf("\n")) >= 0; rest = rest.subarray(end + 1)) {
            yield Buffer.concat([...line, rest.subarray(0, end)]).toString();
            line = [];
        }
        line.push(Buffer.from(rest));
    }
}

/** @param {string} sdk the folder of Pulumi's SDK */
async function awaitRun(sdk) {
    for (const line of readLines()) {
        const message = JSON.parse(line);
        if (message === "") {
            // Only a spare gets this, before any file.
            spare.decodeSourceMaps(sdk);
            if (process.env.PULUMI_NODEJS_TYPESCRIPT) {
                require("./type_client.cjs").startThread();
            }
        } else if (typeof message === "string") {
            spare.load(message);
            // It notes where each script is from that loads after it, and is slow to start.
            await (message.endsWith("/closure/v8Hooks.js") && require(message).isInitializedAsync?.());
        } else if (spare.isCurrent()) {
            return message;
        } else {
            fs.writeFileSync(message.notes, "!outdated\n");
        }
    }
    return process.exit(0);
}

/**
 * @param {any} run
 * @returns {string[]} the arguments of the SDK's `run` command
 */
function applySettings({ settings, config, secret_keys, entry }) {
    // The SDK removes `config:` after a key's namespace, so it must be there to be removed.
    const keyed = Object.entries(config).map(([key, value]) => [key.replace(":", ":config:"), value]);
    process.env.PULUMI_CONFIG = JSON.stringify(Object.fromEntries(keyed));
    process.env.PULUMI_CONFIG_SECRET_KEYS = JSON.stringify(secret_keys);
    return [
        `--monitor=${settings.monitor}`,
        `--engine=${settings.engine}`,
        `--organization=${settings.organization}`,
        `--project=${settings.project}`,
        `--root-directory=${settings.root_directory}`,
        `--stack=${settings.stack}`,
        `--pwd=${folder}`,
        `--parallel=${settings.parallel}`,
        ...(settings.dry_run ? ["--dry-run"] : []),
        entry,
    ];
}

/**
 * Whatever a program has not declared by its end is deleted, yet the SDK reports a clean end after
 * a broken call, and while resources still wait for inputs that will never come.
 */
function watchForEarlyEnd() {
    const settings = requireFromFolder("@pulumi/pulumi/runtime/settings");
    const { terminateRpcs, signalAndWaitForShutdown } = settings;
    let cutOff = false;

    settings.terminateRpcs = () => {
        cutOff = true;
        terminateRpcs();
    };
    if (signalAndWaitForShutdown) {
        const { getStore } = requireFromFolder("@pulumi/pulumi/runtime/state");
        settings.signalAndWaitForShutdown = async () => {
            if (!cutOff && !getStore().leakCandidates?.size) {
                await signalAndWaitForShutdown();
            }
        };
    }
    process.once("beforeExit", () => {
        // Last, so that it sees what the SDK's own handlers make of the exit.
        process.on("exit", () => {
            process.exitCode = cutOff ? CUT_OFF : process.exitCode || FINISHED;
        });
    });
}

/** The SDK takes every output of a stack reference for unknown once one of them is. */
function readOutputsOneByOne() {
    const { prototype } = requireFromFolder("@pulumi/pulumi").StackReference;
    for (const method of ["getOutput", "requireOutput"]) {
        const read = prototype[method];
        prototype[method] = function (/** @type {unknown} */ name) {
            if (typeof name !== "string") {
                return read.call(this, name);
            }
            const onlyThat = (/** @type {any} */ outputs) =>
                outputs?.__pulumiUnknown
                    ? outputs
                    : Object.fromEntries(Object.entries(outputs).filter(([key]) => key === name));
            const outputs = this.outputs.apply(onlyThat, true);
            return read.call(Object.create(this, { outputs: { value: outputs } }), name);
        };
    }
}

/**
 * @param {string} script
 * @param {string[]} words
 */
function start(script, words) {
    process.argv = [process.execPath, script, ...words];
    require(script);
}

/** @param {string} script */
async function runProgram(script) {
    const sdk = path.join(script, "../../..");
    const run = await awaitRun(sdk);
    const words = applySettings(run);
    if (run.notes) {
        spare.begin(run.notes, sdk);
    }
    if (process.env.PULUMI_NODEJS_TYPESCRIPT) {
        require("./type_client.cjs").install(sdk, run.type_checker);
    }
    start(script, words);
    watchForEarlyEnd();
    if (process.env.PLUMB_PLANNED_OUTPUTS) {
        readOutputsOneByOne();
    }
}

printErrorsPlainly();
if (command !== "run") {
    start(findCommand(), commandArguments);
} else if (commandArguments[0] === "serve-types") {
    require("./type_server.cjs").serve(commandArguments[1]);
} else {
    runProgram(findCommand());
}
