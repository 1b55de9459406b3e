// Typing into a field or an editor, and reading it. `this` is the element that takes the keys.
// The commands are `FieldCommand` in field.rs.
//
// A code editor keeps its text outside that element, and indents and closes what is typed. So it
// is given a paste event, which carries its own data and leaves the system's clipboard alone.
function act({ command, argument }) {
  const NOT_FOR_TEXT = ["checkbox", "radio", "file", "button", "submit", "reset", "image"];
  const PICKERS = ["date", "time", "datetime-local", "month", "week", "color", "range"];
  const element = this.nodeType === Node.TEXT_NODE ? this.parentElement : this;
  const view = element.ownerDocument.defaultView;
  const isField = element.matches("input, textarea");

  // Each gives the editor that the element belongs to. A search box inside one is a plain field.
  const editors = {
    monaco() {
      if (!element.matches(".monaco-editor :is(.inputarea, .native-edit-context)")) return;
      const root = element.closest(".monaco-editor");
      const editor = view.monaco?.editor?.getEditors?.().find((one) => one.getDomNode() === root);
      if (editor)
        return {
          text: () => editor.getValue(),
          selectAll: () => editor.setSelection(editor.getModel().getFullModelRange()),
        };
      // A bundled Monaco has no global, and draws only the lines in view, in any order.
      const lines = [...root.querySelector(".view-lines").children];
      lines.sort((one, other) => one.offsetTop - other.offsetTop);
      const drawn = lines.map((line) => line.textContent.replaceAll("\u00a0", " "));
      return { textInView: () => drawn.join("\n") };
    },
    codeMirror6() {
      if (!element.matches(".cm-content")) return;
      const editor = (element.cmTile?.root ?? element.cmView?.rootView ?? element.cmView)?.view;
      if (!editor) return { textInView: () => element.innerText };
      return {
        text: () => editor.state.doc.toString(),
        selectAll: () =>
          editor.dispatch({ selection: { anchor: 0, head: editor.state.doc.length } }),
      };
    },
    codeMirror5() {
      const editor = element.closest(".CodeMirror")?.CodeMirror;
      if (editor?.getInputField() !== element) return;
      return { text: () => editor.getValue(), selectAll: () => editor.execCommand("selectAll") };
    },
    ace() {
      if (!element.matches(".ace_text-input")) return;
      const editor = element.closest(".ace_editor")?.env?.editor;
      return editor ? { text: () => editor.getValue(), selectAll: () => editor.selectAll() } : {};
    },
  };
  /** @type {{ text?: () => string, textInView?: () => string, selectAll?: () => void }} */
  const editor =
    editors.monaco() ?? editors.codeMirror6() ?? editors.codeMirror5() ?? editors.ace();

  const sendClipboardEvent = (name, text) => {
    const clipboardData = new view.DataTransfer();
    if (text) clipboardData.setData("text/plain", text);
    const options = { clipboardData, bubbles: true, cancelable: true, composed: true };
    element.dispatchEvent(new view.ClipboardEvent(name, options));
    return clipboardData.getData("text/plain");
  };
  const hasFocus = () => {
    const active = element.getRootNode().activeElement;
    return active === element || (!!active?.isContentEditable && active.contains(element));
  };

  const commands = {
    // One of `FieldKind`.
    kind() {
      if (editor) return "code";
      if (element.matches(".xterm-helper-textarea")) return "terminal";
      if (!isField && !element.isContentEditable) return "other";
      if (isField && NOT_FOR_TEXT.includes(element.type)) return "other";
      if (isField && PICKERS.includes(element.type)) return "picker";
      // The parts of a date field are editable elements that want their keys one by one.
      return isField || element.role === "spinbutton" ? "plain" : "rich";
    },

    isLocked: () => element.matches(":disabled, [aria-readonly=true]") || !!element.readOnly,

    // Gives whether the text is one that the picker takes.
    setPicker(text) {
      const trial = Object.assign(element.cloneNode(), { value: text });
      if (trial.value !== text.toLowerCase() && trial.value !== text) return false;
      const { set } = Object.getOwnPropertyDescriptor(view.HTMLInputElement.prototype, "value");
      set.call(element, text);
      for (const name of ["input", "change"])
        element.dispatchEvent(new Event(name, { bubbles: true }));
      return true;
    },

    // Gives false if only the keyboard can do it.
    selectAll() {
      if (editor) editor.selectAll?.();
      else if (isField) element.select();
      else view.getSelection().selectAllChildren(element);
      return !editor || !!editor.selectAll;
    },

    paste: (text) => void sendClipboardEvent("paste", text),

    copy: () => sendClipboardEvent("copy"),

    // A code editor's `Content`, or null for anything else.
    editorContent() {
      const text = (editor?.text ?? editor?.textInView)?.();
      if (text === undefined) return null;
      return { text: text.slice(0, 4 << 20), isWhole: !!editor.text && text.length <= 4 << 20 };
    },

    // Any field's `Content`, once the page has had a moment to react.
    async content() {
      await new Promise((done) => view.setTimeout(done, 20));
      const own = { text: isField ? element.value : element.innerText, isWhole: !editor };
      const isSecret = element.type === "password";
      return { ...(commands.editorContent() ?? own), isSecret, hasLostFocus: !hasFocus() };
    },
  };
  return commands[command](argument);
}
