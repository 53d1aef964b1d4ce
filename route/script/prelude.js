// All that a script gets beyond the language.

var module = {exports: {}};
var exports = module.exports;

// Silent, because logs never hold an event's text.
var console = {log() {}, info() {}, warn() {}, error() {}, debug() {}};

function require(name) {
  throw new Error(`a script cannot import ${name}; put all of its code in one file`);
}

// Large integers arrive as BigInts, which JSON.stringify would refuse.
Object.defineProperty(BigInt.prototype, "toJSON", {
  value() { return JSON.rawJSON(String(this)); },
});

// A built-in function cannot be interrupted, and ends the process if it runs out
// of memory or stack. These go as far as a number or text says, which may come from an event.
{
  const guard = (owner, name, check) => {
    const builtIn = owner[name];
    owner[name] = function (...args) {
      check(this, args[0]);
      return builtIn.apply(this, args);
    };
  };
  const refuse = (name, size, most) => {
    if (size > most) throw new RangeError(`${name} is limited to a length of ${most}`);
  };
  const limit = (owner, names, most, size) => {
    for (const name of names) guard(owner, name, (self, first) => refuse(name, size(self, first), most));
  };
  const limitNew = (names, most, size) => {
    for (const name of names) {
      const builtIn = globalThis[name];
      const limited = function (...args) {
        refuse(name, size(args[0]), most);
        return Reflect.construct(builtIn, args, new.target ?? builtIn);
      };
      Object.setPrototypeOf(limited, builtIn);
      Object.defineProperties(limited, {name: {value: name}, prototype: {value: builtIn.prototype}});
      globalThis[name] = builtIn.prototype.constructor = limited;
      // With this, map and filter make their results without the detour.
      Object.defineProperty(limited, Symbol.species, {value: builtIn});
    }
  };
  const characters = 16 << 20, items = 1 << 20, pattern = 64 << 10;
  const lengthOf = (source) => typeof source === "object" ? source?.length : source;
  const patternLength = (source) => typeof source === "string" ? source.length : 0;

  limit(String.prototype, ["repeat"], characters, (text, count) => text.length * count);
  limit(String.prototype, ["padStart", "padEnd"], characters, (_, length) => length);
  limit(String.prototype, ["match", "matchAll", "search"], pattern, (_, source) => patternLength(source));
  limit(Array.prototype, ["fill", "join"], items, (array) => array.length);
  limit(Array, ["from"], items, (_, source) => source?.length);
  limitNew(["RegExp"], pattern, patternLength);
  limitNew(["Array"], items, (length) => typeof length === "number" ? length : 0);
  limitNew(Object.getOwnPropertyNames(globalThis).filter((name) => /^ArrayBuffer$|\d(Clamped)?Array$/.test(name)), characters, lengthOf);

  const whyNotJSON = globalThis.whyNotJSON;
  delete globalThis.whyNotJSON;
  guard(JSON, "parse", (_, text) => {
    const cause = whyNotJSON(String(text));
    if (cause) throw new SyntaxError(`JSON.parse: ${cause}`);
  });

  // Written here, its recursion counts as calls do.
  Array.prototype.flat = function (depth = 1) {
    return this.flatMap((item) => depth >= 1 && Array.isArray(item) ? item.flat(depth - 1) : [item]);
  };
}
