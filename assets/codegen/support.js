// What the generated classes and functions share.
"use strict";

const pulumi = require("@pulumi/pulumi");

const NAME = "@name@";
const VERSION = "@version@";
const DOWNLOAD_URL = "@download_url@";
/** @type {string} */
const BASE_NAME = "@base_name@";
const BASE_VERSION = "@base_version@";
const PARAMETER = "@parameter@";

const PLUGIN = { version: VERSION, pluginDownloadURL: DOWNLOAD_URL || undefined };

/**
 * The engine's reference to this package, if it is made from another by a parameter.
 * @returns {Promise<string | undefined>}
 */
async function reference() {
  if (!BASE_NAME) {
    return undefined;
  }
  return pulumi.runtime.registerPackage({
    baseProviderName: BASE_NAME,
    baseProviderVersion: BASE_VERSION,
    baseProviderDownloadUrl: DOWNLOAD_URL,
    packageName: NAME,
    packageVersion: VERSION,
    base64Parameter: PARAMETER,
  });
}

/**
 * What an input is unless the program gives it, or the type of object that has defaults inside.
 * @typedef {{ kind: string, value: unknown, variables: string[], isConstant: boolean }} Default
 * @typedef {({ key: string } & (Default | { object: string }))[]} Defaults
 */

/**
 * What the schema says of a resource.
 * @typedef {object} Shape
 * @property {string[]} outputs
 * @property {string[]} secretInputs
 * @property {string[]} secretOutputs
 * @property {Defaults} defaults
 * @property {string[]} aliases
 * @property {string[]} replaceOnChanges
 */

/** @type {Map<string, Defaults>} */
const objectDefaults = new Map();

/**
 * @param {string} object
 * @param {Defaults} defaults
 */
exports.define = (object, defaults) => {
  objectDefaults.set(object, defaults);
};

/**
 * The first of the variables that is set, else the value.
 * @param {Default} input
 * @returns {unknown}
 */
function defaultOf({ kind, value, variables }) {
  const variable = variables.find((name) => process.env[name]);
  if (variable === undefined) {
    return value ?? undefined;
  }
  const text = process.env[variable] ?? "";
  const number = text.trim() ? Number(text) : NaN;
  if (kind === "string") {
    return text;
  } else if (kind === "boolean" && /^(1|t|true|0|f|false)$/i.test(text)) {
    return /^[1t]/i.test(text);
  } else if (kind === "integer" && Number.isSafeInteger(number)) {
    return number;
  } else if (kind === "number" && Number.isFinite(number)) {
    return number;
  }
  throw new Error(`the environment variable ${variable} is not a valid ${kind}`);
}

/**
 * @param {any} args
 * @param {Defaults} defaults
 * @returns {any}
 */
function withDefaults(args, defaults) {
  if (args === undefined || args === null || defaults.length === 0) {
    return args;
  } else if (pulumi.Output.isInstance(args) || args instanceof Promise) {
    return pulumi.output(args).apply((known) => withDefaults(known, defaults));
  }
  const made = { ...args };
  for (const input of defaults) {
    const given = made[input.key];
    if ("object" in input) {
      made[input.key] = withDefaults(given, objectDefaults.get(input.object) ?? []);
    } else {
      made[input.key] = input.isConstant ? input.value : (given ?? defaultOf(input));
    }
  }
  return made;
}

/**
 * @template {pulumi.ResourceOptions} Options
 * @param {Options | undefined} given
 * @param {Shape} shape
 * @returns {Options}
 */
function options(given, shape) {
  const aliases = shape.aliases.map((type) => ({ type }));
  const ours = { ...PLUGIN, aliases, replaceOnChanges: shape.replaceOnChanges };
  return /** @type {Options} */ (pulumi.mergeOptions(ours, given));
}

/**
 * Pulumi makes an output for each key that a resource is given, so the outputs' keys are added.
 * @param {pulumi.Inputs | undefined} args
 * @param {Shape} shape
 * @param {pulumi.ResourceOptions} [opts]
 * @returns {pulumi.Inputs}
 */
function properties(args, shape, opts) {
  const isLookup = opts?.id !== undefined || opts?.urn !== undefined;
  const inputs = isLookup ? args : withDefaults(args ?? {}, shape.defaults);
  const made = { ...Object.fromEntries(shape.outputs.map((key) => [key, undefined])), ...inputs };
  for (const key of shape.secretInputs.filter((key) => made[key] !== undefined)) {
    made[key] = pulumi.secret(made[key]);
  }
  return made;
}

/**
 * @param {string} token
 * @param {Shape} shape
 */
exports.resource = (token, shape) =>
  class extends pulumi.CustomResource {
    /**
     * @param {string} name
     * @param {pulumi.Inputs} [args]
     * @param {pulumi.CustomResourceOptions} [opts]
     */
    constructor(name, args, opts) {
      const marked = pulumi.mergeOptions({ additionalSecretOutputs: shape.secretOutputs }, opts);
      super(token, name, properties(args, shape, opts), options(marked, shape), false, reference());
    }

    /**
     * @param {string} name
     * @param {pulumi.Input<pulumi.ID>} id
     * @param {pulumi.Inputs} [state]
     * @param {pulumi.CustomResourceOptions} [opts]
     */
    static get(name, id, state, opts) {
      return new this(name, state, { ...opts, id });
    }
  };

/**
 * @param {string} token
 * @param {Shape} shape
 */
exports.component = (token, shape) =>
  class extends pulumi.ComponentResource {
    /**
     * @param {string} name
     * @param {pulumi.Inputs} [args]
     * @param {pulumi.ComponentResourceOptions} [opts]
     */
    constructor(name, args, opts) {
      super(token, name, properties(args, shape, opts), options(opts, shape), true, reference());
    }
  };

/** @param {Shape} shape */
exports.provider = (shape) =>
  class extends pulumi.ProviderResource {
    /**
     * @param {string} name
     * @param {pulumi.Inputs} [args]
     * @param {pulumi.ResourceOptions} [opts]
     */
    constructor(name, args, opts) {
      super(NAME, name, properties(args, shape, opts), options(opts, shape), false, reference());
    }
  };

/**
 * @param {string} token
 * @param {Defaults} defaults
 * @returns {(args?: pulumi.Inputs, opts?: pulumi.InvokeOptions) => Promise<unknown>}
 */
exports.invoke = (token, defaults) => (args, opts) =>
  pulumi.runtime.invoke(token, withDefaults(args ?? {}, defaults), { ...PLUGIN, ...opts }, reference());

/**
 * @param {string} token
 * @param {Defaults} defaults
 * @returns {(args?: pulumi.Inputs, opts?: pulumi.InvokeOutputOptions) => pulumi.Output<unknown>}
 */
exports.invokeOutput = (token, defaults) => (args, opts) =>
  pulumi.runtime.invokeOutput(token, withDefaults(args ?? {}, defaults), { ...PLUGIN, ...opts }, reference());
