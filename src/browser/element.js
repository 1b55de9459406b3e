// What is done to an element inside its page. `this` is the element, or a piece of text.
// Each verb gives {problem} when it cannot be done.
function act(verb, argument) {
  const subject = this;
  const element = subject.nodeType === Node.TEXT_NODE ? (subject.parentElement ?? subject.parentNode.host) : subject;
  const view = subject.ownerDocument.defaultView;
  const announce = () => ["input", "change"].forEach((name) => element.dispatchEvent(new Event(name, { bubbles: true })));
  const isWithin = (node, outer) => !!node && (node === outer || isWithin(node.assignedSlot ?? node.parentNode ?? node.host, outer));
  const topmost = (x, y) => element.getRootNode().elementFromPoint(x, y);
  const covered = (cover) => {
    const text = cover?.textContent.trim().slice(0, 60);
    return { problem: cover ? `is covered by <${cover.localName}> ${JSON.stringify(text)}` : "is not visible" };
  };

  const verbs = {
    // A point of the frame's viewport where a click reaches the element. A styled checkbox is reached by its label.
    aim(mustBeEnabled) {
      if (mustBeEnabled && element.closest(":is(button, input, select, textarea):disabled")) return { problem: "is disabled" };
      const range = new Range();
      range.selectNodeContents(subject);
      const targets = [element, ...(element.labels ?? [])];
      const parts = element === subject ? [...targets, range] : [range];
      let cover;
      for (const box of parts.flatMap((part) => [...part.getClientRects()])) {
        const [left, top] = [Math.max(box.left, 0), Math.max(box.top, 0)];
        const [width, height] = [Math.min(box.right, view.innerWidth) - left, Math.min(box.bottom, view.innerHeight) - top];
        if (width <= 0 || height <= 0) continue;
        const [x, y] = [left + width / 2, top + height / 2];
        const hit = topmost(x, y);
        const letsThrough = view.getComputedStyle(element).pointerEvents === "none" && isWithin(element, hit?.closest("a, button"));
        if (letsThrough || targets.some((target) => isWithin(hit, target))) return { x, y };
        cover ??= hit;
      }
      return covered(cover);
    },

    // For a frame's element: a point inside the frame, as a point of the page around it.
    carry(point) {
      const [box, style] = [element.getBoundingClientRect(), view.getComputedStyle(element)];
      const scale = box.width / element.offsetWidth;
      const x = box.left + (element.clientLeft + parseFloat(style.paddingLeft) + point.x) * scale;
      const y = box.top + (element.clientTop + parseFloat(style.paddingTop) + point.y) * scale;
      return topmost(x, y) === element ? { x, y } : covered(topmost(x, y));
    },

    // For when the first place is under a sticky bar.
    centre() {
      element.scrollIntoView({ block: "center", inline: "center", behavior: "instant" });
    },

    paint: () => new Promise((done) => view.requestAnimationFrame(() => view.requestAnimationFrame(done))),

    focus() {
      element.focus();
      if (!isWithin(element, element.getRootNode().activeElement) || element.getRootNode().activeElement === view.document.body) {
        return element.isContentEditable ? undefined : { problem: "does not take the keyboard's focus" };
      }
    },

    // Selects a field's content so that typing replaces it. A field with a picker is set at once.
    clear(text) {
      const isField = element.matches("textarea, input:not([type=checkbox], [type=radio], [type=file], [type=button], [type=submit])");
      if (!isField && !element.isContentEditable) return { problem: "is not a text field" };
      if (element.matches(":disabled") || element.readOnly) return { problem: "is disabled or read-only" };
      const unfocused = verbs.focus();
      if (unfocused) return unfocused;
      if (["date", "time", "datetime-local", "month", "week", "color", "range"].includes(element.type)) {
        const trial = Object.assign(element.cloneNode(), { value: text });
        if (trial.value !== text.toLowerCase() && trial.value !== text) return { problem: `takes a ${element.type} in its HTML form` };
        Object.getOwnPropertyDescriptor(view.HTMLInputElement.prototype, "value").set.call(element, text);
        announce();
        return { isSet: true };
      }
      if (isField) element.select();
      else view.getSelection().selectAllChildren(element);
    },

    select(wanted) {
      if (!element.matches("select")) return { problem: "is not a <select>; click it, and then the option" };
      if (element.matches(":disabled")) return { problem: "is disabled" };
      const options = [...element.options].filter((option) => !option.matches(":disabled"));
      const chosen = (element.multiple ? wanted.split("\n") : [wanted]).map(
        (text) =>
          options.find((option) => option.label === text.trim()) ??
          options.find((option) => option.value === text) ??
          options.find((option) => option.label.toLowerCase() === text.trim().toLowerCase()),
      );
      if (chosen.includes(undefined)) return { problem: `has no such option, only ${JSON.stringify(options.map((option) => option.label))}` };
      element.selectedIndex = -1;
      chosen.forEach((option) => (option.selected = true));
      announce();
    },

    takesFiles(count) {
      if (!element.matches("input[type=file]")) return { isInput: false };
      return count > 1 && !element.multiple ? { problem: "takes one file" } : { isInput: true };
    },
  };
  return subject.isConnected ? verbs[verb](argument) : { isGone: true };
}
