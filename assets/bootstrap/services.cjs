// Most of a provider's SDK is services that a program never names. Their declarations are served to
// TypeScript as empty ones, until a file that it reads has the name.
"use strict";

const { isGenerated } = require("./spare.cjs");

/** A service's own index, or a file with a namespace of types for each service. */
const OF_SERVICES = /^(.*\/node_modules\/(?:@[^/]+\/)?[^/@]+)\/(?:(\w+)\/index|types\/(?:in|out)put)\.d\.ts$/;
const NAMESPACE_BODY = /(?<=^export declare namespace (\w+) \{)$[^]*?^(?=\}$)/gm;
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
        /** @type {Set<string>} every word that could refer to one */
        this.named = new Set();
        /** @type {WeakMap<Source, {words: number, source: Source}>} as served while `named` had that size */
        this.served = new WeakMap();
        /** @type {Set<string>} the indexes of the SDKs that may have services left out */
        this.indexes = new Set();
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
        if (!sdk || this.named.has(service) || !isGenerated(sdk)) {
            return text;
        }
        this.indexes.add(`${sdk}/index.d.ts`);
        return service ? "export {};" : text.replace(NAMESPACE_BODY, (body, name) => (this.named.has(name) ? body : ""));
    }

    /**
     * Whether a file can reach services without their names, as `Object.values(aws)` does.
     * @param {any} ts
     * @param {any} program
     * @param {string} file
     */
    usesWholeSdk(ts, program, file) {
        const types = program.getTypeChecker();
        const isSdk = (/** @type {any} */ node) =>
            this.indexes.has(types.getTypeAtLocation(node)?.symbol?.valueDeclaration?.fileName);
        const mayBeModule = (/** @type {any} */ node) =>
            ts.isIdentifier(node) || ts.isImportTypeNode(node) || ts.isAwaitExpression(node);
        const isBeforeName = (/** @type {any} */ { parent, pos }) =>
            (ts.isPropertyAccessExpression(parent) || ts.isQualifiedName(parent)) && parent.pos === pos;
        /** @type {(node: any) => boolean} */
        const uses = (node) => {
            if (ts.isImportDeclaration(node) || ts.isImportEqualsDeclaration(node)) {
                return false;
            }
            return (mayBeModule(node) && !isBeforeName(node) && isSdk(node)) || ts.forEachChild(node, uses);
        };
        return this.indexes.size > 0 && Boolean(uses(program.getSourceFile(file)));
    }
}

module.exports = { Services };
