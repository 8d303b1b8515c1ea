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
 * Pulumi makes an output for each key that a resource is given, so the outputs' keys are added.
 * @param {pulumi.Inputs | undefined} args
 * @param {string[]} outputs
 * @returns {pulumi.Inputs}
 */
function properties(args, outputs) {
  return { ...Object.fromEntries(outputs.map((key) => [key, undefined])), ...args };
}

/**
 * @param {string} token
 * @param {string[]} outputs
 * @param {string[]} secrets
 */
exports.resource = (token, outputs, secrets) =>
  class extends pulumi.CustomResource {
    /**
     * @param {string} name
     * @param {pulumi.Inputs} [args]
     * @param {pulumi.CustomResourceOptions} [opts]
     */
    constructor(name, args, opts) {
      const options = pulumi.mergeOptions({ ...DEFAULTS, additionalSecretOutputs: secrets }, opts);
      super(token, name, properties(args, outputs), options, false, reference());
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
 * @param {string[]} outputs
 */
exports.component = (token, outputs) =>
  class extends pulumi.ComponentResource {
    /**
     * @param {string} name
     * @param {pulumi.Inputs} [args]
     * @param {pulumi.ComponentResourceOptions} [opts]
     */
    constructor(name, args, opts) {
      super(token, name, properties(args, outputs), { ...DEFAULTS, ...opts }, true, reference());
    }
  };

/** @param {string[]} outputs */
exports.provider = (outputs) =>
  class extends pulumi.ProviderResource {
    /**
     * @param {string} name
     * @param {pulumi.Inputs} [args]
     * @param {pulumi.ResourceOptions} [opts]
     */
    constructor(name, args, opts) {
      super(NAME, name, properties(args, outputs), { ...DEFAULTS, ...opts }, false, reference());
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
