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

// A built-in function cannot be interrupted. These allocate as much as a number
// says, and that number may come from an event.
{
  const limit = (owner, name, most, size) => {
    const builtIn = owner[name];
    owner[name] = function (...args) {
      if (size(this, args[0]) > most) throw new RangeError(`${name} is limited to a length of ${most}`);
      return builtIn.apply(this, args);
    };
  };
  const characters = 16 << 20, items = 1 << 20;
  limit(String.prototype, "repeat", characters, (text, count) => text.length * count);
  limit(String.prototype, "padStart", characters, (_, length) => length);
  limit(String.prototype, "padEnd", characters, (_, length) => length);
  limit(Array.prototype, "fill", items, (array) => array.length);
  limit(Array.prototype, "join", items, (array) => array.length);
  limit(Array, "from", items, (_, source) => source?.length);
}
