// Runs in the browser, and returns one frame as text with each control numbered, as in `[3] button "Save"`. A
// control keeps its number for as long as it exists. New controls are numbered from `firstNumber`. The
// controls are left in `window[Symbol.for("otto")]`, where controls.py looks them up.
({ firstNumber, maxChars }) => {
  const state = (window[Symbol.for("otto")] ??= { numbers: new WeakMap(), fresh: true });
  let next = state.fresh && window === top ? 1 : firstNumber;
  state.fresh = false;
  state.controls = new Map();

  const SKIPPED = new Set("script style noscript template head iframe frame datalist".split(" "));
  const ROLES = new Set(
    "button link checkbox radio switch tab menuitem menuitemcheckbox menuitemradio option textbox searchbox combobox slider".split(" "),
  );
  const CONTROLS = "a[href],button,input,select,textarea,summary,[role],[contenteditable],[onclick]";
  const BUTTONS = new Set(["submit", "button", "reset", "image"]);
  const tidy = (text, limit) => String(text ?? "").slice(0, limit * 8).replace(/\s+/g, " ").trim().slice(0, limit);
  const out = [];
  let size = 0;
  const put = (text) => { out.push(text); size += text.length; };

  // The kind of control that an element is, such as "button", or "" if it is no control.
  const kindOf = (element, style, parentStyle) => {
    const tag = element.localName, role = element.getAttribute("role");
    if (tag === "input" && BUTTONS.has(element.type)) return "button";
    if (tag === "input") return element.type === "text" ? "textbox" : element.type;
    if (ROLES.has(role)) return role;
    if (tag === "a" && element.hasAttribute("href")) return "link";
    if (tag === "a") return element.onclick ? "button" : "";
    if (tag === "button" || tag === "summary") return "button";
    if (tag === "select") return "select";
    if (tag === "textarea" || (element.isContentEditable && !element.parentElement?.isContentEditable)) return "textbox";
    if (tag === "canvas") return "canvas";
    const pointer = style.cursor === "pointer" && parentStyle?.cursor !== "pointer";
    return (element.onclick || pointer) && tag !== "label" && tag !== "body" ? "clickable" : "";
  };

  const labelText = (label) =>
    [...label.childNodes].filter((node) => !node.matches?.("select,textarea")).map((node) => node.textContent).join("");

  // Every name by which a control can be found. The first is the one that is shown.
  const namesOf = (element, isField) => {
    const root = element.getRootNode();
    const ids = (element.getAttribute("aria-labelledby") ?? "").split(/\s+/);
    const names = [
      element.getAttribute("aria-label"),
      ids.map((id) => root.getElementById(id)?.textContent ?? "").join(" "),
      element.labels?.[0] && labelText(element.labels[0]),
      element.localName === "input" && BUTTONS.has(element.type) ? element.value || element.type : "",
      isField ? "" : element.innerText || element.textContent,
      ...["placeholder", "title", "alt"].map((name) => element.getAttribute(name)),
      element.querySelector("img[alt]")?.alt,
      element.getAttribute("name"),
      element.id,
    ];
    return [...new Set(names.map((name) => tidy(name, 100)).filter(Boolean))];
  };

  const details = (element, kind, isField) => {
    const facts = [], tag = element.localName;
    if (kind === "link" && element.getAttribute("href")) facts.push(`(${tidy(element.getAttribute("href"), 150)})`);
    if (kind === "checkbox" || kind === "radio" || kind === "switch") {
      facts.push(element.checked || element.ariaChecked === "true" ? "(on)" : "(off)");
    } else if (tag === "select") {
      const labels = (options) => [...options].slice(0, 20).map((option) => tidy(option.label, 40)).join(" | ");
      facts.push(`= "${labels(element.selectedOptions)}" (of ${labels(element.options)}${element.length > 20 ? " | …" : ""})`);
    } else if (isField && kind !== "button") {
      const value = tidy(element.value ?? element.innerText, 500);
      // A password field is remembered, because a "show password" button turns it into a plain text field.
      if (kind === "password" || /password/.test(element.autocomplete ?? "")) (state.secret ??= new WeakSet()).add(element);
      if (value) facts.push(state.secret?.has(element) ? "(filled)" : `= "${value}"`);
    }
    if (element.matches(":disabled") || element.ariaDisabled === "true") facts.push("(disabled)");
    if (element.matches(":user-invalid") && element.validationMessage) facts.push(`(invalid: ${tidy(element.validationMessage, 100)})`);
    return facts;
  };

  // Numbers a control and writes its description. Returns whether that covers its content too.
  const putControl = (element, kind) => {
    if (!state.numbers.has(element)) state.numbers.set(element, next++);
    const number = state.numbers.get(element);
    const isField = element.matches("input,select,textarea") || element.isContentEditable;
    const names = namesOf(element, isField);
    state.controls.set(number, { element, names, isField: isField && kind !== "button" });
    const text = isField ? "" : tidy(element.innerText, 101);
    const isContainer = !isField && (text.length > 100 || !!element.querySelector(CONTROLS) || !!element.shadowRoot);
    const labels = isContainer ? [] : [...new Set([names[0], text].filter(Boolean))].map((name) => `"${name}"`);
    put(` ${[`[${number}]`, kind, ...labels, ...details(element, kind, isField)].join(" ")} `);
    return !isContainer;
  };

  const children = (element) => {
    if (element.shadowRoot) return [...element.shadowRoot.childNodes];
    if (element.localName === "slot" && element.assignedNodes().length) return element.assignedNodes();
    if (element.localName === "details" && !element.open) return [...element.querySelectorAll(":scope > summary")];
    return [...element.childNodes];
  };

  // This uses a stack and not recursion, because a page can nest deeper than calls can.
  const stack = document.documentElement ? [[document.documentElement, null]] : [];
  while (stack.length && size < maxChars) {
    const [node, parentStyle] = stack.pop();
    if (typeof node === "string") {
      put(node);
    } else if (node.nodeType === Node.TEXT_NODE && parentStyle.visibility === "visible") {
      const text = node.data.slice(0, maxChars);
      put(parentStyle.whiteSpace.startsWith("pre") ? text.replace(/[ \t]/g, "\u00a0") : text.replace(/\s+/g, " "));
    } else if (node.nodeType === Node.ELEMENT_NODE && !SKIPPED.has(node.localName)) {
      const style = getComputedStyle(node), tag = node.localName;
      if (style.display === "none") continue;
      const cell = style.display === "table-cell";
      const breaksLine = tag === "br" || !/^(inline|contents|ruby)/.test(style.display);
      const gap = breaksLine && !cell ? "\n" : "";
      put(cell && node.previousElementSibling ? " | " : gap);
      stack.push([gap]);
      if (style.visibility === "visible") {
        if (/^h[1-6]$/.test(tag)) put("#".repeat(+tag[1]) + " ");
        if (tag === "li") put("- ");
        if (tag === "img" && node.alt) put(` (image: ${tidy(node.alt, 100)}) `);
        const kind = kindOf(node, style, parentStyle);
        if (kind && putControl(node, kind)) continue;
      }
      for (const child of children(node).reverse()) stack.push([child, style]);
    }
  }
  const lines = out.join("").split("\n").map((line) => line.replace(/ +/g, " ").replace(/^ | $/g, "").replaceAll("\u00a0", " "));
  const text = lines.filter((line) => line.trim() && line !== "-").join("\n");
  return { title: document.title, text: text.slice(0, maxChars), nextNumber: next, isTruncated: size >= maxChars };
}
