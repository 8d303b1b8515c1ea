// Most of a provider's SDK is services and resources that a program never names. Their declarations
// are kept from TypeScript until a file that it reads has the name.
"use strict";

const { isGenerated } = require("./spare.cjs");

/** A service's own index, or a file with a namespace of types for each service. */
const OF_SERVICES = /^(.*\/node_modules\/(?:@[^/]+\/)?[^/@]+)\/(?:(\w+)\/index|types\/(?:in|out)put)\.d\.ts$/;
const NAMESPACE_BODY = /(?<=^export declare namespace (\w+) \{)$[^]*?^(?=\}$)/gm;
/** How a service's index exports a resource or a function, or the types that go with one. */
const MEMBER = /^export (?:\{([\w, ]+)\} from "\.\/\w+"|(?:type (\w+) =|declare const (\w+): typeof) import\("\.\/\w+"\)\.\w+);$/gm;
/** In a file of declarations: a line of a comment, or of an index's list of its folders. */
const NO_REFERENCE = /^[ \t]*\*.*|^import \* as (\w+) from "\.\/\1";/gm;
/** How declarations can refer to a service: as a member, in a path or a key, or in a list of imports. */
const REFERENCE = /\.\s*\w+|["'`/]\w+|\b(?:im|ex)port\b[\w\s,]*\{[^{}]*\}\s*from\b/g;

/** @typedef {{version: string | undefined, text: string | undefined}} Source */

/** @param {string} declarations */
function references(declarations) {
    return declarations.replace(NO_REFERENCE, "").match(REFERENCE)?.join(" ") ?? "";
}

class Services {
    constructor() {
        /** @type {Set<string>} every word that could refer to one, and the indexes of those that are needed whole */
        this.named = new Set();
        /** @type {WeakMap<Source, {words: number, source: Source}>} as served while `named` had that size */
        this.served = new WeakMap();
        /** @type {Set<string>} the indexes of the SDKs that may have services left out */
        this.sdks = new Set();
        /** @type {Set<string>} the indexes of the services that may have members left out */
        this.services = new Set();
    }

    /**
     * @param {string} file
     * @param {Source} whole
     * @returns {Source}
     */
    narrow(file, whole) {
        const before = this.served.get(whole);
        if (before && (before.source === whole || before.words === this.named.size)) {
            return before.source;
        }
        const text = whole.text && this.withoutUnnamed(file, whole.text);
        const source = text === whole.text ? whole : { version: `${whole.version} ${text?.length}`, text };
        this.served.set(whole, { words: this.named.size, source });
        if (text && source.version !== before?.source.version) {
            const words = (file.endsWith(".d.ts") ? references(text) : text).match(/\w+/g);
            words?.forEach((word) => this.named.add(word));
        }
        // Its own words can add to it, and its text and its version are asked for one by one.
        return this.narrow(file, whole);
    }

    /**
     * @param {string} file
     * @param {string} text
     */
    withoutUnnamed(file, text) {
        const [, sdk, service] = OF_SERVICES.exec(file) ?? [];
        if (!sdk || this.named.has(file) || !isGenerated(sdk)) {
            return text;
        }
        this.sdks.add(`${sdk}/index.d.ts`);
        if (!service) {
            return text.replace(NAMESPACE_BODY, (body, name) => (this.named.has(name) ? body : ""));
        }
        if (!this.named.has(service)) {
            return "export {};";
        }
        this.services.add(file);
        const isNamed = (/** @type {string} */ list) => list.split(",").some((it) => this.named.has(it.trim()));
        const kept = text.replace(MEMBER, (line, types, type, value) => (isNamed(types ?? type ?? value) ? line : ""));
        // Without any export it would be no module.
        return kept === text ? text : `${kept}\nexport {};`;
    }

    /**
     * Takes in the services that a file uses whole, as `Object.values(aws.s3)` does.
     * @param {any} ts
     * @param {any} program
     * @param {string} file
     * @returns {boolean} whether it uses an SDK so, and can reach any service without its name
     */
    widenFor(ts, program, file) {
        const used = this.sdks.size > 0 ? modulesUsedWhole(ts, program, file) : [];
        used.filter((index) => this.services.has(index)).forEach((index) => this.named.add(index));
        return used.some((index) => this.sdks.has(index));
    }
}

/**
 * The files that declare what `file` mentions other than before a member's name.
 * @param {any} ts
 * @param {any} program
 * @param {string} file
 */
function modulesUsedWhole(ts, program, file) {
    const types = program.getTypeChecker();
    const isPath = (/** @type {any} */ node) => ts.isPropertyAccessExpression(node) || ts.isQualifiedName(node);
    /** @type {(node: any) => boolean} */
    const isBeforeName = ({ parent, pos }) => isPath(parent) && (parent.pos === pos || isBeforeName(parent));
    const mayBeModule = (/** @type {any} */ node) =>
        ts.isIdentifier(node) || ts.isImportTypeNode(node) || ts.isAwaitExpression(node) || ts.isCallExpression(node);
    /** @type {string[]} */
    const used = [];
    const visit = (/** @type {any} */ node) => {
        if (ts.isImportDeclaration(node) || ts.isImportEqualsDeclaration(node)) {
            return;
        }
        const declaration = mayBeModule(node) && !isBeforeName(node) && types.getTypeAtLocation(node)?.symbol?.valueDeclaration;
        if (declaration?.fileName) {
            used.push(declaration.fileName);
        }
        ts.forEachChild(node, visit);
    };
    visit(program.getSourceFile(file));
    return used;
}

module.exports = { Services };
