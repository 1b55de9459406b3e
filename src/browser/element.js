// What is done to an element inside its page. `this` is the element, or a piece of text.
// The commands are `ElementCommand` in element.rs, and what they give is `CommandOutcome`.
// Each gives {problem} when it cannot be done.
function act({ command, argument }) {
  const EDITORS = ".monaco-editor, .cm-editor, .CodeMirror, .ace_editor";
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
  const isClippedAway = (node) => {
    const { clip, clipPath } = view.getComputedStyle(node);
    return clip === "rect(0px, 0px, 0px, 0px)" || clipPath === "inset(50%)";
  };
  // A slider that a page draws itself has a hidden field inside its thumb, at times in a wrapper.
  const thumb = () => {
    if (!element.matches("input[type=range]")) return null;
    const hidden = [element.parentElement, element].find((node) => node && isClippedAway(node));
    return hidden?.parentElement;
  };
  const corner = (horizontal, vertical) => {
    const range = new Range();
    range.selectNodeContents(subject);
    // A code editor takes its keys through an element of a pixel or so.
    const shown = element.matches("textarea, [role=textbox]") ? element.closest(EDITORS) : null;
    const hasBox = element === subject && element.getClientRects().length > 0;
    const box = (hasBox ? (shown ?? element) : range).getBoundingClientRect();
    if (box.width === 0 || box.height === 0) return covered(null);
    return { point: { x: box[horizontal], y: box[vertical] } };
  };

  const commands = {
    // As hoverPoint, but only for an element that is enabled.
    clickPoint() {
      if (element.closest(":is(button, input, select, textarea):disabled"))
        return { problem: "is disabled" };
      return commands.hoverPoint();
    },

    // A point of the frame's viewport where the mouse reaches the element. A styled checkbox is
    // reached by its label, and a hidden field by its code editor or its slider's thumb.
    hoverPoint() {
      const range = new Range();
      range.selectNodeContents(subject);
      const hidden = ".inputarea, .native-edit-context, .ace_text-input, .CodeMirror textarea";
      const shown = element.matches(hidden) ? element.closest(EDITORS) : thumb();
      const targets = [shown ?? element, element, ...(element.labels ?? [])];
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

    // The corners of the element's box, whether or not it is covered or in view.
    topLeft: () => corner("left", "top"),
    bottomRight: () => corner("right", "bottom"),

    // Does nothing, but like every command it tells whether the element is gone.
    exists() {},

    // For an <iframe>: a point inside the frame, as a point of the page around it.
    toParentPoint({ point, mustReach }) {
      const box = element.getBoundingClientRect();
      const style = view.getComputedStyle(element);
      const scale = box.width / element.offsetWidth;
      const x = box.left + (element.clientLeft + parseFloat(style.paddingLeft) + point.x) * scale;
      const y = box.top + (element.clientTop + parseFloat(style.paddingTop) + point.y) * scale;
      if (mustReach && topmost(x, y) !== element) return covered(topmost(x, y));
      return { point: { x, y } };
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

    // Chooses options by label or by value. A <select multiple> takes one a line.
    select(wanted) {
      if (!element.matches("select")) {
        const opensList = element.matches("[role=combobox], [aria-haspopup=listbox]");
        if (opensList && element.ariaExpanded !== "true") return { opensOnClick: true };
        return { problem: "is neither a <select> nor a closed combobox; click the option" };
      }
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
