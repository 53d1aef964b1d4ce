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

// The guards of constructors, with the limits of guard.go.
{
  const limitNew = (names, most, size) => {
    for (const name of names) {
      const builtIn = globalThis[name];
      const limited = function (...args) {
        if (size(args[0]) > most) throw new RangeError(`${name} is limited to a length of ${most}`);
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

  limitNew(["RegExp"], pattern, patternLength);
  limitNew(["Array"], items, (length) => typeof length === "number" ? length : 0);
  limitNew(Object.getOwnPropertyNames(globalThis).filter((name) => /^ArrayBuffer$|\d(Clamped)?Array$/.test(name)), characters, lengthOf);

  // Written here, its recursion counts as calls do.
  Array.prototype.flat = function (depth = 1) {
    return this.flatMap((item) => depth >= 1 && Array.isArray(item) ? item.flat(depth - 1) : [item]);
  };
}
