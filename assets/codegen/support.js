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

const DEFAULTS = { version: VERSION, pluginDownloadURL: DOWNLOAD_URL || undefined };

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
 * The names of a resource's properties.
 * @typedef {{ outputs: string[], secretInputs: string[], secretOutputs: string[] }} Shape
 */

/**
 * Pulumi makes an output for each key that a resource is given, so the outputs' keys are added.
 * @param {pulumi.Inputs | undefined} args
 * @param {Shape} shape
 * @returns {pulumi.Inputs}
 */
function properties(args, shape) {
  const made = { ...Object.fromEntries(shape.outputs.map((key) => [key, undefined])), ...args };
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
      const ours = { ...DEFAULTS, additionalSecretOutputs: shape.secretOutputs };
      super(token, name, properties(args, shape), pulumi.mergeOptions(ours, opts), false, reference());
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
      super(token, name, properties(args, shape), { ...DEFAULTS, ...opts }, true, reference());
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
      super(NAME, name, properties(args, shape), { ...DEFAULTS, ...opts }, false, reference());
    }
  };

/**
 * @param {string} token
 * @returns {(args?: pulumi.Inputs, opts?: pulumi.InvokeOptions) => Promise<unknown>}
 */
exports.invoke = (token) => (args, opts) =>
  pulumi.runtime.invoke(token, args ?? {}, { ...DEFAULTS, ...opts }, reference());

/**
 * @param {string} token
 * @returns {(args?: pulumi.Inputs, opts?: pulumi.InvokeOutputOptions) => pulumi.Output<unknown>}
 */
exports.invokeOutput = (token) => (args, opts) =>
  pulumi.runtime.invokeOutput(token, args ?? {}, { ...DEFAULTS, ...opts }, reference());
