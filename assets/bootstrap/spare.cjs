// Loads Pulumi's SDK, TypeScript and providers' generated SDKs before the program is known. The last
// are hidden until it requires them. Of nothing else is it known that loading has no effect.
"use strict";

const fs = require("node:fs");
const path = require("node:path");
/** @type {any} */
const Module = require("node:module");
/** @type {any} */
const shared = globalThis;

/** @typedef {{resourcePackages: Map<string, any[]>, resourceModules: Map<string, any[]>}} Registry */
/** @typedef {{module: NodeModule, registry: Registry}} Kept */

/** @type {Map<string, Kept>} */
const hidden = new Map();
/** @type {Map<string, string>} */
const stamps = new Map();
/** @type {Map<string, "runtime" | "provider" | undefined>} */
const kinds = new Map();
let isUsable = true;
let hasBegun = false;

/** @param {string} file */
function stamp(file) {
    const found = fs.statSync(file, { throwIfNoEntry: false });
    return `${found?.ctimeMs} ${found?.ino}`;
}

/** @param {string} file */
function kindOf(file) {
    const [, folder, name] = /^(.*\/node_modules\/((?:@[^/]+\/)?[^/]+))\/.*\.js$/.exec(file) ?? [];
    // These two start the program.
    if (!folder || /\/cmd\/run\/(index|run)\.js$/.test(file)) {
        return undefined;
    }
    if (!kinds.has(folder)) {
        const isRuntime = name === "@pulumi/pulumi" || name === "typescript";
        kinds.set(folder, isRuntime ? "runtime" : isGenerated(folder) ? "provider" : undefined);
    }
    return kinds.get(folder);
}

/** @param {string} folder */
function isGenerated(folder) {
    const hasHelpers = ["utilities.js", "support.js"].some((it) => fs.existsSync(path.join(folder, it)));
    const manifest = path.join(folder, "package.json");
    return hasHelpers && fs.existsSync(manifest) && Boolean(require(manifest).pulumi?.resource);
}
exports.isGenerated = isGenerated;

/**
 * Has `around` load each file while `work` runs, or from now on.
 * @param {(module: NodeModule, file: string, load: () => void) => void} around
 * @param {() => void} [work]
 */
function intercept(around, work) {
    const original = Module.prototype.load;
    Module.prototype.load = function (/** @type {string} */ file) {
        around(this, file, () => original.call(this, file));
    };
    if (work) {
        try {
            work();
        } finally {
            Module.prototype.load = original;
        }
    }
}

/**
 * An SDK's store holds the run's settings, so each file gets one that only takes registrations.
 * @param {NodeModule} module
 * @param {string} file
 * @param {() => void} load
 */
function loadApart(module, file, load) {
    const registry = { resourcePackages: new Map(), resourceModules: new Map() };
    const outer = shared.globalStore;
    shared.globalStore = new Proxy(registry, {
        get(target, key) {
            isUsable &&= key in target;
            return Reflect.get(target, key);
        },
    });
    stamps.set(file, stamp(file));
    try {
        load();
    } finally {
        shared.globalStore = outer;
    }
    if (kindOf(file) === "provider") {
        hidden.set(file, { module, registry });
    } else if (registry.resourcePackages.size + registry.resourceModules.size > 0) {
        isUsable = false;
    }
}

/** @param {string} file */
exports.load = function (file) {
    try {
        intercept(loadApart, () => isUsable && require(file));
    } catch {
        // A new interpreter will say what is wrong.
        isUsable = false;
    }
};

/**
 * The SDK takes a stack trace before it runs the program, and has to decode these files' maps for it.
 * @param {string} sdk the folder of Pulumi's SDK
 */
exports.decodeSourceMaps = function (sdk) {
    const names = ["cmd/run/index", "cmd/run/run", "tsutils", "log/index", "runtime/settings", "runtime/debuggable"];
    try {
        const { mapSourcePosition } = Module.createRequire(path.join(sdk, "index.js"))("source-map-support");
        for (const source of names.map((name) => path.join(sdk, `${name}.js`))) {
            stamps.set(source, stamp(source));
            mapSourcePosition({ source, line: 1, column: 0 });
        }
    } catch {
        // This SDK does without.
    }
};

function hide() {
    for (const file of hidden.keys()) {
        delete require.cache[file];
    }
}

/**
 * For a program that waits for its type check, and will then import these.
 * @param {string} importer
 * @param {string[]} names
 */
exports.loadImports = function (importer, names) {
    // A spare has them already.
    if (!hasBegun || hidden.size > 0) {
        return;
    }
    const { resolve } = Module.createRequire(importer);
    for (const name of names.filter((it) => !it.startsWith("."))) {
        try {
            const file = resolve(name);
            if (kindOf(file) === "provider") {
                exports.load(file);
            }
        } catch {
            // The check says what is missing.
        }
    }
    hide();
    if (!isUsable) {
        hidden.clear();
    }
};

exports.isCurrent = () => isUsable && [...stamps].every(([file, was]) => stamp(file) === was);

/**
 * @param {string} file
 * @param {any} runtime
 */
function reveal(file, runtime) {
    const kept = hidden.get(file);
    if (!kept) {
        return;
    }
    hidden.delete(file);
    require.cache[file] ??= kept.module;
    for (const child of kept.module.children) {
        reveal(child.filename, runtime);
    }
    for (const [name, packages] of kept.registry.resourcePackages) {
        packages.forEach((it) => runtime.registerResourcePackage(name, it));
    }
    for (const [key, modules] of kept.registry.resourceModules) {
        const [name, ...rest] = key.split(":");
        modules.forEach((it) => runtime.registerResourceModule(name, rest.join(":"), it));
    }
}

/**
 * From now on, the files that are worth loading ahead are listed in the file `notes`.
 * @param {string} notes
 * @param {string} sdk the folder of Pulumi's SDK
 */
exports.begin = function (notes, sdk) {
    const state = path.join(sdk, "runtime/state.js");
    // An SDK without a store reads the run's settings as it loads.
    if (!fs.existsSync(state) || !fs.readFileSync(state, "utf8").includes("global.globalStore")) {
        return;
    }
    hide();
    hasBegun = true;
    let depth = 0;
    intercept((module, file, load) => {
        const kept = hidden.get(file);
        if (kept) {
            Object.assign(module, { filename: file, exports: kept.module.exports, loaded: true });
            return reveal(file, require(path.join(sdk, "runtime/rpc.js")));
        }
        if (depth > 0 || !kindOf(file)) {
            return load();
        }
        try {
            fs.appendFileSync(notes, `${file}\n`);
        } catch {
            // A full disk is to cost the next run its head start, and this one nothing.
        }
        depth += 1;
        try {
            load();
        } finally {
            depth -= 1;
        }
    });
};
