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
 * What the schema says of a function or a method.
 * @typedef {object} Callable
 * @property {string} token
 * @property {string[]} inputs
 * @property {Defaults} defaults
 * @property {boolean} isPositional
 * @property {boolean} isPlain
 * @property {boolean} isWrapped its single value comes in an object
 * @property {string | null} picked the property that a method answers with
 */

/**
 * What the schema says of a resource.
 * @typedef {object} Shape
 * @property {string} token
 * @property {string[]} inputs
 * @property {string[]} required
 * @property {string[]} state
 * @property {string[]} outputs
 * @property {string[]} jsonInputs
 * @property {string[]} secretInputs
 * @property {string[]} secretOutputs
 * @property {Defaults} defaults
 * @property {string[]} aliases
 * @property {string[]} replaceOnChanges
 * @property {Record<string, Callable>} methods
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
 * @param {Omit<Default, "isConstant">} input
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
 * Gives a module a name whose value is the stack's config.
 * @param {object} module
 * @param {string} name
 * @param {{ key: string } & Omit<Default, "isConstant">} setting
 */
exports.setting = (module, name, setting) => {
  const get = () => {
    const config = new pulumi.Config(NAME);
    const { key, kind } = setting;
    const given = kind === "string" ? config.get(key) : config.getObject(key);
    return given ?? defaultOf(setting);
  };
  Object.defineProperty(module, name, { get, enumerable: true });
};

/**
 * @param {any} args
 * @param {string[]} keys
 * @returns {Record<string, any>}
 */
function pick(args, keys) {
  return Object.fromEntries(keys.map((key) => [key, args?.[key]]));
}

/**
 * @template {pulumi.ResourceOptions} Options
 * @param {Options | undefined} given
 * @param {Shape} shape
 * @returns {Options}
 */
function options(given, shape) {
  const ours = {
    ...PLUGIN,
    aliases: shape.aliases.map((type) => ({ type })),
    additionalSecretOutputs: shape.secretOutputs,
    replaceOnChanges: shape.replaceOnChanges,
  };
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
  const outputs = pick({}, shape.outputs);
  if (opts?.urn) {
    return outputs;
  }
  const isLookup = opts?.id !== undefined;
  const inputs = isLookup ? pick(args, shape.state) : withDefaults(pick(args, shape.inputs), shape.defaults);
  const isGiven = (/** @type {string} */ key) => inputs[key] !== undefined;
  const missing = shape.required.find((key) => !isLookup && !isGiven(key));
  if (missing !== undefined) {
    throw new Error(`Missing required property '${missing}'`);
  }
  for (const key of shape.jsonInputs.filter(isGiven)) {
    inputs[key] = pulumi.output(inputs[key]).apply(JSON.stringify);
  }
  for (const key of shape.secretInputs.filter(isGiven)) {
    inputs[key] = pulumi.secret(inputs[key]);
  }
  return { ...outputs, ...inputs };
}

/**
 * @param {Callable} method
 * @param {pulumi.Resource} owner
 * @param {unknown} args
 * @returns {unknown}
 */
function call(method, owner, args) {
  const { token, picked } = method;
  const given = { __self__: owner, ...withDefaults(pick(args, method.inputs), method.defaults) };
  if (method.isWrapped && !method.isPlain) {
    return pulumi.runtime.callSingle(token, given, owner, reference());
  }
  /** @type {any} */
  const whole = pulumi.runtime.call(token, given, owner, reference());
  const result = picked === null ? whole : whole.apply((/** @type {any} */ it) => it[picked]);
  if (!method.isPlain) {
    return result;
  }
  return Promise.all([result.promise(), result.isKnown, result.isSecret]).then(([value, isKnown, isSecret]) => {
    if (!isKnown || isSecret) {
      throw new Error(`the provider answered ${token} with an unknown or secret value`);
    }
    return value;
  });
}

/**
 * Gives a class its methods, and its test for instances, which holds across copies of an SDK.
 * @template {new (...args: any[]) => pulumi.Resource} Class
 * @param {Shape} shape
 * @param {Class} made
 * @returns {Class}
 */
