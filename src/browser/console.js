// An object that was logged, as one line with its nested values. `this` is the object. No getter is
// run. `logged` is Chrome's preview of it, whose plain values are those of the moment of logging.
function describe(logged) {
  const [MAX_DEPTH, MAX_ITEMS] = [10, 100];
  let room = 4000;
  const around = [];

  const list = (items, count, show) => {
    const shown = [];
    for (const item of items) {
      if (shown.length === MAX_ITEMS || room <= 0) break;
      shown.push(show(item));
    }
    if (shown.length < count) shown.push(`… ${count - shown.length} more`);
    return shown.join(", ");
  };

  const property = (object, name) => {
    const earlier = around.length === 1 && logged.find((one) => one.name === String(name));
    if (earlier && ["number", "boolean"].includes(earlier.type)) return earlier.value;
    // Chrome shortens longer strings.
    if (earlier && earlier.type === "string" && earlier.value.length < 100)
      return JSON.stringify(earlier.value);
    const descriptor = Object.getOwnPropertyDescriptor(object, name);
    return descriptor?.get ? "(getter)" : show(descriptor?.value);
  };

  const contents = (object) => {
    if (Array.isArray(object))
      return `[${list(object.keys(), object.length, (index) => property(object, index))}]`;
    if (object instanceof Set) return `Set {${list(object, object.size, show)}}`;
    if (object instanceof Map) {
      const entry = ([key, value]) => `${show(key)} => ${show(value)}`;
      return `Map {${list(object, object.size, entry)}}`;
    }
    const names = Object.keys(object);
    const kind = Object.getPrototypeOf(object)?.constructor?.name ?? "Object";
    const members = list(names, names.length, (name) => `${name}: ${property(object, name)}`);
    return kind === "Object" ? `{${members}}` : `${kind} {${members}}`;
  };

  const plain = (value) => {
    if (typeof value === "string")
      return JSON.stringify(value.length > 4000 ? `${value.slice(0, 4000)}…` : value);
    if (typeof value === "function") return `function ${value.name}`;
    if (typeof value === "bigint") return `${value}n`;
    if (typeof value !== "object" || value === null) return String(value);
    if (value instanceof Date) return value.toJSON() ?? "Invalid Date";
    if (value instanceof Error || value instanceof RegExp || value instanceof URL)
      return String(value);
    if (value instanceof Node) return `<${value.nodeName.toLowerCase()}>`;
    if (value === globalThis || ArrayBuffer.isView(value)) return value.constructor.name;
    if (around.includes(value)) return "(circular)";
    if (around.length === MAX_DEPTH) return "…";
  };

  const show = (value) => {
    const text = plain(value);
    room -= text?.length ?? 2;
    if (text !== undefined) return text;
    around.push(value);
    const shown = contents(value);
    around.pop();
    return shown;
  };
  return show(this);
}
