// What is done to an element inside its page. `this` is the element, or a piece of text.
// The commands are `ElementCommand` in element.rs, and what they give is `CommandOutcome`.
// Each gives {problem} when it cannot be done.
function act({ command, argument }) {
  const subject = this;
  const element =
    subject.nodeType === Node.TEXT_NODE
      ? (subject.parentElement ?? subject.parentNode.host)
      : subject;
  const view = subject.ownerDocument.defaultView;
  const fireChangeEvents = () =>
    ["input", "change"].forEach((name) =>
      element.dispatchEvent(new Event(name, { bubbles: true })),
    );
  const isWithin = (node, outer) =>
    !!node &&
    (node === outer || isWithin(node.assignedSlot ?? node.parentNode ?? node.host, outer));
  const topmost = (x, y) => element.getRootNode().elementFromPoint(x, y);
  const covered = (cover) => {
    const text = cover?.textContent.trim().slice(0, 60);
    return {
      problem: cover
        ? `is covered by <${cover.localName}> ${JSON.stringify(text)}`
        : "is not visible",
    };
  };

  const commands = {
    // As hoverPoint, but only for an element that is enabled.
    clickPoint() {
      if (element.closest(":is(button, input, select, textarea):disabled"))
        return { problem: "is disabled" };
      return commands.hoverPoint();
    },

    // A point of the frame's viewport where the mouse reaches the element. A styled checkbox is
    // reached by its label.
    hoverPoint() {
      const range = new Range();
      range.selectNodeContents(subject);
      const targets = [element, ...(element.labels ?? [])];
      const parts = element === subject ? [...targets, range] : [range];
      let cover;
      for (const box of parts.flatMap((part) => [...part.getClientRects()])) {
        const left = Math.max(box.left, 0);
        const top = Math.max(box.top, 0);
        const width = Math.min(box.right, view.innerWidth) - left;
        const height = Math.min(box.bottom, view.innerHeight) - top;
        if (width <= 0 || height <= 0) continue;
        const [x, y] = [left + width / 2, top + height / 2];
        const hit = topmost(x, y);
        const letsThrough =
          view.getComputedStyle(element).pointerEvents === "none" &&
          isWithin(element, hit?.closest("a, button"));
        if (letsThrough || targets.some((target) => isWithin(hit, target)))
          return { point: { x, y } };
        cover ??= hit;
      }
      return covered(cover);
    },

    // For an <iframe>: a point inside the frame, as a point of the page around it.
    toParentPoint(point) {
      const box = element.getBoundingClientRect();
      const style = view.getComputedStyle(element);
      const scale = box.width / element.offsetWidth;
      const x = box.left + (element.clientLeft + parseFloat(style.paddingLeft) + point.x) * scale;
      const y = box.top + (element.clientTop + parseFloat(style.paddingTop) + point.y) * scale;
      return topmost(x, y) === element ? { point: { x, y } } : covered(topmost(x, y));
    },

    // For when the element is under a sticky bar.
    scrollToCentre() {
      element.scrollIntoView({ block: "center", inline: "center", behavior: "instant" });
    },

    awaitPaint: () =>
      new Promise((done) => view.requestAnimationFrame(() => view.requestAnimationFrame(done))),

    focus() {
      element.focus();
      if (
        !isWithin(element, element.getRootNode().activeElement) ||
        element.getRootNode().activeElement === view.document.body
      ) {
        return element.isContentEditable
          ? undefined
          : { problem: "does not take the keyboard's focus" };
      }
    },

    // Selects a field's content so that typing replaces it. A field with a picker is set at once.
    prepareToType(text) {
      const notForText = "[type=checkbox], [type=radio], [type=file], [type=button], [type=submit]";
      const isField = element.matches(`textarea, input:not(${notForText})`);
      if (!isField && !element.isContentEditable) return { problem: "is not a text field" };
      if (element.matches(":disabled") || element.readOnly)
        return { problem: "is disabled or read-only" };
      const unfocused = commands.focus();
      if (unfocused) return unfocused;
      if (
        ["date", "time", "datetime-local", "month", "week", "color", "range"].includes(element.type)
      ) {
        const trial = Object.assign(element.cloneNode(), { value: text });
        if (trial.value !== text.toLowerCase() && trial.value !== text)
          return { problem: `takes a ${element.type} in its HTML form` };
        Object.getOwnPropertyDescriptor(view.HTMLInputElement.prototype, "value").set.call(
          element,
          text,
        );
        fireChangeEvents();
        return { isSet: true };
      }
      if (isField) element.select();
      else view.getSelection().selectAllChildren(element);
    },

    // Chooses options by label or by value. A <select multiple> takes one a line.
    select(wanted) {
      if (!element.matches("select"))
        return { problem: "is not a <select>; click it, and then the option" };
      if (element.matches(":disabled")) return { problem: "is disabled" };
      const options = [...element.options].filter((option) => !option.matches(":disabled"));
      const chosen = (element.multiple ? wanted.split("\n") : [wanted]).map(
        (text) =>
          options.find((option) => option.label === text.trim()) ??
          options.find((option) => option.value === text) ??
          options.find((option) => option.label.toLowerCase() === text.trim().toLowerCase()),
      );
      if (chosen.includes(undefined)) {
        const labels = options.map((option) => option.label);
        return { problem: `has no such option, only ${JSON.stringify(labels)}` };
      }
      element.selectedIndex = -1;
      chosen.forEach((option) => (option.selected = true));
      fireChangeEvents();
    },

    // Whether the element is a file input that takes this many files.
    takesFiles(count) {
      if (!element.matches("input[type=file]")) return { isFileInput: false };
      return count > 1 && !element.multiple ? { problem: "takes one file" } : { isFileInput: true };
    },
  };
  return subject.isConnected ? commands[command](argument) : { isGone: true };
}