function completed(shape, made) {
  for (const [name, method] of Object.entries(shape.methods)) {
    made.prototype[name] = function (/** @type {unknown} */ args) {
      return call(method, this, args);
    };
  }
  const isInstance = (/** @type {any} */ it) => it?.__pulumiType === shape.token;
  return Object.assign(made, { __pulumiType: shape.token, isInstance });
}

/** @param {Shape} shape */
exports.resource = (shape) =>
  completed(
    shape,
    class extends pulumi.CustomResource {
      /**
       * @param {string} name
       * @param {pulumi.Inputs} [args]
       * @param {pulumi.CustomResourceOptions} [opts]
       */
      constructor(name, args, opts) {
        super(shape.token, name, properties(args, shape, opts), options(opts, shape), false, reference());
      }

      /**
       * @param {string} name
       * @param {pulumi.Input<pulumi.ID>} id
       * @param {any[]} rest its state, if the schema has one, and the options
       */
      static get(name, id, ...rest) {
        const [state, opts] = shape.state.length > 0 ? rest : [undefined, rest[0]];
        return new this(name, state, { ...opts, id });
      }
    },
  );

/** @param {Shape} shape */
exports.component = (shape) =>
  completed(
    shape,
    class extends pulumi.ComponentResource {
      /**
       * @param {string} name
       * @param {pulumi.Inputs} [args]
       * @param {pulumi.ComponentResourceOptions} [opts]
       */
      constructor(name, args, opts) {
        super(shape.token, name, properties(args, shape, opts), options(opts, shape), true, reference());
      }
    },
  );

/** @param {Shape} shape */
exports.provider = (shape) =>
  completed(
    shape,
    class extends pulumi.ProviderResource {
      /**
       * @param {string} name
       * @param {pulumi.Inputs} [args]
       * @param {pulumi.ResourceOptions} [opts]
       */
      constructor(name, args, opts) {
        super(NAME, name, properties(args, shape, opts), options(opts, shape), false, reference());
      }
    },
  );

/** @type {Map<string, any>} */
const classes = new Map();
/** @type {Set<string>} */
const modules = new Set();

/**
 * Makes the object that a reference to a resource stands for.
 * @param {string} name
 * @param {string} token
 * @param {string} urn
 */
function construct(name, token, urn) {
  if (!classes.has(token)) {
    throw new Error(`unknown resource type ${token}`);
  }
  return new (classes.get(token))(name, undefined, { urn });
}

/**
 * @param {string} token
 * @param {unknown} made
 */
exports.register = (token, made) => {
  classes.set(token, made);
  const [owner, module] = token.split(":");
  if (token.startsWith("pulumi:providers:")) {
    pulumi.runtime.registerResourcePackage(NAME, { version: VERSION, constructProvider: construct });
  } else if (!modules.has(`${owner}:${module}`)) {
    modules.add(`${owner}:${module}`);
    pulumi.runtime.registerResourceModule(owner, module, { version: VERSION, construct });
  }
};

/**
 * @param {Callable} it
 * @param {(token: string, args: pulumi.Inputs, opts: any, ref: Promise<string | undefined>) => unknown} how
 * @returns {(...given: any[]) => unknown}
 */
function invoker(it, how) {
  return (...given) => {
    const args = it.isPositional
      ? Object.fromEntries(it.inputs.map((key, at) => [key, given[at]]))
      : pick(given[0], it.inputs);
    const opts = given[it.isPositional ? it.inputs.length : 1];
    return how(it.token, withDefaults(args, it.defaults), { ...PLUGIN, ...opts }, reference());
  };
}

/** @param {Callable} it */
exports.invoke = (it) => invoker(it, it.isWrapped ? pulumi.runtime.invokeSingle : pulumi.runtime.invoke);

/** @param {Callable} it */
exports.invokeOutput = (it) =>
  invoker(it, it.isWrapped ? pulumi.runtime.invokeSingleOutput : pulumi.runtime.invokeOutput);
